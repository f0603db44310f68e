"""The steps of the unmask stage: from a record on `ai.replies.masked` to the response that the caller reads."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from coatcheck import metrics
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages.envelope import Caller
from coatcheck.messages.transit import MaskedReply, Ticket, decode
from coatcheck.shield.keys import MasterKeys
from coatcheck.stages.answers import Answers
from coatcheck.stages.batch import Batch
from coatcheck.stages.refusing import Refuser
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.memos import Handles

log = logging.getLogger(__name__)


class Incoming(NamedTuple):
    """A provider's reply, with all that it takes to restore it."""

    reply: MaskedReply
    ticket: Ticket
    tenant: Tenant
    values: Handles
    """The stored value of each handle. The tenant's other replies in this chunk share the dict."""


Opened = Batch[Record, tuple[MaskedReply, Ticket]]
Replies = Batch[Record, Incoming]
FollowUp = Callable[[Chunk, Replies], Awaitable[Replies]]
"""Does what the tickets' `follow_up` asks for. Returns the replies that callers are to get in the end."""


def open_ticket(keys: MasterKeys, record: Record) -> tuple[MaskedReply, Ticket]:
    reply = decode(MaskedReply, record.value)
    if not (reply.refused and reply.error):
        return reply, Ticket.open(reply.ticket, keys)
    # The provider stage refused this, and has no key to seal a dead letter. We write it, unless a follow-up takes over.
    with suppress(Refusal):
        if (ticket := Ticket.open(reply.ticket, keys)).follow_up:
            return reply, ticket
    raise Refusal(reply.error.code, reply.error.message, status=reply.status)


async def look_up_values(store: Store, retry: RedisRetry, opened: Opened) -> dict[Record, Incoming | Refusal]:
    """Fetches the values behind the tickets' handles, and stores the replies' memos before a caller can cite them."""
    outcomes = await retry(partial(_look_up, store, opened, fresh=False))
    while stale := opened.sort_out({record: opened[record] for record in opened if record not in outcomes}):
        outcomes |= await retry(partial(_look_up, store, stale, fresh=True))
    await retry(partial(_write_memos, store, [each for each in outcomes.values() if isinstance(each, Incoming)]))
    return {record: outcomes[record] for record in opened}


async def _look_up(store: Store, opened: Opened, *, fresh: bool) -> dict[Record, Incoming | Refusal]:
    """Leaves out the replies whose tenant has changed since we cached it."""
    tenants = await store.tenants.load({ticket.tenant for _, ticket in opened.values()}, fresh=fresh)
    ids: dict[Tenant, set[str]] = {}
    for _, ticket in opened.values():
        if isinstance(tenant := tenants[ticket.tenant], Tenant):
            ids.setdefault(tenant, set()).update(ticket.handles)
    values = await store.handles.look_up(ids, fresh=fresh)
    outcomes: dict[Record, Incoming | Refusal] = {}
    for record, (reply, ticket) in opened.items():
        if isinstance(tenant := tenants[ticket.tenant], Refusal):
            outcomes[record] = tenant
        elif tenant in values:
            outcomes[record] = Incoming(reply, ticket, tenant, values[tenant])
    return outcomes


async def _write_memos(store: Store, replies: list[Incoming]) -> None:
    memos = [
        ((tenant, name), ticket.handles)
        for reply, ticket, tenant, _ in replies
        if reply.final and (reply.memos or ticket.conversation)
        for name in filter(None, (*reply.memos, ticket.conversation))
    ]
    if memos:
        async with store.writing():
            await store.memos.write(memos)


async def restore_and_send(chunk: Chunk, replies: Replies) -> None:
    def send(record: Record, messages: list[bytes]) -> None:
        for message in messages:
            chunk.send(record, replies[record].ticket.reply_to, replies[record].tenant.name, message)

    await (await replies.each(_restore)).each(send, is_quick=True)


def _restore(_: Record, incoming: Incoming) -> list[bytes]:
    reply, ticket, tenant, values = incoming
    answers = Answers(reply, ticket, values, tenant.policy)
    if answers.unresolved:
        metrics.UNRESOLVED.inc(answers.unresolved)
    if reply.final and log.isEnabledFor(logging.DEBUG):
        log.debug("restored", extra={"id": reply.id, "tenant": tenant.name, "unresolved": answers.unresolved})
    return answers.messages


def refuse_reply(refuser: Refuser, keys: MasterKeys, chunk: Chunk, record: Record, refusal: Refusal) -> None:
    """Only the ticket tells who is waiting for this reply."""
    caller, origin, shown_id = Caller(), None, None
    with suppress(Refusal):
        reply = decode(MaskedReply, record.value)
        origin = reply.refused
        caller = Ticket.open(reply.ticket, keys).caller
        shown_id = reply.id if caller.id else None
    refuser.refuse(chunk, record, refusal, caller, origin=origin, shown_id=shown_id)
