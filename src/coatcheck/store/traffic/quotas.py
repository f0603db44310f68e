"""How much of Redis each tenant may fill.

Usage is Redis's own estimate for the tenant's keys, so there is no counter that could drift. A worker measures again
once it has let the tenant fill an eighth of the room that was left, and so more often as the quota comes near.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.settings import RedisSettings
from coatcheck.store.redis.names import prefix
from coatcheck.store.redis.scripts import Script

BYTES_PER_ENTRY = 150
"""About what Redis spends on a handle or a memo, besides its value."""
INDEX_BYTES_PER_BYTE = 3
INDEX_BYTES_PER_DOCUMENT = 2500
"""About what the vectors of a document take, at 1,536 dimensions."""

_SMALLEST_DEFAULT_QUOTA = 2**20
_MEASURE_AFTER_SHARE = 1 / 8
_SECONDS_WITH_ROOM, _SECONDS_WITHOUT = 60, 1

_MEASURE = Script(__file__, "measure_tenant", PER_DOCUMENT=INDEX_BYTES_PER_DOCUMENT, PER_BYTE=INDEX_BYTES_PER_BYTE)
_CAN_MEASURE = Script(__file__, "can_measure")


class Usage(NamedTuple):
    used: int
    quota: int


@dataclass(slots=True)
class _Allowance:
    is_over_quota: bool
    bytes: float
    """What this worker lets the tenant add before it measures again."""
    until: float


class Quotas:
    def __init__(self, redis: Redis, settings: RedisSettings) -> None:
        self._redis = redis
        self._settings = settings
        self._allowances: dict[str, _Allowance] = {}

    async def exceeded(self, names: Collection[str]) -> set[str]:
        """Those of the tenants that may store nothing new."""
        now = time.monotonic()
        due = [name for name in names if not (last := self._allowances.get(name)) or last.bytes < 0 or last.until < now]
        for name, (used, quota) in (await self.measure(due)).items():
            is_over = used >= quota
            share = float("inf") if is_over else (quota - used) * _MEASURE_AFTER_SHARE
            until = now + (_SECONDS_WITHOUT if is_over else _SECONDS_WITH_ROOM)
            self._allowances[name] = _Allowance(is_over, share, until)
        return {name for name in names if self._allowances[name].is_over_quota}

    def charge(self, name: str, size: int) -> None:
        """`size` may be too high, which only brings the next measurement forward."""
        self._allowances[name].bytes -= size

    async def measure(self, names: Collection[str]) -> dict[str, Usage]:
        if not names:
            return {}
        default = self._settings.tenant_quota or await self._half_of_the_memory()
        sizes = await _MEASURE.run_each(self._redis, [(prefix(name),) for name in names])
        return {
            name: Usage(size, self._settings.tenant_quotas.get(name, default))
            for name, size in zip(names, sizes, strict=True)
        }

    async def can_measure(self) -> bool:
        return bool(await _CAN_MEASURE.run(self._redis))

    async def _half_of_the_memory(self) -> int:
        memory = await self._redis.info("memory")
        # A hosted Redis may report neither figure.
        size: int = memory.get("maxmemory") or memory.get("total_system_memory") or 2**62
        return max(size // 2, _SMALLEST_DEFAULT_QUOTA)


def quota_exceeded() -> Refusal:
    message = "the tenant has filled its share of Redis: delete documents, or raise redis.tenant_quota"
    return Refusal("quota_exceeded", message, status=507)
