"""Interprets a failed provider call: whose fault it is, and whether to try again."""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from coatcheck.dialects.dialect import dig
from coatcheck.errors import Refusal
from coatcheck.providers.key_quotes import without_key

MAX_RETRY_AFTER = 120
OUTCOMES = ("answered", "rejected", "expired", "unauthorized", "failed")
_TRANSIENT_STATUSES = frozenset({408, 409, 429})
_BAD_REQUEST = "invalid_request_error"
# Providers report an account without credit under any status, even 429, but a retry cannot help.
_NO_CREDIT_CODE = re.compile(
    r"insufficient_\w*(quota|balance|credits?|funds)|credit_balance_exhausted|billing_\w+|budget_exceeded"
    r"|\w+_(spend|usage)_limit_(exceeded|reached)"
)
# Matches only at the start of a message, or of one nested by a gateway: later words may quote the caller's text.
_NO_CREDIT_MESSAGE = re.compile(
    r'(?:^|"message": ?")(?:your credit balance is too low|you have reached your specified [\w ]{0,20}usage limits'
    r"|insufficient (?:balance|credits|funds)|budget has been exceeded)",
    re.IGNORECASE,
)
_BAD_KEY_CODES = frozenset({"invalid_api_key", "authentication_error"})
_ABOUT_THE_REQUEST = re.compile(
    "model|deployment|resource|region|country|location|moderation|flagged|content|permission_error|request not allowed"
)
_CREDENTIAL = "(?:key|token|credential|account|organi[sz]ation)"
_UNUSABLE = "(?:invalid|incorrect|not valid|expired|revoked|disabled|deactivated|suspended|leaked)"
_LOCKED_OUT = re.compile(f"{_UNUSABLE}.{{0,20}}{_CREDENTIAL}|{_CREDENTIAL}.{{0,20}}{_UNUSABLE}|firewall|ip address")
_QUOTED = re.compile(r"`[^`]*`|(?<!\w)'[^']*'")
_MESSAGE_START = 1000
_CODE = re.compile(r"[A-Za-z_]{1,64}")


class ProviderFailure(Refusal):
    retry_after: float | None = None
    detail: dict[str, Any] | None = None
    """The provider's own error object. Like the message, it may quote the masked request."""
    locked_out = False
    """The key is refused or the account is empty, which only the operator can mend."""

    @property
    def outcome(self) -> str:
        """The label for metrics: `rejected` is the caller's fault, `unauthorized` ours, `failed` the provider's."""
        if self.code == "deadline_exceeded":
            return "expired"
        if self.locked_out:
            return "unauthorized"
        return "failed" if self.status >= 500 or self.status in _TRANSIENT_STATUSES else "rejected"

    def delay(self, attempt: int) -> float:
        if self.retry_after:
            return self.retry_after * random.uniform(1, 1.1)
        return float(min(0.5 * 2 ** min(attempt, 4), 8) * random.uniform(0.5, 1))

    def without(self, key: str | None) -> "ProviderFailure":
        """A copy that does not show the API key. Some gateways quote the headers of a call that they reject."""
        code, message, detail = without_key([self.code, self.message, self.detail], key or "")
        failure = ProviderFailure(code, message, status=self.status, retryable=self.retryable)
        failure.retry_after, failure.detail, failure.locked_out = self.retry_after, detail, self.locked_out
        return failure


def garbled(cause: str, *, retryable: bool = True) -> ProviderFailure:
    return ProviderFailure("provider_garbled", f"the provider's reply {cause}", status=502, retryable=retryable)


def interrupted() -> ProviderFailure:
    return ProviderFailure("stream_interrupted", "the provider's stream broke off", status=502, retryable=True)


def check_reported(reply: dict[str, Any]) -> None:
    """Raises an error that came with status 200. A failed reply of the Responses API has an id, and is passed on."""
    if reply.get("error") and "id" not in reply:
        raise reported(reply["error"])


def rejection(status: int, headers: Mapping[str, str], content: bytes) -> ProviderFailure:
    if 300 <= status < 400:
        return ProviderFailure(
            "provider_redirect", "the provider redirected the call, which is never followed", status=502
        )
    try:
        body = orjson.loads(content)
    except orjson.JSONDecodeError:
        body = None
    failure = reported(dig(body, "error") or body, status)
    if (verdict := headers.get("x-should-retry")) in ("true", "false") and not failure.locked_out:
        failure.retryable = verdict == "true"
    failure.retry_after = _retry_after(headers)
    return failure


def reported(error: Any, status: int | None = None) -> ProviderFailure:
    """The failure that a provider's error object describes. In a stream, it has no status of its own."""
    named = (dig(error, "details", "error_code"), dig(error, "code"), dig(error, "type"))
    codes = [code for code in named if isinstance(code, str) and _CODE.fullmatch(code)]
    status = status or (400 if _BAD_REQUEST in codes else 502)
    message = error if isinstance(error, str) else dig(error, "message") or dig(error, "detail")
    if not isinstance(message, str):
        message = f"the provider answered with status {status}"
    no_credit_codes = [code for code in codes if _NO_CREDIT_CODE.fullmatch(code)]
    no_credit = bool(status == 402 or no_credit_codes or _NO_CREDIT_MESSAGE.search(message[:_MESSAGE_START]))
    if not no_credit and _is_about_the_key(status, codes, message):
        return _key_refused(status)
    failure = ProviderFailure(
        [*no_credit_codes, *codes, "provider_error"][0],
        message,
        status=status,
        retryable=not no_credit and (status in _TRANSIENT_STATUSES or status >= 500),
    )
    failure.detail = error if isinstance(error, dict) else None
    failure.locked_out = no_credit
    return failure


def _is_about_the_key(status: int, codes: list[str], message: str) -> bool:
    """A 403 that does not say what it forbids counts too: a bare "Forbidden" is how many gateways refuse a key."""
    if status == 401 or not _BAD_KEY_CODES.isdisjoint(codes):
        return True
    said = " ".join((*codes, _QUOTED.sub("", message[:_MESSAGE_START]))).lower()
    return status == 403 and bool(_LOCKED_OUT.search(said) or not _ABOUT_THE_REQUEST.search(said))


def _key_refused(status: int) -> ProviderFailure:
    """Drops the provider's message, which may describe the operator's key or account to the caller."""
    message = "the provider does not accept coatcheck's key for this call"
    failure = ProviderFailure("provider_auth", message, status=403 if status == 403 else 401)
    failure.locked_out = True
    return failure


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
