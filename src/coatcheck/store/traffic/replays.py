"""Which dead letters were replayed, so that running a replay twice does not pay twice."""

import time
from collections.abc import Collection, Sequence

from redis.asyncio import Redis
from redis.asyncio.lock import Lock

_KEY = "coatcheck:replayed"
_KEPT_SECONDS = 90 * 86_400


class Replays:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def lock(self) -> Lock:
        """To be held from `among` to `add`, so that two replays at once do not both send a letter."""
        return self._redis.lock(f"{_KEY}-lock", timeout=120, raise_on_release_error=False)

    async def among(self, marks: Sequence[str]) -> set[str]:
        times = await self._redis.zmscore(_KEY, list(marks))
        return {mark for mark, replayed in zip(marks, times, strict=True) if replayed}

    async def add(self, marks: Collection[str]) -> None:
        if marks:
            await self._redis.zadd(_KEY, dict.fromkeys(marks, time.time()))
            await self._redis.zremrangebyscore(_KEY, 0, time.time() - _KEPT_SECONDS)
