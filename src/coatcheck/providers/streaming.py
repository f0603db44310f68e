"""Forwards a provider's stream to the unmask stage as it arrives."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import aiohttp

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.sse import EventReader, EventTooLarge
from coatcheck.dialects.streams import Event
from coatcheck.messages.envelope import REDONE
from coatcheck.messages.transit import MaskedReply, MaskedRequest
from coatcheck.providers.endpoint import parse_reply
from coatcheck.providers.failures import ProviderFailure, check_reported, garbled, interrupted, reported

_MAX_STREAM_BYTES = 256 * 2**20
_MAX_ERROR_BYTES = 64 * 1024


class StreamForwarder:
    """Forwards one request's stream. Events carry the attempt's name and a number, by which the client orders them."""

    def __init__(self, request: MaskedRequest, send: Callable[[MaskedReply], None], *, is_redone: bool = False) -> None:
        self._request = request
        self._send = send
        self._attempt = (REDONE if is_redone else "") + secrets.token_hex(6)
        self._start()
        self.sent = 0
        self.hides_usage = False
        """Set if only we asked for the chunk with token counts. It is then kept from the caller."""

    def _start(self) -> None:
        recutter = DIALECTS[self._request.api].recutter
        assert recutter, "the mask stage refuses to stream an API that cannot"
        self._recutter = recutter(self._request.hashes)
        self._unsent: list[Event] = []

    async def follow(self, response: aiohttp.ClientResponse) -> None:
        self._start()
        reader, size, error_body = EventReader(), 0, b""
        is_stream = response.content_type == "text/event-stream"
        while not self._recutter.ended and (received := await _receive(response)):
            size += len(received)
            if not is_stream and len(error_body) < _MAX_ERROR_BYTES:
                error_body += received
            try:
                if size > _MAX_STREAM_BYTES:
                    raise EventTooLarge
                for data in reader.feed(received):
                    self._unsent += () if self._recutter.ended else self._recut(data)
            except EventTooLarge:
                raise ProviderFailure("reply_too_large", "the provider's stream is too large", status=502) from None
            except (LookupError, TypeError, AttributeError):
                raise garbled("has an event of an unknown form") from None
            # The last events go with the final message, so the caller gets them only once follow-up requests can work.
            if self._unsent and not self._recutter.ended:
                needs_values = not self.sent or self._recutter.needs_values(self._unsent)
                self._send(self._reply(self._request.ticket if needs_values else self._request.stub, final=False))
        if not self._recutter.ended:
            if not self._recutter.may_end:
                raise (interrupted() if self.sent or is_stream else _no_stream(error_body))
            self._unsent += self._recutter.done()

    def _recut(self, data: bytes) -> Iterator[Event]:
        if data.strip() == b"[DONE]":
            return self._recutter.done()
        event = parse_reply(data)
        if error := self._recutter.error_in(event):
            raise reported(error)
        events = self._recutter.recut(event)
        return (each for each in events if not (self.hides_usage and each.get("usage") and not each.get("choices")))

    def take_usage(self) -> dict[str, Any]:
        usage, self._recutter.usage = self._recutter.usage, {}
        return usage

    def last_reply(self) -> MaskedReply:
        """The final message, with the events not yet sent. If the stream broke inside a handle, that part is lost."""
        reply = self._reply(self._request.ticket, final=True)
        reply.memos = self._recutter.memos
        return reply

    def _reply(self, ticket: str, *, final: bool) -> MaskedReply:
        events, self._unsent = self._unsent, []
        reply = MaskedReply(id=self._request.id, ticket=ticket, attempt=self._attempt, sequence=self.sent, final=final)
        reply.events = events
        self.sent += len(events)
        return reply


async def _receive(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readany()
    except (aiohttp.ClientPayloadError, aiohttp.ClientOSError):
        raise interrupted() from None


def _no_stream(content: bytes) -> ProviderFailure:
    """The server ignored `stream`. That is not retried: it would only be paid for another whole reply."""
    if len(content) < _MAX_ERROR_BYTES:
        check_reported(parse_reply(content))
    return garbled("is not a stream", retryable=False)
