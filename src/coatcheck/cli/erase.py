"""`coatcheck erase`: forgets a person, a value or a tenant, and lists where copies may remain."""

import math
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from coatcheck.cli.shared.inputs import Actor, Reason, read_text
from coatcheck.cli.shared.lazy import asynchronous, load_settings, open_store
from coatcheck.cli.shared.terminal import printable
from coatcheck.cli.tenant import warn_if_held_back
from coatcheck.errors import CoatcheckError

if TYPE_CHECKING:
    from coatcheck.store.erasure.eraser import Traces

_TOPICS_WITH_VALUES = {
    "ai.requests": "in clear",
    "ai.responses": "in clear",
    "ai.tenant-changes": "in clear",
    "ai.tier-changes": "reasons, in clear",
    "ai.requests.masked": "spellings, under the master key",
    "ai.requests.parked": "spellings, under the master key",
    "ai.replies.masked": "spellings, under the master key",
    "ai.dead-letters": "under the master key",
}


@asynchronous
async def erase(
    tenant: str,
    actor: Actor,
    person: Annotated[str | None, typer.Option(help="A directory person's id, name, username or address.")] = None,
    value: Annotated[str | None, typer.Option(help="Any value; - reads it from standard input.")] = None,
    everything: Annotated[bool, typer.Option("--everything", help="The whole tenant, with its key.")] = False,
    reason: Reason = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before erasing a whole tenant.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Forget a person, a value or a whole tenant, for good. Says what it could not reach."""
    from coatcheck.shield.policy.policy import check_tenant_name

    if [bool(person), bool(value), everything].count(True) != 1:
        raise typer.BadParameter("give one of --person, --value and --everything")
    check_tenant_name(tenant)
    verb = "Would erase" if dry_run else "Erased"
    async with open_store() as store:
        if everything:
            if not (dry_run or yes or (sys.stdin.isatty() and typer.confirm(f"Destroy {tenant} and its key?"))):
                raise CoatcheckError("nothing was erased: confirm with --yes")
            if not dry_run and not await store.eraser.erase_tenant(tenant, actor=actor, reason=reason):
                raise CoatcheckError("there is no such tenant")
            print(f"{verb} {tenant}: its key, policy, handles, directory, documents and vectors.")
            left = [
                "ai.audit, which keeps the tenant's history and no values",
                "ai.vectors, where an event announces it",
            ]
        else:
            if person:
                traces = await store.eraser.find_person(tenant, person)
            else:
                value = read_text(None) if value == "-" else value or ""
                traces = await store.eraser.find_value(tenant, value.strip())
            if not dry_run:
                await store.eraser.erase(traces, actor=actor, reason=reason)
            counts = f"handles: {len(traces.handles)}; identifiers: {len(traces.identifiers)}"
            print(f"{verb} {counts}{'; the directory entry' if traces.person_id else ''}.")
            await warn_if_held_back(store, tenant)
            left = _remaining_in_tenant(traces)
        rewritten = dry_run or await store.eraser.rewrite_log()
    left += await _remaining_in_topics()
    left.append("backups and replicas of Redis" + ("" if rewritten else ", and its own files until they are rewritten"))
    left.append("what callers and providers have kept")
    print(printable("\n  ".join(["Not reached:", *left])))


def _remaining_in_tenant(traces: "Traces") -> list[str]:
    left = []
    if traces.documents:
        ids = ", ".join(traces.documents[:50]) + (", ..." if len(traces.documents) > 50 else "")
        left.append(f"{len(traces.documents):,} documents that mention it; change them or use memory.delete: {ids}")
    if traces.directory_ids:
        left.append(f"the directory, which lists it; use --person with: {', '.join(traces.directory_ids[:50])}")
    if traces.hidden_terms:
        left.append(f"{traces.hidden_terms:,} hidden terms; use `coatcheck tenant load-hidden-terms --replace`")
    return [*left, "spellings noted for conversations that a provider keeps: unusable now, gone in conversation_days"]


async def _remaining_in_topics() -> list[str]:
    from coatcheck.kafka.cluster.retention import retention_bounds

    lines = []
    for topic, bound in (await retention_bounds(load_settings().kafka)).items():
        if form := "in clear" if topic.startswith("ai.responses.") else _TOPICS_WITH_VALUES.get(topic):
            kept = f"for at most {math.ceil(bound / timedelta(hours=1)):,} h" if bound else "with no limit in time"
            lines.append(f"{topic} ({form}), {kept}")
    return lines
