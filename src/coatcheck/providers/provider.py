"""Calls one configured provider within its limits, retries where that may help, and counts the tokens used."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, TypeVar

import aiohttp

from coatcheck import metrics
from coatcheck.dialects.registry import DIALECTS
from coatcheck.messages.transit import MaskedRequest
from coatcheck.providers import embeddings
from coatcheck.providers.endpoint import Endpoint, parse_reply, read_all
from coatcheck.providers.failures import MAX_RETRY_AFTER, ProviderFailure, check_reported
from coatcheck.providers.limits import Lanes
from coatcheck.providers.streaming import StreamForwarder
from coatcheck.settings import ProviderSettings

T = TypeVar("T")
Body = dict[str, Any]
Begin = Callable[[], AbstractContextManager[None]]
"""Entered around a call, which tells the worker not to abandon the request. Raises if it was already abandoned."""

_TOKEN_DIRECTIONS = {
    "prompt_tokens": "input",
    "input_tokens": "input",
    "cache_creation_input_tokens": "input",
    "cache_read_input_tokens": "input",
    "completion_tokens": "output",
    "output_tokens": "output",
}
_MAX_TENANT_LABELS = 1000


class Provider:
    def __init__(self, name: str, settings: ProviderSettings, session: aiohttp.ClientSession) -> None:
        self._name = name
        self._settings = settings
        self._endpoint = Endpoint(name, settings, session)
        self._tenant_labels: set[str] = set()
        self._retries = metrics.PROVIDER_RETRIES.labels(name)
        self.lanes = Lanes(settings)

    async def call(self, request: MaskedRequest, begin: Begin) -> Body:
        async def attempt(body: Body) -> Body:
            async with self._endpoint.post(request, body) as response:
                reply = parse_reply(await read_all(response))
                check_reported(reply)
            self._count_tokens(request.tenant, reply.get("usage"))
            return reply

        may_split = DIALECTS[request.api].splits_input
        bodies = embeddings.split(request.body, self._settings) if may_split else [request.body]
        replies = []
        with ExitStack() as paid_for:
            for body in bodies:
                replies.append(await self._with_retries(request, partial(attempt, body), begin, paid_for))
        return replies[0] if len(replies) == 1 else embeddings.joined(bodies, replies)

    async def stream(self, request: MaskedRequest, forwarder: StreamForwarder, begin: Begin) -> None:
        body, options = request.body, request.body.get("stream_options") or {}
        counts = DIALECTS[request.api].usage_is_optional and self._settings.count_streamed_tokens
        if counts and isinstance(options, dict) and not options.get("include_usage"):
            body, forwarder.hides_usage = body | {"stream_options": options | {"include_usage": True}}, True

        async def attempt() -> None:
            try:
                async with self._endpoint.post(request, body) as response:
                    await forwarder.follow(response)
            finally:
                self._count_tokens(request.tenant, forwarder.take_usage())

        # No retry once the caller has seen an event: it would get the halves of two different answers.
        with ExitStack() as paid_for:
            await self._with_retries(request, attempt, begin, paid_for, may_repeat=lambda: not forwarder.sent)

    async def _with_retries(
        self,
        request: MaskedRequest,
        attempt: Callable[[], Awaitable[T]],
        begin: Begin,
        paid_for: ExitStack,
        may_repeat: Callable[[], bool] = lambda: True,
    ) -> T:
        retries = 0
        while True:
            try:
                time_left = request.deadline - time.time() if request.deadline is not None else None
                if time_left is not None and time_left <= 0:
                    raise TimeoutError
                async with self.lanes[request.tenant].admitted(time_left):
                    with ExitStack() as calling:
                        calling.enter_context(begin())
                        result = await attempt()
                        # `begin` stays entered: once one part of a split request is paid for, the rest must follow.
                        paid_for.push(calling.pop_all())
                        return result
            except TimeoutError:
                message = "the deadline passed before the provider was called"
                raise ProviderFailure("deadline_exceeded", message, status=504) from None
            except ProviderFailure as failure:
                delay = failure.delay(retries)
                too_late = delay > MAX_RETRY_AFTER or (request.deadline and time.time() + delay > request.deadline)
                if not failure.retryable or retries == self._settings.retries or too_late or not may_repeat():
                    raise
            self._retries.inc()
            await asyncio.sleep(delay)
            retries += 1

    def _count_tokens(self, tenant: str, usage: Any) -> None:
        if not isinstance(usage, dict):
            return
        if len(self._tenant_labels) < _MAX_TENANT_LABELS:
            self._tenant_labels.add(tenant)
        label = tenant if tenant in self._tenant_labels else "(other)"
        for name, count in usage.items():
            if name in _TOKEN_DIRECTIONS and isinstance(count, int) and count > 0:
                metrics.TOKENS.labels(self._name, label, _TOKEN_DIRECTIONS[name]).inc(count)
