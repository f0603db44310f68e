"""Makes one HTTP call to a provider, with the right URL, key and headers. Retries are left to `Provider`."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson
from yarl import URL

from coatcheck import metrics
from coatcheck.dialects.registry import DIALECTS
from coatcheck.errors import CoatcheckError
from coatcheck.messages.transit import MaskedRequest
from coatcheck.providers.failures import ProviderFailure, garbled, rejection
from coatcheck.settings import Credentials, ProviderSettings

MAX_REPLY_BYTES = 36 * 2**20
_CONNECT_SECONDS = 10
_OUTCOMES = ("2xx", "3xx", "4xx", "429", "5xx", "broken", "timeout", "unreachable")
_DEPLOYMENT = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


class Endpoint:
    def __init__(self, name: str, settings: ProviderSettings, session: aiohttp.ClientSession) -> None:
        self._name = name
        self._settings = settings
        self._session = session
        self._base = URL(str(settings.url))
        self._urls = {api: self._url(dialect.path) for api, dialect in DIALECTS.items()}
        self._key = _key_of(settings, f"setting providers.{name}")
        self._tenant_keys = {
            tenant: _key_of(own, f"setting providers.{name}.tenants.{tenant}")
            for tenant, own in settings.tenants.items()
        }
        self._in_flight = metrics.PROVIDER_IN_FLIGHT.labels(name)
        self._seconds = metrics.PROVIDER_SECONDS.labels(name)
        metrics.series(metrics.PROVIDER_CALLS, name, each=_OUTCOMES)
        self._call_timeout = aiohttp.ClientTimeout(total=settings.timeout, sock_connect=_CONNECT_SECONDS)
        self._stream_timeout = aiohttp.ClientTimeout(sock_read=settings.timeout, sock_connect=_CONNECT_SECONDS)

    @asynccontextmanager
    async def post(self, request: MaskedRequest, body: dict[str, Any]) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yields a 2xx response. Any failure, even while the caller reads it, is raised as a `ProviderFailure`."""
        url, outcome, started = self._url_of(request), "unreachable", time.monotonic()
        key = self._tenant_keys.get(request.tenant) or self._key
        self._in_flight.inc()
        try:
            async with self._session.post(
                url,
                data=orjson.dumps(body),
                headers=self._headers(request, key),
                timeout=self._stream_timeout if body.get("stream") else self._call_timeout,
                proxy=str(self._settings.proxy) if self._settings.proxy else None,
                allow_redirects=False,
            ) as response:
                outcome = "429" if response.status == 429 else f"{min(response.status // 100, 5)}xx"
                if response.status >= 300:
                    raise rejection(response.status, response.headers, await read_all(response))
                outcome = "broken"
                yield response
                outcome = "2xx"
        except ProviderFailure as failure:
            raise failure.without(key) from None
        except TimeoutError:
            outcome = "timeout"
            message = "the provider did not answer in time"
            raise ProviderFailure("provider_timeout", message, status=504, retryable=True) from None
        except aiohttp.ClientError as error:
            message = f"the connection to the provider failed: {type(error).__name__}"
            raise ProviderFailure("provider_unreachable", message, status=502, retryable=True) from None
        finally:
            self._in_flight.dec()
            self._seconds.observe(time.monotonic() - started)
            metrics.PROVIDER_CALLS.labels(self._name, outcome).inc()

    def _url(self, path: str) -> URL:
        if version := self._settings.azure_api_version:
            root = self._base.path.rstrip("/").removesuffix("/openai")
            return self._base.with_path(f"{root}/openai/{path}").with_query({"api-version": version})
        base = self._base / "v1" if self._base.path == "/" else self._base
        return (base / path).with_query(self._base.query)

    def _url_of(self, request: MaskedRequest) -> URL:
        if not self._settings.azure_api_version or not DIALECTS[request.api].has_azure_deployments:
            return self._urls[request.api]
        if not isinstance(model := request.body.get("model"), str) or not _DEPLOYMENT.fullmatch(model):
            raise ProviderFailure("invalid_request", "field body.model: should be the name of an Azure deployment")
        return self._url(f"deployments/{model}/{DIALECTS[request.api].path}")

    def _headers(self, request: MaskedRequest, key: str | None) -> dict[str, str]:
        headers = {"Content-Type": "application/json"}
        if key:
            name = self._settings.key_header or ("api-key" if self._settings.azure_api_version else "Authorization")
            headers[name] = f"Bearer {key}" if name.lower() == "authorization" else key
        offered = {"anthropic-version": self._settings.anthropic_version} | request.headers
        return headers | {name: offered[name] for name in DIALECTS[request.api].headers if name in offered}


def _key_of(credentials: Credentials, setting: str) -> str | None:
    # An empty file must not send a tenant's calls out under the shared key.
    key = credentials.read_key(setting)
    if key is not None and not (key and key.isascii() and key.isprintable()):
        raise CoatcheckError(f"{setting}: the key should be one line of ASCII")
    return key


async def read_all(response: aiohttp.ClientResponse) -> bytes:
    content = bytearray()
    while piece := await response.content.readany():
        content += piece
        if len(content) > MAX_REPLY_BYTES:
            message = f"the provider's reply is larger than {MAX_REPLY_BYTES:,} bytes"
            raise ProviderFailure("reply_too_large", message, status=502)
    return bytes(content)


def parse_reply(content: bytes) -> dict[str, Any]:
    try:
        body = orjson.loads(content)
    except orjson.JSONDecodeError:
        body = None
    if not isinstance(body, dict):
        raise garbled("is not a JSON object")
    return body
