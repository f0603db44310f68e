"""The steps of the provider stage: one call, and its reply on `ai.replies.masked`."""

import logging
from contextlib import AbstractContextManager, suppress

from coatcheck import metrics
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned, Chunk, under_way
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.envelope import Failure, failure, parse_object
from coatcheck.messages.transit import MaskedReply, MaskedRequest, encode
from coatcheck.providers.failures import ProviderFailure
from coatcheck.providers.provider import Provider
from coatcheck.providers.streaming import StreamForwarder
from coatcheck.stages.refusing import refusing

log = logging.getLogger(__name__)

TASK_BYTES = 6000
"""Roughly what a waiting call holds beside its record."""


async def call_and_reply(provider: Provider, request: MaskedRequest, chunk: Chunk) -> None:
    [record] = chunk.records

    def begin() -> AbstractContextManager[None]:
        """Runs just before the HTTP call. If we have lost the partition while queuing, its next owner calls."""
        if record.progress.is_revoked and not chunk.is_under_way:
            raise Abandoned
        return under_way()

    def send(reply: MaskedReply) -> None:
        chunk.send(record, topics.MASKED_REPLIES, request.tenant, encode(reply))

    with refusing(refuse_call, chunk, record), provider.lanes[request.tenant].holding(record.weight + TASK_BYTES):
        is_redone = record.offset < record.progress.redone_until
        forwarder = StreamForwarder(request, send, is_redone=is_redone) if request.body.get("stream") else None
        body, failed = None, None
        try:
            if forwarder:
                await provider.stream(request, forwarder, begin)
            else:
                body = await provider.call(request, begin)
        except ProviderFailure as error:
            failed = error
            details = {"id": request.id, "provider": request.provider, "status": error.status}
            log.warning("provider call failed", extra=details)
        metrics.PROVIDER_REQUESTS.labels(request.provider, failed.outcome if failed else "answered").inc()
        reply = forwarder.last_reply() if forwarder else MaskedReply(id=request.id, ticket=request.ticket)
        if failed:
            reply.status, reply.error = failed.status, Failure(**failure(failed), detail=failed.detail)
        elif body is not None:
            reply.body, reply.memos = body, DIALECTS[request.api].memos(body)
        send(reply)


def refuse_call(chunk: Chunk, record: Record, refusal: Refusal) -> None:
    """Provider workers have no key to seal a dead letter with, so they ask the unmask stage to write it."""
    ticket = ""
    with suppress(Refusal):
        ticket = str(parse_object(record.value).get("ticket"))
    error = Failure(**failure(refusal))
    reply = MaskedReply(id=None, ticket=ticket, status=refusal.status, error=error, refused=record.origin)
    chunk.send(record, topics.MASKED_REPLIES, None, encode(reply))
