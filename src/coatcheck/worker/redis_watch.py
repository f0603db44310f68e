"""Watching Redis in the background: whether it answers, where its primary is, and whether it has lost data."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from itertools import count

from coatcheck import metrics
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.producing.outbox import Outbox
from coatcheck.store.redis.errors import StoreError
from coatcheck.store.store import Store, may_evict

log = logging.getLogger(__name__)

_PAUSE = 1
_ROUNDS_PER_TOPIC_CHECK = 60
_MAY_WITNESS = frozenset({"mask", "control"})


class RedisWatch:
    def __init__(self, store: Store, stages: Collection[str]) -> None:
        self._store = store
        self._stages = stages
        self.fault: str | None = "waiting for Redis"

    async def start(self) -> None:
        """Without Redis, a worker cannot tell whether its master key is the right one. So it waits."""
        while True:
            await self._probe()
            if not self.fault:
                with suppress(StoreError):
                    return await self._store.key_check.check()
            await asyncio.sleep(_PAUSE / 4)

    async def stop(self) -> None:
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_PAUSE):
                await self._store.key_check.withdraw()

    async def keep_probing(self, _: Outbox) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            await self._probe()
            with suppress(StoreError):
                await self._store.key_check.announce()

    async def keep_comparing(self, _: Outbox) -> None:
        """Compares Redis with what Kafka has witnessed, each second, to notice data that a running server loses."""
        for round_number in count():
            with suppress(StoreError):
                async with self._store.writing():
                    found = await self._store.guard.compare()
                metrics.HELD_BACK.set(len(found.held) + len(found.missing))
                if _MAY_WITNESS.intersection(self._stages):
                    await self._store.journal.witness(found.unwitnessed)
                if round_number % _ROUNDS_PER_TOPIC_CHECK == 0:
                    await self._store.guard.topics_made_anew()  # noted for `coatcheck status`
            await asyncio.sleep(_PAUSE)

    async def _probe(self) -> None:
        try:
            await self._store.primary.locate()
            memory = await self._store.info("memory")
        except StoreError as error:
            if error.message != self.fault:
                log.error("Redis is unavailable", extra={"cause": error.message})
            self.fault = error.message
        else:
            if danger := may_evict(memory):
                raise CoatcheckError(danger)
            self.fault = None
            metrics.REDIS_BYTES.labels("used").set(memory.get("used_memory", 0))
            metrics.REDIS_BYTES.labels("limit").set(memory.get("maxmemory", 0))
        for stage in self._stages:
            metrics.REDIS_UP.labels(stage).set(self.fault is None)
