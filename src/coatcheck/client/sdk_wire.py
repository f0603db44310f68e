"""Translates an SDK's HTTP call into a coatcheck request, and the response back into the HTTP that the SDK expects."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple

import httpx2
import orjson

from coatcheck.client.stream import Stream, StreamFailed
from coatcheck.dialects.registry import DIALECTS
from coatcheck.errors import Refusal
from coatcheck.messages.envelope import Anonymization, Failure, Response, parse_object

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


class SdkCall(NamedTuple):
    api: str
    body: dict[str, Any]
    headers: dict[str, str]

    @classmethod
    def of(cls, request: httpx2.Request) -> "SdkCall":
        """The end of the URL's path picks the API. The host is ignored, and the SDK's API key is not passed on."""
        path = request.url.path.rstrip("/")
        api = next((api for api, each in DIALECTS.items() if path.endswith(each.sdk_prefix + each.path)), None)
        if request.method != "POST" or api is None or not isinstance(request.stream, httpx2.ByteStream):
            message = "coatcheck masks only the creation of chat completions, responses, embeddings and messages"
            raise Refusal("endpoint_not_masked", message, status=404)
        body = parse_object(request.read())
        if deployment := _DEPLOYMENT.search(path):
            body["model"] = deployment[1]
        passed_on = ("traceparent", *DIALECTS[api].headers)
        return cls(api, body, {name: request.headers[name] for name in passed_on if name in request.headers})


def reply(response: Response) -> httpx2.Response:
    if response.error:
        return failed(response.status, response.error, headers(response.id, "application/json"))
    # The SDKs keep fields that they do not know, so these become attributes of the result.
    extras = {"anonymization": _as_dict(response.anonymization), "unresolved": response.unresolved}
    content = orjson.dumps((response.body or {}) | extras)
    return httpx2.Response(response.status, headers=headers(response.id, "application/json"), content=content)


def failed(status: int, error: Failure, more_headers: dict[str, str] | None = None) -> httpx2.Response:
    # The provider stage has already retried. The SDK should retry only if Redis was down, before any provider call.
    retry = {"x-should-retry": str(error.code == "store_unavailable").lower()}
    return httpx2.Response(status, headers=retry | (more_headers or {}), json=_error_body(status, error))


def _error_body(status: int, error: Failure) -> dict[str, Any]:
    """An error in a form that both the OpenAI and the Anthropic SDK understand, as a response or a stream event."""
    kind = _ANTHROPIC_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    from_provider = {name: value for name, value in (error.detail or {}).items() if value is not None}
    fields = {"type": kind, "code": error.code, "param": None, **from_provider, "message": error.message}
    return {"type": "error", "error": fields}


def headers(id: str, content_type: str) -> dict[str, str]:
    return {"content-type": content_type, "x-request-id": id, "request-id": id}


async def server_sent(api: str, stream: Stream) -> AsyncGenerator[bytes, None]:
    """The stream as server-sent events. A failure is raised before the first event, and is an error event after it."""
    dialect = DIALECTS[api]
    started, has_choices, reported = False, False, 0
    try:
        async with aclosing(stream.__aiter__()) as events:
            async for event in events:
                # The SDK builds its final result from this object. In a chat, it is the first chunk that has choices.
                result = event.get(dialect.stream_result) if dialect.stream_result else None if has_choices else event
                if isinstance(result, dict):
                    result["anonymization"] = _as_dict(stream.anonymization)
                if len(stream.unresolved) > reported:
                    event["unresolved"], reported = stream.unresolved[reported:], len(stream.unresolved)
                started, has_choices = True, has_choices or bool(event.get("choices"))
                yield _as_sse(event)
    except StreamFailed as error:
        if not started or not error.response.error:
            raise
        yield _as_sse(_error_body(error.response.status, error.response.error))
    else:
        yield dialect.stream_end


def _as_dict(anonymization: Anonymization | None) -> dict[str, Any] | None:
    return anonymization.model_dump(exclude_none=True) if anonymization else None


def _as_sse(event: dict[str, Any]) -> bytes:
    name = event.get("type")
    head = f"event: {name}\n" if isinstance(name, str) and name.isprintable() else ""
    return b"%sdata: %s\n\n" % (head.encode(), orjson.dumps(event))
