"""`coatcheck reembed`: watches, starts and replays rebuilds of the memory index."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from coatcheck.cli.shared.inputs import Actor, AsJson, Moment
from coatcheck.cli.shared.lazy import asynchronous, load_settings, open_store
from coatcheck.cli.shared.terminal import print_json, printable
from coatcheck.cli.tenant import warn_if_held_back
from coatcheck.errors import CoatcheckError, Refusal

if TYPE_CHECKING:
    from coatcheck.memory.storage.rebuilds import Status
    from coatcheck.memory.store import IndexedStore

app = typer.Typer(help="Watch, start and replay rebuilds of the memory index.", no_args_is_help=True)

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say how many provider calls it would cost.")]
Watch = Annotated[bool, typer.Option("--watch", help="Follow the progress to its end.")]
_BAR_WIDTH = 24


@app.command()
@asynchronous
async def status(
    tenant: Annotated[str | None, typer.Argument()] = None, watch: Watch = False, as_json: AsJson = False
) -> None:
    """Show how far each tenant's index is."""
    async with open_store() as store:
        names = [(await store.tenants.get(tenant)).name] if tenant else await store.tenants.names()
        statuses = [
            each for name in names if (each := await store.rebuilds.status(name)) and (tenant or each.documents)
        ]
        if as_json:
            print_json([each.model_dump(exclude={"run", "epoch", "waiting"}) for each in statuses])
            return
        for each in statuses:
            await _show_progress(store, each.tenant, watch=watch)
        if not statuses:
            print("No tenant has documents.")


@app.command()
@asynchronous
async def start(
    tenant: str,
    actor: Actor,
    reason: str | None = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Embed even what has not changed, into a new index.")
    ] = False,
    dry_run: DryRun = False,
    watch: Watch = False,
) -> None:
    """Mask every document again, and embed those that have changed."""
    async with open_store() as store:
        if dry_run:
            pages = [page async for page in store.documents.slots(tenant)]
            await _print_cost(store, tenant, *pages, reuse=not everything)
        else:
            await store.editor.rebuild(tenant, from_scratch=everything, actor=actor, reason=reason)
            await warn_if_held_back(store, tenant)
            await _show_progress(store, tenant, watch=watch)


@app.command()
@asynchronous
async def replay(
    actor: Actor,
    reason: str | None = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's jobs.")] = None,
    since: Moment = None,
    until: Moment = None,
    offset: Annotated[
        list[str] | None, typer.Option(metavar="[PARTITION:]OFFSET", help="Start here. Repeat it for each partition.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only documents that failed.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Run jobs from ai.reembed again, under today's policy. A document that is up to date costs nothing."""
    from coatcheck.kafka.producing.outbox import Outbox
    from coatcheck.memory.fan_out import send_jobs
    from coatcheck.operations.rebuild_costs import flattened, slots_in_topic

    if failed and (since or until or offset):
        raise typer.BadParameter("it takes no time or offset", param_hint="--failed")
    kafka = load_settings().kafka
    async with open_store() as store, Outbox.open(kafka) as outbox:
        names = [(await store.tenants.get(tenant)).name] if tenant else await store.tenants.names()
        if failed:
            slots = {name: await flattened(store.documents.slots(name, "failed")) for name in names}
        else:
            slots = await slots_in_topic(kafka, tenant, since, until, _offsets(offset) if offset else None)
        chosen = [each for name in names if slots.get(name) and (each := await store.rebuilds.status(name))]
        costs, refused = [], 0
        for each in chosen:
            try:
                if dry_run:
                    costs.append(await _print_cost(store, each.tenant, slots[each.tenant]))
                else:
                    shown = await store.shields.scrub(await store.tenants.get(each.tenant), reason)
                    await store.rebuilds.note_replay(each.tenant, slots[each.tenant], actor=actor, reason=shown)
                    await send_jobs(outbox, each, slots[each.tenant])
                    print(f"{each.tenant}: replayed {len(slots[each.tenant]):,} documents.")
            except Refusal as refusal:
                print(f"{each.tenant}: {refusal.message}", file=sys.stderr)
                refused += 1
    if len(costs) > 1:
        print(f"In all: {sum(costs):,} provider calls.")
    if refused:
        raise CoatcheckError(f"{refused:,} of {len(chosen):,} tenants were left out")
    if not chosen:
        print("Nothing to replay.")


async def _show_progress(store: "IndexedStore", tenant: str, *, watch: bool) -> None:
    import asyncio

    shown = ""
    while now := await store.rebuilds.status(tenant):
        is_over = not watch or not now.rebuilding or now.only_failures_remain
        if (line := progress_line(now)) != shown or is_over:
            in_place = sys.stdout.isatty()
            print(f"\r{line}\x1b[K" if in_place else line, end="" if in_place and not is_over else "\n", flush=True)
        if is_over:
            for code, count in (await store.rebuilds.failures(tenant)).items():
                print(f"  {count:,} failed with {printable(code)}; `coatcheck reembed replay --failed` retries them")
            if watch and now.rebuilding:
                raise CoatcheckError(f"{now.failed:,} documents are not indexed")
            return
        shown = line
        await asyncio.sleep(0.2 if sys.stdout.isatty() else 1)


def progress_line(status: "Status") -> str:
    done = status.documents - status.remaining
    filled = _BAR_WIDTH * done // status.documents if status.documents else _BAR_WIDTH
    if not status.rebuilding:
        state = "up to date"
    elif status.only_failures_remain:
        state = f"{status.failed:,} failed"
    elif status.seconds_left is None:
        state = "waiting for the workers"
    else:
        state = f"about {timedelta(seconds=round(status.seconds_left))} left"
    bar = "█" * filled + "░" * (_BAR_WIDTH - filled)
    count = f"{done:,} of {status.documents:,} documents"
    return f"{status.tenant}  {bar}  {count}, generation {status.generation}, {state}"


async def _print_cost(store: "IndexedStore", tenant: str, *pages: list[str], reuse: bool = True) -> int:
    from coatcheck.operations.rebuild_costs import cost_of

    cost = await cost_of(load_settings(), store, tenant, *pages, reuse=reuse)
    print(f"{tenant}: {cost.calls:,} provider calls, to embed {cost.to_embed:,} of {cost.documents:,} documents.")
    return cost.calls


def _offsets(written: list[str]) -> dict[int, int]:
    from coatcheck.kafka.cluster.topics import topic_specs
    from coatcheck.messages.topics import REEMBED

    offsets: dict[int, int] = {}
    for each in written:
        partition, _, offset = each.rpartition(":")
        if not (offset.isdecimal() and (partition or "0").isdecimal()):
            raise typer.BadParameter("write 1200, or 3:1200 for one partition", param_hint="--offset")
        partitions = [int(partition)] if partition else range(topic_specs()[REEMBED].partitions)
        offsets |= dict.fromkeys(partitions, int(offset))
    return offsets
