"""`handles.resolve`: tells a caller the values behind handles, and writes that into the audit."""

import asyncio
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.envelope import Request, parse_body
from coatcheck.shield.handles import handles_in
from coatcheck.shield.log_safe import quotable
from coatcheck.shield.mask.draft import MAX_UNKNOWN_HANDLES
from coatcheck.stages.refusing import Refuser, as_refusal
from coatcheck.stages.requests import Requests, answer
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store


class Resolve(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    handles: list[Annotated[str, StringConstraints(max_length=60)]] = Field(min_length=1, max_length=1000)
    actor: str | None = Field(default=None, max_length=200)
    reason: str | None = Field(default=None, max_length=1000)


async def resolve_all(store: Store, retry: RedisRetry, refuser: Refuser, chunk: Chunk, requests: Requests) -> None:
    async def resolve(request: Request, alone: Chunk) -> None:
        [record] = alone.records
        try:
            answer(alone, record, request, await retry(partial(_resolve, store, alone, record, request)))
        except Exception as error:
            await refuser.refuse_all(alone, {record: as_refusal(error)})

    # Each waits for its audit event to be delivered, so each gets a task.
    for record, request in requests.items():
        chunk.detach(record, partial(resolve, request))


async def _resolve(store: Store, chunk: Chunk, record: Record, request: Request) -> dict[str, Any]:
    asked = parse_body(Resolve, request)
    ids = {handle: handles_in(handle, narrow=True) for handle in asked.handles}
    if request.keep_handles or any(len(found) != 1 for found in ids.values()):
        raise Refusal("invalid_request", "field body.handles: should be whole handles, and keep_handles not set")
    wanted = sorted({id for [id] in ids.values()})
    tenant = await store.tenants.get(request.tenant)
    if tenant.hold:
        raise tenant.hold
    values = (await store.handles.look_up({tenant: wanted}, fresh=True)).get(tenant, {})
    guessing = len(wanted) - len(values) > MAX_UNKNOWN_HANDLES

    event = "handles_refused" if guessing else "handles_resolved"
    shown_id = quotable(request.id, await asyncio.shield(store.shields.of(tenant)))
    reason = await store.shields.scrub(tenant, asked.reason)
    details = {"request": shown_id, "handles": wanted, "unknown": len(wanted) - len(values)}
    chunk.send(record, topics.AUDIT, tenant.name, audit_event(tenant.name, event, asked.actor, reason, **details))
    # No value leaves before its audit event is safe.
    if record in await chunk.delivered():
        raise Refusal("undeliverable", "the audit topic does not take the event", status=502)
    if guessing:
        raise Refusal("unknown_handles", f"the request holds more than {MAX_UNKNOWN_HANDLES} unknown handles")
    return {"values": {handle: values.get(id) for handle, [id] in ids.items()}}
