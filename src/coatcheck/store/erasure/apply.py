"""Applying erasures of values and tenants. Each may be applied any number of times, also when Redis is full."""

from collections.abc import Sequence

from redis.asyncio import Redis

from coatcheck.messages import topics
from coatcheck.messages.erasures import Erasure, TenantErased, ValuesErased
from coatcheck.shield.handles import ERASED
from coatcheck.store.redis.names import ALL_TENANTS, PENDING, REBUILDING, key, prefix
from coatcheck.store.redis.scripts import Script

_OUTBOX = {"PENDING": PENDING, "AUDIT": topics.AUDIT, "VECTORS": topics.VECTORS}
_ERASE_VALUES = Script(__file__, "erase_values", **_OUTBOX)
_ERASE_TENANT = Script(__file__, "erase_tenant", ALL_TENANTS=ALL_TENANTS, REBUILDING=REBUILDING, **_OUTBOX)
_REMOVE_LEFTOVER = Script(__file__, "remove_leftover")


async def apply_erasures(redis: Redis, erasures: Sequence[Erasure]) -> None:
    for erasure in erasures:
        if isinstance(erasure, ValuesErased | TenantErased):
            name, event = erasure.tenant, erasure.audit.model_dump_json()
            if isinstance(erasure, ValuesErased):
                await _ERASE_VALUES.run(redis, prefix(name), erasure.model_dump_json(), event, ERASED)
            elif await _ERASE_TENANT.run(redis, prefix(name), name, erasure.birth, erasure.last_change, event):
                await remove_leftovers(redis, name)


async def remove_leftovers(redis: Redis, name: str) -> bool:
    """Removes the keys of a tenant that is erased. False if there were none."""
    calls = [(key(name, "tenant"), left) async for left in redis.scan_iter(key(name, "*"), count=10_000)]
    return any(await _REMOVE_LEFTOVER.run_each(redis, calls))
