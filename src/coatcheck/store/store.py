"""The one object through which everything in Redis is reached."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from typing import Any, Self

from redis.asyncio import Redis

from coatcheck.settings import Settings
from coatcheck.store.documents import Documents
from coatcheck.store.erasure.eraser import Eraser
from coatcheck.store.journal import Journal
from coatcheck.store.pending import Pending
from coatcheck.store.rebuilds import Rebuilds
from coatcheck.store.redis.primary import Primary
from coatcheck.store.rollback.guard import RollbackGuard
from coatcheck.store.tenants.editor import Editor
from coatcheck.store.tenants.key_check import KeyCheck
from coatcheck.store.tenants.mask_lists import MaskLists
from coatcheck.store.tenants.records import Tenants
from coatcheck.store.tenants.shields import Shields
from coatcheck.store.traffic.handles import HandleTable
from coatcheck.store.traffic.memos import Memos
from coatcheck.store.traffic.quotas import Quotas
from coatcheck.store.traffic.replays import Replays
from coatcheck.store.vectors import Vectors


class Store:
    def __init__(
        self, settings: Settings, primary: Primary, redis: Redis, journal: Journal, guard: RollbackGuard
    ) -> None:
        self.keys = keys = settings.master_keys()
        self.primary = primary
        self.redis = redis
        self.journal = journal
        self.guard = guard
        self.key_check = KeyCheck(redis, keys)
        self.tenants = Tenants(redis, keys, guard)
        self.handles = HandleTable(redis)
        self.knowledge = MaskLists(redis)
        self.shields = Shields(self.knowledge, settings.max_cached_entries)
        self.editor = Editor(redis, self.tenants, self.shields)
        self.pending = Pending(redis)
        self.documents = Documents(redis)
        self.vectors = Vectors(redis, primary)
        self.rebuilds = Rebuilds(redis)
        self.memos = Memos(redis, settings.conversation_days)
        self.quotas = Quotas(redis, settings.redis)
        self.eraser = Eraser(redis, self.tenants, self.shields, journal, guard)
        self.replays = Replays(redis)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, *, for_requests: bool = False) -> AsyncIterator[Self]:
        """A store that is `for_requests` sends nothing to a server until it has compared that server with Kafka."""
        async with (
            aclosing(Primary(settings.redis)) as primary,
            Journal.open(settings.kafka) as journal,
            primary.client() as unguarded,
        ):
            guard = RollbackGuard(primary, unguarded, journal)
            async with primary.client(guard.admit if for_requests else None) as redis:
                yield cls(settings, primary, redis, journal, guard)

    def writing(self) -> AbstractAsyncContextManager[None]:
        """For writes that must outlast a planned fail-over."""
        return self.primary.writing(self.redis)

    async def info(self, *sections: str) -> dict[str, Any]:
        return await self.redis.info(*sections)


def may_evict(info: dict[str, Any]) -> str | None:
    """A warning if Redis may drop handles to make room. The volatile policies drop only keys that expire."""
    if str(info.get("maxmemory_policy")).startswith("allkeys"):
        return "Redis may evict handles: set its maxmemory-policy to noeviction"
    return None
