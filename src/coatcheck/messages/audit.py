"""The audit trail. It counts and names things, and never holds a value."""

import uuid
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from coatcheck.shield.log_safe import scrubbed


class AuditEvent(BaseModel):
    """A message on `ai.audit`. One that arrives twice has the same `id`."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    tenant: str
    event: str
    actor: str | None = None
    reason: str | None = None
    details: dict[str, Any] = {}


def audit_event(tenant: str, event: str, actor: str | None = None, reason: str | None = None, **details: Any) -> bytes:
    """A reason may name people, so its values are taken out. The actor stays, as the audit is there to name them."""
    reason = scrubbed(reason) if reason else None
    return (
        AuditEvent(tenant=tenant, event=event, actor=actor, reason=reason, details=details).model_dump_json().encode()
    )
