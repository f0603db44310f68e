"""`coatcheck tenant`: creating tenants, and showing or changing what they mask."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coatcheck.cli.shared.inputs import Actor, Reason, read_file_as
from coatcheck.cli.shared.lazy import asynchronous, open_store
from coatcheck.cli.shared.terminal import print_json, print_table, printable
from coatcheck.detect.findings import Tier
from coatcheck.errors import CoatcheckError, Refusal, explain

if TYPE_CHECKING:
    from coatcheck.imports.results import ParsedFile
    from coatcheck.shield.policy.changes import Change
    from coatcheck.store.store import Store

File = Annotated[Path, typer.Argument(help="A workbook or a file in UTF-8, or - for standard input.", readable=False)]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print how the file is understood, and change nothing.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace what the tenant has. The default is to add to it.")]
PhraseColumn = Annotated[str | None, typer.Option(metavar="HEADING", help="The column to read.")]

app = typer.Typer(help="Create tenants, and see or change what they mask.", no_args_is_help=True)


@app.command()
@asynchronous
async def create(
    name: str,
    actor: Actor,
    tier: Tier = Tier.IDENTITIES_AND_VALUES,
    locale: Annotated[str, typer.Option(help="The language of handles' labels: en, de or es.")] = "en",
    region: Annotated[list[str] | None, typer.Option(help="A country whose local phone numbers are masked.")] = None,
) -> None:
    """Create a tenant, with a key of its own."""
    from pydantic import ValidationError

    from coatcheck.shield.policy.policy import Policy

    try:
        policy = Policy.model_validate({"tier": tier, "locale": locale, "phone_regions": region or ()})
    except ValidationError as error:
        raise CoatcheckError(explain(error)) from None
    async with open_store() as store:
        await store.key_check.check_once()
        await store.tenants.create(name, policy, actor=actor)
        print(f"Created {name}, on tier {tier}.")
        await warn_if_held_back(store, name)


@app.command("list")
@asynchronous
async def list_tenants() -> None:
    """List the tenants."""
    async with open_store() as store:
        tenants = await store.tenants.load(await store.tenants.names())
    rows = [
        (name, tenant.code, None) if isinstance(tenant, Refusal) else (name, tenant.policy.tier, tenant.policy.locale)
        for name, tenant in tenants.items()
    ]
    print_table(["tenant", "tier", "locale"], rows)


@app.command()
@asynchronous
async def show(name: str) -> None:
    """Show a tenant's policy, and how much it knows."""
    from coatcheck.shield.policy.policy import TRAITS, Audit

    async with open_store() as store:
        tenant = await store.tenants.get(name)
        sizes = await store.mask_lists.sizes(name)
    policy = tenant.policy.model_dump(mode="json")
    counts = {field: len(policy[field]) for field, traits in TRAITS.items() if traits.audit is Audit.COUNTED}
    print_json({"tenant": name, **policy, **counts, "vocabulary": len(tenant.vocabulary or ()), **sizes})


@app.command("set")
def set_policy(
    name: str,
    actor: Actor,
    reason: Reason = None,
    locale: Annotated[str | None, typer.Option(help="The language of handles' labels: en, de or es.")] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="A country whose local phone numbers are masked. Repeat it for each.")
    ] = None,
    no_regions: Annotated[bool, typer.Option("--no-regions", help="Empty the list of regions.")] = False,
    internal_tool: Annotated[
        list[str] | None, typer.Option(help="A tool whose arguments keep their handles. Repeat it for each.")
    ] = None,
    no_internal_tools: Annotated[bool, typer.Option("--no-internal-tools", help="Empty the list of tools.")] = False,
    list_originals: Annotated[
        bool | None, typer.Option(help="Whether responses list the values that were masked.")
    ] = None,
    allow_attachments: Annotated[
        bool | None,
        typer.Option("--allow-attachments/--refuse-attachments", help="Whether images and files pass, unmasked."),
    ] = None,
    embedding_provider: Annotated[str | None, typer.Option(help="The provider for the memory index.")] = None,
    embedding_model: Annotated[str | None, typer.Option(help="Its model. A change rebuilds the index.")] = None,
) -> None:
    """Change a tenant's settings. A list that is given replaces the one it has."""
    from coatcheck.imports.results import validated
    from coatcheck.shield.policy.changes import Change

    settings = {
        "locale": locale,
        "phone_regions": _listed("region", region, emptied=no_regions),
        "internal_tools": _listed("internal-tool", internal_tool, emptied=no_internal_tools),
        "list_originals": list_originals,
        "allow_attachments": allow_attachments,
        "embedding_provider": embedding_provider,
        "embedding_model": embedding_model,
    }
    if all(value is None for value in settings.values()):
        raise CoatcheckError("name a setting to change; --help lists them")
    _apply(name, validated(Change, settings), actor, reason)


@app.command()
def load_directory(
    name: str,
    file: File,
    actor: Actor,
    reason: Reason = None,
    dry_run: DryRun = False,
    id_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The column that handles are made from.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADING=ROLE",
            help="What a column holds: name, given-name, surname, email, username, alias, or ignore. Repeatable.",
        ),
    ] = None,
) -> None:
    """Add or update people, from CSV, Excel, JSON, JSON Lines or TOML."""
    from coatcheck.imports.directory.columns import chosen_roles
    from coatcheck.imports.directory.people import read_directory

    reader = partial(read_directory, id_column=id_column, roles=chosen_roles(column or ()))
    _load(name, file, reader, actor, reason, dry_run)


@app.command()
def load_vocabulary(
    name: str,
    file: File,
    actor: Actor,
    reason: Reason = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    column: PhraseColumn = None,
) -> None:
    """Add phrases that are not people, from a list, CSV, Excel, JSON or TOML."""
    from coatcheck.imports.phrases import read_phrases

    reader = partial(read_phrases, purpose="vocabulary", replace=replace, column=column)
    _load(name, file, reader, actor, reason, dry_run)


@app.command()
def load_hidden_terms(
    name: str,
    file: File,
    actor: Actor,
    reason: Reason = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    column: PhraseColumn = None,
) -> None:
    """Add terms to mask, from a list, CSV, Excel, JSON or TOML."""
    from coatcheck.imports.phrases import read_phrases

    reader = partial(read_phrases, purpose="hidden_terms", replace=replace, column=column)
    _load(name, file, reader, actor, reason, dry_run)


@app.command()
def load_data_map(
    name: str, file: File, actor: Actor, reason: Reason = None, dry_run: DryRun = False, replace: Replace = False
) -> None:
    """Add tables' kinds and fields' classes, from CSV, Excel, JSON or TOML."""
    from coatcheck.imports.data_maps import read_data_map

    _load(name, file, partial(read_data_map, replace=replace), actor, reason, dry_run)


@app.command()
def load(name: str, file: File, actor: Actor, reason: Reason = None, dry_run: DryRun = False) -> None:
    """Apply people, lists, data map and settings at once, from JSON or TOML."""
    from coatcheck.imports.whole_change import read_change

    _load(name, file, read_change, actor, reason, dry_run)


def _listed(option: str, values: list[str] | None, *, emptied: bool) -> list[str] | None:
    if values and emptied:
        raise CoatcheckError(f"--{option} and --no-{option}s contradict each other")
    if not values:
        return [] if emptied else None
    return list(dict.fromkeys(part.strip() for value in values for part in value.split(",")))


def _load(
    name: str, file: Path, reader: Callable[[str, str], "ParsedFile"], actor: str, reason: str | None, dry_run: bool
) -> None:
    from coatcheck.imports.summary import preview

    parsed = read_file_as(file, reader)
    for warning in dict.fromkeys(parsed.remarks.warnings):
        print(printable(warning), file=sys.stderr)
    if dry_run:
        print(printable("\n".join((*parsed.remarks.notes, *preview(parsed.change), "Dry run: nothing changed."))))
    else:
        _apply(name, parsed.change, actor, reason)


@asynchronous
async def _apply(name: str, change: "Change", actor: str, reason: str | None) -> None:
    from coatcheck.imports.summary import outcome

    async with open_store() as store:
        changed = await store.editor.apply(name, change, actor=actor, reason=reason)
        print(printable(outcome(name, changed)))
        await warn_if_held_back(store, name)


async def warn_if_held_back(store: "Store", name: str) -> None:
    hold = (await store.tenants.get(name)).hold
    say_held_back(name, hold.message if hold else None)


def say_held_back(name: str, cause: str | None) -> None:
    if cause:
        print(printable(f"{name} is held back. {cause}."), file=sys.stderr)
