"""Which dead letters were replayed, so that running a replay twice does not pay twice."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

from redis.asyncio import Redis

_KEY = "coatcheck:replayed"
_LOCK = "coatcheck:replaying"
_KEPT_SECONDS = 90 * 86_400


class Replays:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """To be held from `among` to `add`, so that two replays at once do not both send a letter."""
        while not await self._redis.set(_LOCK, 1, nx=True, ex=120):
            await asyncio.sleep(0.05)
        try:
            yield
        finally:
            await self._redis.delete(_LOCK)

    async def among(self, marks: Sequence[str]) -> set[str]:
        times = await self._redis.zmscore(_KEY, list(marks))
        return {mark for mark, replayed in zip(marks, times, strict=True) if replayed}

    async def add(self, marks: Collection[str]) -> None:
        if marks:
            await self._redis.zadd(_KEY, dict.fromkeys(marks, time.time()))
            await self._redis.zremrangebyscore(_KEY, 0, time.time() - _KEPT_SECONDS)
