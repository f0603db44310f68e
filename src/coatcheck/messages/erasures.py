"""The messages on `ai.erasures`. They name what is gone by handles and keyed hashes, and never by value."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, StringConstraints

from coatcheck.messages.audit import AuditEvent
from coatcheck.shield.policy.policy import TenantName

Hex = Annotated[str, StringConstraints(pattern="^([0-9a-f]{2})+$")]


class Place(NamedTuple):
    """Where and when a request was first published. Of two writes to a document, the later place wins."""

    partition: int
    offset: int
    timestamp: int
    has_broker_time: bool = False


class _Erasure(BaseModel):
    format: Literal[1] = 1
    tenant: TenantName
    birth: str = Field(description="Tells the tenant from a later one of the same name.")


class DocumentDeleted(_Erasure):
    type: Literal["document"] = "document"
    slot: Hex
    place: Place


class ValuesErased(_Erasure):
    type: Literal["values"] = "values"
    handles: list[str]
    people: list[Hex]
    identifiers: list[Hex]
    fingerprints: list[Hex] = Field(description="Keyed hashes by which the erased values stay masked.")
    audit: AuditEvent


class TenantErased(_Erasure):
    type: Literal["tenant"] = "tenant"
    last_change: int = Field(default=0, description="A copy of the tenant that is no newer than this goes too.")
    audit: AuditEvent


Erasure = Annotated[DocumentDeleted | ValuesErased | TenantErased, Field(discriminator="type")]
