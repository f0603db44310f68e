"""Reads a streamed response. Kafka may deliver events twice or out of order, and a request may be run twice."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from coatcheck.errors import CoatcheckError
from coatcheck.messages.envelope import REDONE, Anonymization, Failure, Response

Inbox = asyncio.Queue[dict[str, Any] | Exception]

# When a second worker redoes our request, the first may be only cut off from Kafka. It gets these seconds to go on.
_SILENCE_WHEN_REDONE = 5


class NoResponse(CoatcheckError, TimeoutError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no response within {seconds:g} s: are the workers running?")


class StreamFailed(CoatcheckError):
    def __init__(self, response: Response) -> None:
        assert response.error
        super().__init__(f"{response.status} {response.error.code}: {response.error.message}")
        self.response = response


class Stream:
    """The provider's events, with handles restored. If the stream breaks off before its end, iterating raises."""

    def __init__(self, send_request: Callable[[], AbstractAsyncContextManager[Inbox]], timeout: float) -> None:
        self._send_request = send_request
        self._timeout = timeout
        self._was_sent = False
        self.anonymization: Anonymization | None = None
        """Known from the first event on."""
        self.unresolved: list[str] = []
        self.response: Response | None = None
        """The final message, once the stream has ended."""

    async def __aiter__(self) -> AsyncGenerator[dict[str, Any], None]:
        if self._was_sent:
            raise CoatcheckError("a stream is read once: reading it again would send, and pay for, its request again")
        self._was_sent = True
        async with self._send_request() as inbox:
            async for message in self._in_order(inbox):
                self.unresolved += [form for form in message.get("unresolved", ()) if form not in self.unresolved]
                if message.get("anonymization"):
                    self.anonymization = Anonymization.model_validate(message["anonymization"])
                if "event" in message:
                    yield message["event"]
                else:
                    self.response = Response.model_validate(message | {"unresolved": self.unresolved})
        if self.response and self.response.error:
            raise StreamFailed(self.response)

    async def _in_order(self, inbox: Inbox) -> AsyncIterator[dict[str, Any]]:
        """Follows the first attempt that is heard from, and yields each of its messages once, in sequence."""
        loop = asyncio.get_running_loop()
        attempt, expected, out_of_order = None, 0, {}
        other_attempt, heard_at, max_silence = None, loop.time(), self._timeout
        while True:
            try:
                message = await next_answer(inbox, heard_at + max_silence - loop.time())
            except NoResponse:
                if not other_attempt:
                    raise NoResponse(self._timeout) from None
                error = Failure(code="stream_interrupted", message="a worker died mid-stream", retryable=True)
                lost = {"status": 502, "body": None, "error": error, "anonymization": None}
                message = {"id": other_attempt["id"], "tenant": other_attempt["tenant"], **lost}
            if not message.get("attempt"):  # a refusal, which ends every attempt
                yield message
                return
            attempt = attempt or message["attempt"]
            if message["attempt"] != attempt:
                # Two workers may both be running the request, so this does not prove that ours has died.
                other_attempt = message
                if message["attempt"].startswith(REDONE) and max_silence > _SILENCE_WHEN_REDONE:
                    heard_at, max_silence = loop.time(), _SILENCE_WHEN_REDONE
                continue
            if message["sequence"] >= expected:
                out_of_order[message["sequence"]] = message
            while expected in out_of_order:
                yield (message := out_of_order.pop(expected))
                if "event" not in message:
                    return
                expected, heard_at = expected + 1, loop.time()


async def next_answer(inbox: Inbox, seconds: float) -> dict[str, Any]:
    try:
        async with asyncio.timeout(seconds):
            answer = await inbox.get()
    except TimeoutError:
        raise NoResponse(seconds) from None
    if isinstance(answer, Exception):
        raise answer
    return answer
