"""`coatcheck dead-letters`: lists, opens and replays the messages that were refused."""

from collections import Counter
from typing import Annotated

import typer

from coatcheck.cli.shared.inputs import AsJson, Moment
from coatcheck.cli.shared.lazy import asynchronous, load_settings, open_store
from coatcheck.cli.shared.terminal import print_json, print_table, printable
from coatcheck.errors import CoatcheckError

app = typer.Typer(help="See and replay what was refused.", no_args_is_help=True)

Letters = Annotated[list[str] | None, typer.Argument(help="Letters as `list` names them, or request ids.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]
Code = Annotated[str | None, typer.Option(help="Only those with this reason code.")]
Again = Annotated[bool, typer.Option("--again", help="Include letters that were replayed, or answered, before.")]


@app.command("list")
@asynchronous
async def list_letters(
    tenant: Tenant = None, reason: Code = None, since: Moment = None, until: Moment = None, as_json: AsJson = False
) -> None:
    """List dead letters, oldest first. Needs no master key, and shows no content."""
    from coatcheck.operations.dead_letters import Selection, find_letters

    headings = ("letter", "time", "tenant", "id", "reason", "origin")
    rows = [
        (name, f"{letter.time:%Y-%m-%dT%H:%M:%SZ}", letter.tenant, letter.id, letter.reason, letter.origin)
        async for name, letter in find_letters(load_settings().kafka, Selection((), tenant, reason, since, until))
    ]
    rows.sort(key=lambda row: row[1])
    if as_json:
        print_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        print_table(headings, rows)


@app.command()
@asynchronous
async def show(
    letters: Letters = None,
    tenant: Tenant = None,
    reason: Code = None,
    since: Moment = None,
    until: Moment = None,
    content: Annotated[bool, typer.Option("--content", help="Also print the refused message, in clear.")] = False,
) -> None:
    """Open dead letters with the master key, and show why each was refused."""
    from coatcheck.operations.dead_letters import Selection, find_letters

    settings = load_settings()
    keys, found = settings.master_keys(), False
    async for name, letter in find_letters(settings.kafka, Selection(letters or (), tenant, reason, since, until)):
        contents, found = letter.open(keys), True
        readable = letter.model_dump(mode="json", exclude={"sealed", "format"})
        shown = {"letter": name, **readable, "message": contents.message}
        if content:
            shown["content"] = None if contents.value is None else contents.value.decode(errors="backslashreplace")
        print_json(shown)
    if not found:
        raise CoatcheckError("no dead letter matches")


@app.command()
@asynchronous
async def replay(
    letters: Letters = None,
    tenant: Tenant = None,
    reason: Code = None,
    since: Moment = None,
    until: Moment = None,
    again: Again = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Put dead letters back where they came from. Requests are masked under today's policy."""
    from coatcheck.operations.dead_letters import Selection
    from coatcheck.operations.replay import replay_letters

    selection = Selection(letters or (), tenant, reason, since, until)
    async with open_store() as store:
        replayed = replay_letters(load_settings().kafka, store, selection, again=again, dry_run=dry_run)
        outcomes = Counter([outcome async for outcome in replayed])
    print(f"{'Would replay' if dry_run else 'Replayed'} {outcomes.pop(None, 0)}.")
    for cause, count in outcomes.items():
        print(printable(f"Skipped {count}: {cause}."))
