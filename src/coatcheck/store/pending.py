"""Messages that wait in Redis to be sent to Kafka. Each is written in one transaction with the change it reports."""

from collections.abc import Collection
from typing import Any, NamedTuple

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.messages import topics
from coatcheck.messages.audit import AuditEvent
from coatcheck.store.redis.names import PENDING, key

_RECENT_EVENTS = 200


class PendingMessage(NamedTuple):
    position: bytes
    topic: str
    tenant: bytes
    value: bytes


def publish(transaction: Pipeline, topic: str, tenant: str, value: bytes) -> None:
    transaction.xadd(PENDING, {"topic": topic, "tenant": tenant, "value": value})


def audit(transaction: Pipeline, tenant: str, event: bytes) -> None:
    publish(transaction, topics.AUDIT, tenant, event)
    transaction.lpush(key(tenant, "history"), event)
    transaction.ltrim(key(tenant, "history"), 0, _RECENT_EVENTS - 1)


class Pending:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def read(self, count: int | None = None) -> list[PendingMessage]:
        entries: Any = await self._redis.xrange(PENDING, count=count)
        return [PendingMessage(at, each[b"topic"].decode(), each[b"tenant"], each[b"value"]) for at, each in entries]

    async def forget(self, positions: Collection[bytes]) -> None:
        if positions:
            await self._redis.xdel(PENDING, *positions)

    async def recent_changes(self, tenant: str) -> list[AuditEvent]:
        """Newest first. `ai.audit` has all of them, but among the events of every request."""
        events = await self._redis.lrange(key(tenant, "history"), 0, -1)
        return [AuditEvent.model_validate_json(event) for event in events]
