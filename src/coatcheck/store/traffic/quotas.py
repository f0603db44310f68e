"""How much of Redis each tenant may fill.

Usage is Redis's own estimate for the tenant's keys, so there is no counter that could drift. A worker measures again
once it has let the tenant add a part of the room that was left, and so more and more often as the quota comes near.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.settings import RedisSettings
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import run, run_each
from coatcheck.store.traffic.memos import MEMO_BYTES

BYTES_PER_ENTRY = 150
"""About what Redis spends on a handle or a memo, besides its value."""
INDEX_BYTES_PER_BYTE = 3
INDEX_BYTES_PER_DOCUMENT = 2500
"""About what the vectors of a document take, at 1,536 dimensions."""

_SMALLEST_DEFAULT = 2**20
_SHARE_BETWEEN_MEASURINGS = 8
_SECONDS_WITH_ROOM, _SECONDS_WITHOUT = 60, 1

# Documents that are not embedded yet count with the vectors that they will get. A rebuild's second set does not count.
_MEASURE = f"""
local prefix = ARGV[1]
local function size(part) return tonumber(redis.pcall('MEMORY', 'USAGE', prefix .. part, 'SAMPLES', 200)) or 0 end
local documents = size('documents')
local total = documents + size('vectors:' .. (redis.call('HGET', prefix .. 'tenant', 'generation') or 0))
for _, part in ipairs({{'handles', 'identifiers', 'people', 'revisions', 'indexed', 'edits'}}) do
  total = total + size(part)
end
local count = redis.call('HLEN', prefix .. 'documents')
local unindexed = count - redis.call('HLEN', prefix .. 'indexed')
if unindexed > 0 then
  total = total + unindexed * ({INDEX_BYTES_PER_DOCUMENT} + {INDEX_BYTES_PER_BYTE} * documents / count)
end
local today = math.floor(redis.call('TIME')[1] / 86400)
local memos = redis.call('HGETALL', prefix .. '{MEMO_BYTES}')
for i = 1, #memos, 2 do
  if tonumber(memos[i]) >= today then
    total = total + memos[i + 1]
  else
    redis.pcall('HDEL', prefix .. '{MEMO_BYTES}', memos[i])
  end
end
return total
"""
_CAN_MEASURE = "return type(redis.pcall('MEMORY', 'USAGE', 'coatcheck:any')) ~= 'table'"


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
            share = float("inf") if is_over else (quota - used) / _SHARE_BETWEEN_MEASURINGS
            until = now + (_SECONDS_WITHOUT if is_over else _SECONDS_WITH_ROOM)
            self._allowances[name] = _Allowance(is_over, share, until)
        return {name for name in names if self._allowances[name].is_over_quota}

    def charge(self, name: str, size: int) -> None:
        """`size` may be too high, which only brings the next measuring forward."""
        self._allowances[name].bytes -= size

    async def measure(self, names: Collection[str]) -> dict[str, Usage]:
        if not names:
            return {}
        default = self._settings.tenant_quota or await self._half_of_the_memory()
        sizes = await run_each(self._redis, _MEASURE, [(key(name, ""),) for name in names])
        return {
            name: Usage(size, self._settings.tenant_quotas.get(name, default))
            for name, size in zip(names, sizes, strict=True)
        }

    async def can_measure(self) -> bool:
        return bool(await run(self._redis, _CAN_MEASURE))

    async def _half_of_the_memory(self) -> int:
        with reaching_redis():
            memory = await self._redis.info("memory")
        # A hosted Redis may tell neither.
        size: int = memory.get("maxmemory") or memory.get("total_system_memory") or 2**62
        return max(size // 2, _SMALLEST_DEFAULT)


def quota_exceeded() -> Refusal:
    message = "the tenant has filled its share of Redis: delete documents, or raise redis.tenant_quota"
    return Refusal("quota_exceeded", message, status=507)
