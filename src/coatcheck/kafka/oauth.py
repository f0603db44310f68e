"""Tokens for signing in to Kafka with OAUTHBEARER."""

import asyncio
import re
import ssl
import time
from urllib.parse import quote_plus

import httpx2
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from pydantic import BaseModel, ValidationError

from coatcheck.errors import CoatcheckError
from coatcheck.settings import OAuthSettings

_TIMEOUT = 10
_RETRY_AFTER = 1


class _Grant(BaseModel):
    access_token: str
    expires_in: float = 0


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asked for each new connection. A broker closes one whose token has expired, and aiokafka makes another."""

    def __init__(self, settings: OAuthSettings) -> None:
        self._settings = settings
        self._token = ""
        self._renew_at = self._expires_at = 0.0
        self._failure: CoatcheckError | None = None

    async def token(self) -> str:
        try:
            return await self.current()
        except CoatcheckError as error:
            # aiokafka logs this kind and tries again. Any other would end its background tasks.
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._settings.extensions

    async def current(self) -> str:
        if token := self._settings.read_token():
            return token
        if (now := time.monotonic()) >= self._renew_at:
            try:
                grant = await self._request()
            except CoatcheckError as error:
                self._failure, self._renew_at = error, time.monotonic() + _RETRY_AFTER
            else:
                self._token, self._failure = grant.access_token, None
                self._renew_at, self._expires_at = now + grant.expires_in / 2, now + grant.expires_in
        if self._failure and time.monotonic() >= self._expires_at:
            raise CoatcheckError(str(self._failure))
        return self._token

    async def _request(self) -> _Grant:
        """The client credentials grant of RFC 6749."""
        settings = self._settings
        account = quote_plus(settings.client_id or ""), quote_plus(settings.read_client_secret() or "")
        form = {"grant_type": "client_credentials"} | ({"scope": settings.scope} if settings.scope else {})
        try:
            trust = await asyncio.to_thread(ssl.create_default_context, cafile=settings.ca_file)
            async with httpx2.AsyncClient(verify=trust, timeout=_TIMEOUT, trust_env=False) as http:
                response = await http.post(str(settings.token_url), data=form, auth=account)
        except (httpx2.HTTPError, OSError) as error:
            raise CoatcheckError(f"cannot reach kafka.oauth.token_url: {type(error).__name__}") from None
        if not response.is_success:
            # Only the standard's error code: a description may repeat the secret.
            code = re.search(r'"error"\s*:\s*"([a-z_]{1,40})"', response.text)
            raise CoatcheckError(
                f"kafka.oauth.token_url answered {response.status_code}{f' {code[1]}' if code else ''}; "
                "check kafka.oauth.client_id, its secret and its scope"
            )
        try:
            return _Grant.model_validate_json(response.content)
        except ValidationError:
            raise CoatcheckError("kafka.oauth.token_url answered without an access token") from None
