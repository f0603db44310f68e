"""Reading a tenant's audit trail."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from coatcheck.kafka.consuming.reader import history
from coatcheck.messages import topics
from coatcheck.messages.audit import AuditEvent
from coatcheck.settings import KafkaSettings


async def audit_trail(
    kafka: KafkaSettings, tenant: str, since: datetime | None = None, until: datetime | None = None
) -> AsyncIterator[AuditEvent]:
    """In the order of arrival, which is that of time to within a second or so."""
    relayed: set[str] = set()
    async for record in history(kafka, topics.AUDIT, since=since):
        if record.key == tenant.encode():
            with suppress(ValidationError):
                event = AuditEvent.model_validate_json(record.value or b"")
                if event.id not in relayed and (since or event.time) <= event.time <= (until or event.time):
                    if event.event != "requests_masked":  # too many to remember, and never sent twice
                        relayed.add(event.id)
                    yield event
