"""The messages that change a tenant."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from coatcheck.detect.findings import Tier
from coatcheck.messages.envelope import Addressed
from coatcheck.shield.policy.changes import Change


class _Attributed(Addressed):
    """A change whose `id` was applied before changes nothing."""

    actor: str = Field(pattern=r"\S", max_length=200)
    reason: str | None = Field(default=None, max_length=1000)


class Confirmation(BaseModel):
    """The body of the response to a change."""

    changed: dict[str, Any]
    held_back: str | None = Field(default=None, description="Why the tenant is not served, if it is not.")


class TenantChange(_Attributed, Change):
    """A message on `ai.tenant-changes`."""


class TierChange(_Attributed):
    """A message on `ai.tier-changes`."""

    tier: Tier

    @model_validator(mode="after")
    def _off_needs_a_reason(self) -> Self:
        if self.tier.needs_reason and not (self.reason or "").strip():
            raise ValueError("reason: is required for the tier off")
        return self
