"""ai.requests.masked ─▶ provider ─▶ ai.replies.masked

Requests for which a tenant's share of a provider has no room go round by ai.requests.parked. Waiting there, they
cost no memory, and a flood or a dead provider holds up nobody else on their partition.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress

from coatcheck import metrics
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned, Chunk, under_way
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.envelope import Failure, failure, parse_object
from coatcheck.messages.transit import MaskedReply, MaskedRequest, decode, encode
from coatcheck.providers.failures import OUTCOMES, ProviderFailure
from coatcheck.providers.provider import Provider
from coatcheck.providers.streaming import Relay
from coatcheck.stages.refusing import as_refusal

log = logging.getLogger(__name__)

_RECORDS_PER_TURN = 4
_TASK_BYTES = 6000
"""Roughly what a waiting call holds beside its record."""


class CallProvider:
    name = "provider"
    topic = topics.MASKED_REQUESTS
    capacity = 64 * 2**20
    parks = True

    def __init__(self, providers: Mapping[str, Provider]) -> None:
        self._providers = providers
        self._outcomes = {name: metrics.series(metrics.PROVIDER_REQUESTS, name, each=OUTCOMES) for name in providers}
        metrics.series(metrics.PARKED, each=providers)

    async def handle(self, chunk: Chunk) -> None:
        for record in chunk.records:
            chunk.detach(record, self._handle)
        # A record costs less in the backlog than as a task, so take them little faster than calls start.
        for _ in range(len(chunk.records) // _RECORDS_PER_TURN):
            await asyncio.sleep(0)

    async def _handle(self, chunk: Chunk) -> None:
        [record] = chunk.records
        try:
            request = decode(MaskedRequest, record.value)
            if request.provider not in self._providers:
                raise Refusal("provider_missing", "the provider workers have no provider of that name", status=500)
            lane = self._providers[request.provider].lanes[request.tenant]
            if self.parks and lane.is_full:
                metrics.PARKED.labels(request.provider).inc()
                chunk.send(record, topics.PARKED_REQUESTS, request.tenant, record.value)
                return
            with lane.holding(record.weight + _TASK_BYTES):
                await self._call(chunk, record, request)
        except Abandoned:
            raise
        except Exception as error:
            self.refuse(chunk, record, as_refusal(error))

    async def _call(self, chunk: Chunk, record: Record, request: MaskedRequest) -> None:
        def begin() -> AbstractContextManager[None]:
            if record.progress.lost and not chunk.is_under_way:
                raise Abandoned
            return under_way()

        def send(reply: MaskedReply) -> None:
            chunk.send(record, topics.MASKED_REPLIES, request.tenant, encode(reply))

        provider = self._providers[request.provider]
        is_redone = record.offset < record.progress.redone_until
        relay = Relay(request, send, is_redone=is_redone) if request.body.get("stream") else None
        body, failed = None, None
        try:
            if relay:
                await provider.stream(request, relay, begin)
            else:
                body = await provider.call(request, begin)
        except ProviderFailure as error:
            failed = error
            log.warning(
                "provider call failed", extra={"id": request.id, "provider": request.provider, "status": error.status}
            )
        self._outcomes[request.provider][failed.outcome if failed else "answered"].inc()
        reply = relay.last_reply() if relay else MaskedReply(id=request.id, ticket=request.ticket)
        if failed:
            reply.status, reply.error = failed.status, Failure(**failure(failed), detail=failed.detail)
        elif body is not None:
            reply.body, reply.memos = body, DIALECTS[request.api].memos(body)
        send(reply)

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        ticket = ""
        with suppress(Refusal):
            ticket = str(parse_object(record.value).get("ticket"))
        error = Failure(**failure(refusal))
        reply = MaskedReply(id=None, ticket=ticket, status=refusal.status, error=error, refused=record.origin)
        chunk.send(record, topics.MASKED_REPLIES, None, encode(reply))


class CallParked(CallProvider):
    name = "provider-parked"
    topic = topics.PARKED_REQUESTS
    capacity = 8 * 2**20
    parks = False
