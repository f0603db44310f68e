"""The echo provider's HTTP server, which speaks OpenAI's and Anthropic's APIs."""

import asyncio
import base64
import math
import re
import struct
import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import orjson
from aiohttp import web

from coatcheck.dialects.dialect import dig
from coatcheck.local.echo import replies
from coatcheck.local.echo.replies import ECHO_MODEL, Body
from coatcheck.local.ports import LOOPBACK, free_port

_MAX_BODY_BYTES = 40 * 1024 * 1024
_DIMENSIONS = 256
_MAX_DIMENSIONS = 8192


def echo_application() -> web.Application:
    application = web.Application(client_max_size=_MAX_BODY_BYTES + 1)
    for path, field, whole, streamed in (
        ("chat/completions", "messages", replies.chat_reply, replies.chat_events),
        ("responses", "input", replies.responses_reply, replies.responses_events),
        ("messages", "messages", replies.messages_reply, replies.messages_events),
    ):
        application.router.add_post(f"/v1/{path}", partial(_answer_chat, field, whole, streamed))
    application.router.add_post("/v1/embeddings", _embeddings)
    return application


class EchoProvider:
    """Serves the echo from a thread, so that blocking and async callers can both use it."""

    def __init__(self, *, port: int | None = None) -> None:
        self.port = port or free_port()
        self.url = f"http://{LOOPBACK}:{self.port}/v1"

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="echo provider", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> None:
        self._runner = web.AppRunner(echo_application(), access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self.port, backlog=1024).start()


async def _answer_chat(
    field: str, whole: Callable[[str], Body], streamed: Callable[[str], Iterable[Body]], request: web.Request
) -> web.StreamResponse:
    try:
        body = await request.json()
        text = _last_user_text(body[field])
    except (ValueError, LookupError, TypeError, AttributeError):
        return _bad_request(f"it needs `{field}` with a user message")
    if not body.get("stream"):
        return web.json_response(whole(text))
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with suppress(ConnectionError):
        await response.prepare(request)
        for event in streamed(text):
            if event.get("choices") != [] or dig(body, "stream_options", "include_usage"):
                name = f"event: {event['type']}\n" if "type" in event else ""
                await response.write(b"%sdata: %s\n\n" % (name.encode(), orjson.dumps(event)))
        if request.path.endswith("completions"):
            await response.write(b"data: [DONE]\n\n")
    return response


def _last_user_text(messages: Any) -> str:
    if isinstance(messages, str):
        return messages
    content = [message["content"] for message in messages if message.get("role") == "user"][-1]
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


async def _embeddings(request: web.Request) -> web.Response:
    try:
        body = await request.json()
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        dimensions = body.get("dimensions") or _DIMENSIONS
        if not 0 < dimensions <= _MAX_DIMENSIONS:
            return _bad_request(f"`dimensions` must be from 1 to {_MAX_DIMENSIONS}")
        vectors = [_bag_of_words(text, dimensions) for text in texts]
    except (ValueError, LookupError, TypeError, AttributeError):
        return _bad_request("it needs `input` as a string or a list of strings")
    embeddings: list[Any] = [_as_base64(v) for v in vectors] if body.get("encoding_format") == "base64" else vectors
    return web.json_response(
        {
            "object": "list",
            "model": ECHO_MODEL,
            "data": [{"object": "embedding", "index": i, "embedding": each} for i, each in enumerate(embeddings)],
            "usage": {"prompt_tokens": 0, "total_tokens": 0},
        }
    )


def _bag_of_words(text: str, dimensions: int) -> list[float]:
    """A unit vector of hashed word counts, so that texts which share words lie close together."""
    counts = [0] * dimensions
    for word in re.findall(r"\w+", text.casefold()) or [""]:
        counts[zlib.crc32(word.encode()) % dimensions] += 1
    length = math.hypot(*counts)
    return [count / length for count in counts]


def _as_base64(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _bad_request(reason: str) -> web.Response:
    error = {"message": f"The echo provider cannot answer: {reason}.", "type": "invalid_request_error"}
    return web.json_response({"error": error}, status=400)
