"""HTTP clients for the OpenAI and Anthropic SDKs. They send each call over Kafka, and never to its URL."""

import atexit
import uuid
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypedDict, Unpack

import httpx2

from coatcheck.client import sdk_wire
from coatcheck.client.background import LazyClient, submit, wait, wait_async
from coatcheck.client.client import DEFAULT_TIMEOUT, Client
from coatcheck.client.stream import NoResponse, StreamFailed
from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.messages import topics
from coatcheck.messages.envelope import Failure, failure
from coatcheck.settings import Settings, load_settings
from coatcheck.shield.policy.policy import check_tenant_name

_last_read_error: ContextVar[tuple[type[Exception], str] | None] = ContextVar("last_read_error", default=None)
"""How this thread's or task's last call failed, if it may have reached the provider all the same."""
_last_id: ContextVar[str | None] = ContextVar("last_id", default=None)


class RouteOptions(TypedDict, total=False):
    """These mean the same as in `Client` and `Client.request`."""

    provider: str
    keep_handles: bool
    reply_to: str
    settings: Settings | None


def http_client(tenant: str, **options: Unpack[RouteOptions]) -> httpx2.Client:
    """For `OpenAI(http_client=...)` and `Anthropic(http_client=...)`. Make one, and share it."""
    return httpx2.Client(transport=_Transport(tenant, **options), trust_env=False)


def async_http_client(tenant: str, **options: Unpack[RouteOptions]) -> httpx2.AsyncClient:
    """The same, for `AsyncOpenAI` and `AsyncAnthropic`."""
    return httpx2.AsyncClient(transport=_Transport(tenant, **options), trust_env=False)


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(
        self,
        tenant: str,
        *,
        provider: str = "default",
        keep_handles: bool = False,
        reply_to: str = topics.RESPONSES,
        settings: Settings | None = None,
    ) -> None:
        new_client = partial(Client, check_tenant_name(tenant), settings=settings or load_settings(), reply_to=reply_to)
        self._client = LazyClient(new_client)
        self._options: dict[str, Any] = {"provider": provider, "keep_handles": keep_handles}
        # Garbage collection may run on the background thread itself, where waiting would deadlock.
        weakref.finalize(self, _close_without_waiting, self._client).atexit = False
        _transports.add(self)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with _no_resend_after_read_error(request):
            return wait(self._exchange(request, _id_of(request)))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _no_resend_after_read_error(request):
            return await wait_async(self._exchange(request, _id_of(request)))

    def close(self) -> None:
        if self._client.was_used:
            wait(self._client.close())

    async def aclose(self) -> None:
        if self._client.was_used:
            await wait_async(self._client.close())

    async def _exchange(self, request: httpx2.Request, id: str) -> httpx2.Response:
        try:
            call = sdk_wire.SdkCall.of(request)
            client = await self._client.connected()
        except Refusal as refusal:
            return sdk_wire.failed(refusal.status, Failure(**failure(refusal)))
        except CoatcheckError as error:
            raise httpx2.ConnectError(str(error)) from None
        timeout = request.extensions.get("timeout", {}).get("read") or DEFAULT_TIMEOUT
        options: dict[str, Any] = self._options | {"id": id, "timeout": timeout, "headers": call.headers}
        with _as_read_errors():
            if not call.body.get("stream"):
                return sdk_wire.reply(await client.request(call.api, call.body, **options))
            pieces = sdk_wire.server_sent(call.api, client.stream(call.api, call.body, **options))
            try:
                # The first event shows whether this is a stream at all, or an error with a status of its own.
                body = _StreamBody(self, await anext(pieces), pieces)
            except StreamFailed as error:
                return sdk_wire.reply(error.response)
            return httpx2.Response(200, headers=sdk_wire.headers(id, "text/event-stream"), stream=body)


class _StreamBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, transport: _Transport, first: bytes, rest: AsyncGenerator[bytes, None]) -> None:
        self._transport = transport  # a stream may outlive its SDK client, and keeps the connection open
        self._first, self._rest = first, rest

    def __iter__(self) -> Iterator[bytes]:
        yield self._first
        while (piece := wait(self._next())) is not None:
            yield piece

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        while (piece := await wait_async(self._next())) is not None:
            yield piece

    def close(self) -> None:
        submit(self._stop())

    async def aclose(self) -> None:
        self.close()

    async def _next(self) -> bytes | None:
        with _as_read_errors():
            return await anext(self._rest, None)

    async def _stop(self) -> None:
        with suppress(RuntimeError):  # a read is being cancelled, which ends the stream too
            await self._rest.aclose()


def _is_retry(request: httpx2.Request) -> bool:
    return bool(request.headers.get("x-stainless-retry-count", "0") != "0")


def _id_of(request: httpx2.Request) -> str:
    """An SDK's retry reuses the first attempt's id, so that replaying that attempt's dead letter can skip it."""
    id = (_is_retry(request) and _last_id.get()) or uuid.uuid4().hex
    _last_id.set(id)
    return id


@contextmanager
def _no_resend_after_read_error(request: httpx2.Request) -> Iterator[None]:
    """The SDKs retry a call that timed out, but it may still be running. To pay only once, fail the retry unsent."""
    if _is_retry(request) and (earlier := _last_read_error.get()):
        kind, message = earlier
        raise kind(message)
    _last_read_error.set(None)
    try:
        yield
    except (httpx2.ReadTimeout, httpx2.ReadError) as error:
        _last_read_error.set((type(error), str(error)))
        raise


@contextmanager
def _as_read_errors() -> Iterator[None]:
    """Raises our errors as httpx's, which the SDKs turn into their own time-out and connection errors."""
    try:
        yield
    except NoResponse as error:
        raise httpx2.ReadTimeout(str(error)) from None
    except CoatcheckError as error:
        raise httpx2.ReadError(str(error)) from None


def _close_without_waiting(client: LazyClient) -> None:
    if client.was_used:
        submit(client.close())


_transports: weakref.WeakSet[_Transport] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for transport in list(_transports):
        transport.close()
