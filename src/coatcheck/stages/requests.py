"""The steps of the mask stage: from a record on `ai.requests` to a masked request and its audit event."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from aiokafka.errors import KafkaError

from coatcheck import metrics
from coatcheck.detect.text.handle_form import HASH_DIGITS
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.envelope import Api, Caller, Request, api_headers, failure, response
from coatcheck.messages.transit import MaskedRequest, Ticket, encode
from coatcheck.settings import Settings
from coatcheck.shield.keys import MasterKeys
from coatcheck.shield.log_safe import quotable
from coatcheck.stages.batch import Batch
from coatcheck.stages.masker import MaskedBody, Masker, ToMask
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.quotas import BYTES_PER_ENTRY

log = logging.getLogger(__name__)

Requests = Batch[Record, Request]


class Outgoing(NamedTuple):
    """A request that may leave: it is masked, and its handles are stored."""

    request: Request
    body: MaskedBody
    shown_id: str | None
    """Its id as logs, the audit and masked topics may show it. An id can itself be personal data."""

    @property
    def deadline(self) -> float | None:
        return self.request.deadline.timestamp() if self.request.deadline else None

    def ticket(self, api: Api, *, json_output: bool = False) -> Ticket:
        request, policy, conversation = self.request, self.body.tenant.policy, self.body.conversation
        return Ticket(
            id=request.id,
            tenant=request.tenant,
            reply_to=request.reply_to,
            api=api,
            tier=policy.tier,
            locale=policy.locale,
            handles=self.body.handles,
            keep_handles=request.keep_handles,
            json_output=json_output,
            documents=self.body.masked.documents,
            conversation=conversation.memo if conversation and not conversation.must_be_known else None,
        )


class Prepared(NamedTuple):
    """Requests for one API: what must be masked for each, and what is to be done with them after that."""

    bodies: Batch[Record, ToMask]
    serve: Callable[[Batch[Record, Outgoing]], Awaitable[Batch[Record, Outgoing]]]


Prepare = Callable[[Chunk, Requests], Awaitable[Prepared | None]]
"""Takes on the requests for some APIs. None if it has nothing to mask."""


async def with_reply_topics(chunk: Chunk, requests: Requests) -> Requests:
    """Refuses requests whose `reply_to` topic does not exist, before a provider is paid for the reply."""
    try:
        missing = await chunk.outbox.missing({each.reply_to for each in requests.values()} - {topics.RESPONSES})
    except KafkaError:
        return requests  # Kafka is away. If the topic is missing too, the reply will be dead-lettered
    message = "field reply_to: there is no such topic; `coatcheck topics apply --reply-topic` makes one"
    refusal = Refusal("unknown_reply_topic", message)
    return requests.without({r: refusal for r in requests if requests[r].reply_to in missing})


async def prepare_each_api(apis: Mapping[str, Prepare], chunk: Chunk, requests: Requests) -> list[Prepared]:
    groups: dict[Prepare, dict[Record, Request]] = {}
    for record, request in requests.items():
        groups.setdefault(apis[request.api], {})[record] = request
    return list(filter(None, [await prepare(chunk, requests.sort_out(group)) for prepare, group in groups.items()]))


async def prepare_model_calls(settings: Settings, keys: MasterKeys, chunk: Chunk, requests: Requests) -> Prepared:
    bodies = await requests.each(lambda _, request: _model_call(settings, request), is_quick=True)
    return Prepared(bodies, lambda masked: masked.each(partial(_send_to_provider, keys, chunk), is_quick=True))


def _model_call(settings: Settings, request: Request) -> ToMask:
    dialect = DIALECTS[request.api]
    if request.provider not in settings.providers:
        raise Refusal("unknown_provider", "field provider: the operator has configured none of that name")
    if request.body.get("stream") not in (None, False, bool(dialect.recutter)):
        raise Refusal("invalid_request", "field body.stream: should be a boolean, and embeddings do not stream")
    return ToMask(request.tenant, dialect, request.body, BYTES_PER_ENTRY if dialect.leaves_memo(request.body) else 0)


async def mask_together(
    masker: Masker, chunk: Chunk, requests: Requests, prepared: list[Prepared]
) -> Batch[Record, Outgoing]:
    """As one batch, so that an identifier which one request teaches is masked in all the others, whatever their API.

    A request whose tenant is still being loaded is done alone, so that the others need not wait for that.
    """
    bodies = requests.sort_out({record: body for each in prepared for record, body in each.bodies.items()})
    masked: dict[Record, MaskedBody] = {}
    for record, outcome in (await masker.mask(bodies, skip_cold_tenants=not chunk.is_alone)).items():
        if isinstance(outcome, MaskedBody):
            masked[record] = outcome
        else:
            chunk.redo_alone(record)

    def outgoing(record: Record, body: MaskedBody) -> Outgoing:
        return Outgoing(requests[record], body, quotable(requests[record].id, body.shield))

    return await bodies.sort_out(masked).each(outgoing, is_quick=True)


def _send_to_provider(keys: MasterKeys, chunk: Chunk, record: Record, outgoing: Outgoing) -> Outgoing:
    request, dialect = outgoing.request, DIALECTS[outgoing.request.api]
    ticket = outgoing.ticket(request.api, json_output=dialect.wants_json(request.body))  # type: ignore[arg-type]
    message = MaskedRequest(
        id=outgoing.shown_id,
        tenant=ticket.tenant,
        api=ticket.api,
        provider=request.provider,
        deadline=outgoing.deadline,
        ticket=ticket.seal(keys),
        body=outgoing.body.masked.body,
    )
    if dialect.headers:
        message.headers = api_headers(record.headers, dialect.headers)
    if request.body.get("stream"):
        message.stub = ticket.model_copy(update={"handles": {}}).seal(keys)
        message.hashes = [id[-HASH_DIGITS:] for id in ticket.handles]
    chunk.send(record, topics.MASKED_REQUESTS, request.tenant, encode(message))
    if log.isEnabledFor(logging.DEBUG):
        log.debug("masked", extra={"id": message.id, "tenant": request.tenant, "found": outgoing.body.masked.counts})
    return outgoing


def answer(chunk: Chunk, record: Record, request: Request, outcome: dict[str, Any] | Refusal) -> None:
    """For a request that needs no provider. A `Refusal` given here is only a response, and no dead letter."""
    caller = Caller(request.id, request.tenant, request.reply_to)
    if isinstance(outcome, Refusal):
        message = response(caller, outcome.status, error=failure(outcome))
    else:
        message = response(caller, 200, body=outcome)
    chunk.send(record, caller.reply_to, caller.tenant, message)


def audit(chunk: Chunk, served: Batch[Record, Outgoing]) -> None:
    """One audit event for each tenant in the chunk, with what each of its requests had masked."""
    entries: dict[Tenant, dict[Record, dict[str, Any]]] = {}
    findings = Counter[str]()
    for record, (request, body, shown_id) in served.items():
        entry = entries.setdefault(body.tenant, {})[record] = {"id": shown_id, "masked": body.masked.counts}
        if shown_id != request.id:
            entry["digest"] = id_digest(body.tenant, request.id)
        for category, count in body.masked.counts.items():
            findings[category] += count
    for tenant, group in entries.items():
        event = audit_event(tenant.name, "requests_masked", tier=tenant.policy.tier, requests=list(group.values()))
        chunk.send(next(iter(group)), topics.AUDIT, tenant.name, event)
        metrics.MASKED.labels(tenant.policy.tier).inc(len(group))
    for category, count in findings.items():
        metrics.FINDINGS.labels(category).inc(count)


def id_digest(tenant: Tenant, id: str) -> str:
    """Lets a replay recognise, in the audit, an id that may not be shown there."""
    return tenant.mint.digest(f"request\0{id}")[:8].hex()
