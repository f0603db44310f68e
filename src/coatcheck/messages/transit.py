"""The messages between stages. They hold nothing in clear that the provider may not see.

Empty defaults come from factories: pydantic would deep-copy a literal for every message.
"""

import base64
from typing import Any, Literal, Self, TypeVar

import orjson
from pydantic import BaseModel, Field, ValidationError

from coatcheck.detect.findings import Tier
from coatcheck.errors import Refusal, explain
from coatcheck.messages import topics
from coatcheck.messages.envelope import Api, Caller, Failure, parse_object
from coatcheck.shield.keys import CannotOpen, MasterKeys
from coatcheck.shield.offsets import Swap

_Message = TypeVar("_Message", bound=BaseModel)


class Ticket(BaseModel):
    """What the mask stage tells the unmask stage. It travels sealed: the provider worker only hands it on."""

    id: str
    tenant: str
    reply_to: str = topics.RESPONSES
    api: Api
    tier: Tier
    locale: str
    handles: dict[str, str | None]
    """The request's handles, each with its spelling where that is not the one in the table."""
    keep_handles: bool = False
    json_output: bool = False
    documents: list[list[Swap]] = Field(default_factory=list)
    conversation: str | None = None
    """The memo of a conversation that the provider keeps, which this request's handles are added to."""
    follow_up: dict[str, Any] | None = Field(default=None, alias="errand")
    """What is to be done with the reply before, or instead of, answering a caller. Whoever sets it also reads it."""

    @property
    def caller(self) -> Caller:
        nobody_waits = self.follow_up and self.follow_up.get("in_background")
        return Caller(None if nobody_waits else self.id, self.tenant, self.reply_to)

    def seal(self, keys: MasterKeys) -> str:
        fields = vars(self).copy()
        fields["errand"] = fields.pop("follow_up")
        return base64.b64encode(keys.seal(orjson.dumps(fields), "ticket")).decode()

    @classmethod
    def open(cls, sealed: str, keys: MasterKeys) -> Self:
        try:
            return cls.model_validate_json(keys.open(base64.b64decode(sealed), "ticket"))
        except (CannotOpen, ValueError):
            raise Refusal("bad_ticket", "the ticket was not sealed with this master key", status=500) from None


class MaskedRequest(BaseModel):
    """A message on `ai.requests.masked`."""

    format: Literal[1] = 1
    id: str | None
    tenant: str
    api: Api
    provider: str
    deadline: float | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    ticket: str
    stub: str = ""
    """For a stream: the ticket without its handles, for events that hold none."""
    hashes: list[str] = Field(default_factory=list)
    """For a stream: the hashes of the ticket's handles."""
    body: dict[str, Any]


class MaskedReply(BaseModel):
    """A message on `ai.replies.masked`."""

    format: Literal[1] = 1
    id: str | None
    ticket: str
    status: int = 200
    body: dict[str, Any] | None = None
    error: Failure | None = None
    memos: list[str] = Field(default_factory=list)
    attempt: str | None = None
    sequence: int = 0
    """The number of the first of `events`."""
    events: list[dict[str, Any]] = Field(default_factory=list)
    final: bool = True
    refused: str | None = None
    """Where the provider stage met a record that it refused. It has no key, so `unmask` writes the dead letter."""


def encode(message: BaseModel) -> bytes:
    return orjson.dumps(message, default=vars)


def decode(kind: type[_Message], value: bytes | None) -> _Message:
    try:
        return kind.model_validate(parse_object(value))
    except ValidationError as error:
        raise Refusal("malformed_message", f"field {explain(error)}", status=500) from None
