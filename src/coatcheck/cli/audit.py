"""`coatcheck audit`: prints a tenant's audit trail."""

from collections import Counter
from typing import Annotated

import typer

from coatcheck.cli.shared.inputs import AsJson, Moment
from coatcheck.cli.shared.lazy import asynchronous, load_settings
from coatcheck.cli.shared.terminal import print_table, printable
from coatcheck.phrasing import written_out


@asynchronous
async def audit(
    tenant: str,
    since: Moment = None,
    until: Moment = None,
    requests: Annotated[bool, typer.Option("--requests", help="List each request, not just their sum.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a tenant's history: who changed what, and what requests had masked. With --json, every event."""
    from coatcheck.operations.audit_trail import audit_trail

    rows: list[tuple[object, ...]] = []
    served, masked = 0, Counter[str]()
    async for event in audit_trail(load_settings().kafka, tenant, since, until):
        time = f"{event.time:%Y-%m-%dT%H:%M:%SZ}"
        if as_json:
            print(printable(event.model_dump_json()))
        elif event.event != "requests_masked":
            details = "; ".join(f"{name}: {written_out(value)}" for name, value in event.details.items())
            rows.append((time, event.event, event.actor, event.reason, details))
        else:
            for request in event.details["requests"]:
                served += 1
                masked.update(request["masked"])
                if requests:
                    rows.append((time, "request", None, None, f"{request['id']}: {_counted(request['masked'])}"))
    if not as_json:
        print_table(["time", "event", "actor", "reason", "details"], sorted(rows, key=lambda row: str(row[0])))
        print(printable(f"\nRequests: {served:,}. Masked in them: {_counted(masked)}."))


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {category}" for category, count in sorted(counts.items())) or "nothing"
