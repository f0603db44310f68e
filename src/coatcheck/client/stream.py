"""Reading a stream's events in order, once each, and from one attempt only."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from coatcheck.errors import CoatcheckError
from coatcheck.messages.attempts import REDONE
from coatcheck.messages.envelope import Anonymization, Failure, Response

Inbox = asyncio.Queue[dict[str, Any] | Exception]

# A worker that was taken for dead may only have been cut off from Kafka, and go on.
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
    """The provider's events, restored. It ends only after the last one; anything else raises."""

    def __init__(self, begin: Callable[[], AbstractAsyncContextManager[Inbox]], timeout: float) -> None:
        self._begin = begin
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
        async with self._begin() as inbox:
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
        loop = asyncio.get_running_loop()
        attempt, expected, early = None, 0, {}
        rival, heard_at, patience = None, loop.time(), self._timeout
        while True:
            try:
                message = await next_answer(inbox, heard_at + patience - loop.time())
            except NoResponse:
                if not rival:
                    raise NoResponse(self._timeout) from None
                error = Failure(code="stream_interrupted", message="a worker died mid-stream", retryable=True)
                lost = {"status": 502, "body": None, "error": error, "anonymization": None}
                message = {"id": rival["id"], "tenant": rival["tenant"], **lost}
            if not message.get("attempt"):  # a refusal, which ends every attempt
                yield message
                return
            attempt = attempt or message["attempt"]
            if message["attempt"] != attempt:
                # A request that was delivered twice has two live attempts, and ours may only be pausing.
                rival = message
                if message["attempt"].startswith(REDONE) and patience > _SILENCE_WHEN_REDONE:
                    heard_at, patience = loop.time(), _SILENCE_WHEN_REDONE
                continue
            if message["sequence"] >= expected:
                early[message["sequence"]] = message
            while expected in early:
                yield (message := early.pop(expected))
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
