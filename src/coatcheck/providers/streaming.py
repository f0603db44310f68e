"""Handing a provider's stream on, as it comes."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import aiohttp

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.sse import EventReader, EventTooLarge
from coatcheck.dialects.streams import Event
from coatcheck.messages.attempts import REDONE
from coatcheck.messages.transit import MaskedReply, MaskedRequest
from coatcheck.providers.endpoint import parse_reply
from coatcheck.providers.failures import ProviderFailure, check_reported, garbled, interrupted, reported

_MOST_STREAM_BYTES = 256 * 2**20
_MOST_HEAD_BYTES = 64 * 1024


class Relay:
    """One attempt at a stream, as the caller sees it. Its events are numbered from 0."""

    def __init__(self, request: MaskedRequest, send: Callable[[MaskedReply], None], *, is_redone: bool = False) -> None:
        self._request = request
        self._send = send
        self._attempt = (REDONE if is_redone else "") + secrets.token_hex(6)
        self._start()
        self.sent = 0
        self.hides_usage = False
        """Whether the usage chunk is one that we asked for, and the caller did not."""

    def _start(self) -> None:
        recutter = DIALECTS[self._request.api].recutter
        assert recutter, "the mask stage refuses to stream an API that cannot"
        self._recutter = recutter(self._request.hashes)
        self._unsent: list[Event] = []

    async def follow(self, response: aiohttp.ClientResponse) -> None:
        self._start()
        reader, size, head = EventReader(), 0, b""
        while not self._recutter.ended and (received := await _receive(response)):
            size += len(received)
            if response.content_type != "text/event-stream" and len(head) < _MOST_HEAD_BYTES:
                head += received
            try:
                if size > _MOST_STREAM_BYTES:
                    raise EventTooLarge
                for data in reader.feed(received):
                    self._unsent += () if self._recutter.ended else self._recut(data)
            except EventTooLarge:
                raise ProviderFailure("reply_too_large", "the provider's stream is too large", status=502) from None
            except (LookupError, TypeError, AttributeError):
                raise garbled("has an event of an unknown form") from None
            # The last events wait for the final message, which records what a later request may refer to.
            if self._unsent and not self._recutter.ended:
                needs_values = not self.sent or self._recutter.needs_values(self._unsent)
                self._send(self._reply(self._request.ticket if needs_values else self._request.stub, final=False))
        if not self._recutter.ended:
            if not self._recutter.may_end:
                raise interrupted() if self.sent or response.content_type == "text/event-stream" else _no_stream(head)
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
        """The end of the stream, with the events that are not yet sent. A piece of a handle is never among them."""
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
    """Asking a server again that has ignored `stream` would only pay for another whole reply."""
    if len(content) < _MOST_HEAD_BYTES:
        check_reported(parse_reply(content))
    return garbled("is not a stream", retryable=False)
