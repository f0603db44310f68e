"""The messages that services write and read."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from coatcheck.errors import Refusal, explain
from coatcheck.messages import topics
from coatcheck.shield.policy.policy import TENANT_NAME, TenantName

MAX_REQUEST_BYTES = 4 * 2**20
MAX_ID_LENGTH = 200
CORRELATION_HEADER = "coatcheck-correlation"
"""32 random hex digits that a response echoes, so that two services which use one id each get their own."""
REDONE = "redo-"
"""Starts the name of a stream's attempt that replaces a dead worker's. Other attempts may run beside a live one."""
REPLY_TOPIC = re.compile(r"^ai\.responses(\.[A-Za-z0-9._-]{1,200})?$")
_DATED_SWITCHES = re.compile(r"(?:[a-z0-9-]{0,60}20\d\d-?\d\d-?\d\d(?:, ?|$)){1,40}")
_TENANT_DECIDES = frozenset({"anonymize", "tier"})

Headers = Sequence[tuple[str, bytes]]
Api = Literal["openai.chat", "openai.responses", "openai.embeddings", "anthropic.messages"]
ServiceApi = Literal["memory.put", "memory.delete", "memory.search", "handles.resolve"]
_Addressed = TypeVar("_Addressed", bound="Addressed")
_Body = TypeVar("_Body", bound=BaseModel)


class Addressed(BaseModel):
    """A message that is answered. Its Kafka key is the tenant, or absent."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    id: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    tenant: TenantName
    reply_to: Annotated[str, StringConstraints(pattern=REPLY_TOPIC.pattern)] = topics.RESPONSES


class Request(Addressed):
    """A message on `ai.requests`."""

    api: Literal[Api, ServiceApi]
    body: dict[str, Any] = Field(description="The provider's own JSON.")
    provider: str = Field(default="default", description="A name from the operator's settings.")
    keep_handles: bool = Field(default=False, description="Leave the reply masked.")
    deadline: AwareDatetime | None = Field(default=None, description="After this, the provider is not called.")


class Failure(BaseModel):
    code: str
    message: str
    retryable: bool = False
    detail: dict[str, Any] | None = Field(default=None, description="The provider's own error object.")


class Replacement(BaseModel):
    original: str | None = None
    placeholder: str
    category: str


class Anonymization(BaseModel):
    enabled: bool
    replacements: list[Replacement]


class Response(BaseModel):
    """A message on `ai.responses`, or on the request's `reply_to`. It may arrive more than once."""

    id: str
    tenant: str | None
    status: int
    body: dict[str, Any] | None
    error: Failure | None
    anonymization: Anonymization | None
    unresolved: list[str] = Field(default=[], description="Handles in the reply that could not be restored.")
    attempt: str | None = Field(default=None, description="Set when this ends a stream.")
    sequence: int | None = Field(default=None, description="How many events that stream had.")


class StreamEvent(BaseModel):
    """One of a stream's events, on the same topic as the `Response` that will end it."""

    id: str
    tenant: str
    attempt: str = Field(description="A request that is served twice has two. Follow one, and never mix them.")
    sequence: int = Field(description="Counts from 0 within the attempt.")
    event: dict[str, Any] = Field(description="The provider's own JSON.")
    anonymization: Anonymization | None = Field(default=None, description="On event 0.")
    unresolved: list[str] = []


class Caller(NamedTuple):
    """Who is waiting for an answer, as far as that can be read."""

    id: str | None = None
    tenant: str | None = None
    reply_to: str = topics.RESPONSES


def parse_request(key: bytes | None, value: bytes | None, max_bytes: int = MAX_REQUEST_BYTES) -> Request:
    if value and len(value) > max_bytes:
        raise Refusal("too_large", f"the request is larger than {max_bytes:,} bytes", status=413)
    envelope = parse_object(value)
    body = envelope.get("body")
    if not _TENANT_DECIDES.isdisjoint(envelope) or (isinstance(body, dict) and not _TENANT_DECIDES.isdisjoint(body)):
        raise Refusal("tenant_decides", "a request cannot choose its masking: the tenant's administrator decides")
    return _validated(Request, key, envelope)


def parse_message(kind: type[_Addressed], key: bytes | None, value: bytes | None) -> _Addressed:
    return _validated(kind, key, parse_object(value))


def parse_body(kind: type[_Body], request: Request) -> _Body:
    try:
        return kind.model_validate(request.body)
    except ValidationError as error:
        raise _invalid(error, "body.") from None


def _validated(kind: type[_Addressed], key: bytes | None, envelope: dict[str, Any]) -> _Addressed:
    if None in envelope.values():  # many languages write a field that is not set as null
        envelope = {name: item for name, item in envelope.items() if item is not None or name not in kind.model_fields}
    try:
        message = kind.model_validate(envelope)
    except ValidationError as error:
        raise _invalid(error) from None
    if key and key != message.tenant.encode():
        raise Refusal("key_mismatch", "the Kafka key is not the envelope's tenant")
    return message


def _invalid(error: ValidationError, place: str = "") -> Refusal:
    code = "unknown_field" if error.errors()[0]["type"] == "extra_forbidden" else "invalid_request"
    return Refusal(code, f"field {place if error.errors()[0]['loc'] else place.replace('.', ': ')}{explain(error)}")


def parse_object(value: bytes | None) -> dict[str, Any]:
    try:
        parsed = orjson.loads(value or b"")
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refusal("too_deep", "the message is nested too deeply") from None
        raise Refusal("malformed_json", f"not valid JSON in UTF-8, at character {error.pos}", status=400) from None
    if not isinstance(parsed, dict):
        raise Refusal("malformed_json", "not a JSON object", status=400)
    return parsed


def api_headers(headers: Iterable[tuple[str, bytes | None]], names: Collection[str]) -> dict[str, str]:
    """The provider's version and feature headers. They are not scanned, so each must be or end in a date."""
    chosen = {name: (value or b"").decode("latin-1") for name, value in headers if name in names}
    for name, value in chosen.items():
        if not _DATED_SWITCHES.fullmatch(value):
            raise Refusal("invalid_request", f"header {name}: should be dates, or names that end in one")
    return chosen


def caller_of(value: bytes | None) -> Caller:
    """Reads what it can of a refused request, even one whose JSON breaks off."""
    try:
        envelope = parse_object(value)
    except Refusal:
        envelope = _outer_strings(value or b"")

    def field(name: str, pattern: re.Pattern[str]) -> str | None:
        found = envelope.get(name)
        return found if isinstance(found, str) and pattern.fullmatch(found) else None

    id = envelope.get("id")
    readable = type(id) in (str, int) and 0 < len(str(id)) <= 10 * MAX_ID_LENGTH
    reply_to = field("reply_to", REPLY_TOPIC) or topics.RESPONSES
    return Caller(str(id) if readable else None, field("tenant", TENANT_NAME), reply_to)


_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(rb'(?:"(id|tenant|reply_to)"\s*:\s*(%s))|%s|([\[{]+)|([\]}]+)|".*' % (_STRING, _STRING), re.DOTALL)
_MAX_TOKENS = 20_000


def _outer_strings(broken: bytes) -> dict[str, Any]:
    found, depth = {}, 0
    for _, token in zip(range(_MAX_TOKENS), _TOKEN.finditer(broken), strict=False):
        name, string, opened, closed = token.groups(b"")
        depth += len(opened) - len(closed)
        if name and depth == 1:
            with suppress(orjson.JSONDecodeError):
                found[name.decode()] = orjson.loads(string)
    return found


def response(caller: Caller, status: int, **fields: Any) -> bytes:
    """A `Response`, written without the model: this is the hot path, and the values are our own."""
    blank = {"id": caller.id, "tenant": caller.tenant, "status": status, "body": None, "error": None}
    return orjson.dumps({**blank, "anonymization": None, **fields})


def failure(refusal: Refusal) -> dict[str, Any]:
    return {"code": refusal.code, "message": refusal.message, "retryable": refusal.retryable}
