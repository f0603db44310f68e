"""The one object through which everything in Redis is reached."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from typing import Any, Self

from redis.asyncio import Redis

from coatcheck.messages.erasures import DocumentDeleted
from coatcheck.settings import Settings
from coatcheck.store.erasure.eraser import Eraser
from coatcheck.store.pending import Pending
from coatcheck.store.redis.primary import Primary
from coatcheck.store.rollback.guard import RollbackGuard
from coatcheck.store.rollback.journal import Journal
from coatcheck.store.tenants.editor import Editor
from coatcheck.store.tenants.key_check import KeyCheck
from coatcheck.store.tenants.mask_lists import MaskLists
from coatcheck.store.tenants.records import Tenant, Tenants
from coatcheck.store.tenants.shields import Shields
from coatcheck.store.traffic.handles import HandleTable
from coatcheck.store.traffic.memos import Memos
from coatcheck.store.traffic.quotas import Quotas
from coatcheck.store.traffic.replays import Replays


class Store(ABC):
    """Tenants and their traffic. `memory.store.IndexedStore` adds the memory index, and is the one to open."""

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
        self.mask_lists = MaskLists(redis)
        self.shields = Shields(self.mask_lists, settings.max_cached_entries)
        self.editor = Editor(redis, self.tenants, self.shields)
        self.pending = Pending(redis)
        self.memos = Memos(redis, settings.conversation_days)
        self.quotas = Quotas(redis, settings.redis)
        self.eraser = Eraser(redis, self.tenants, self.shields, journal, guard, self.find_documents)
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
            guard = RollbackGuard(primary, unguarded, journal, cls.delete_again)
            async with primary.client(guard.admit if for_requests else None) as redis:
                yield cls(settings, primary, redis, journal, guard)

    @staticmethod
    @abstractmethod
    async def delete_again(redis: Redis, deletions: Sequence[DocumentDeleted]) -> None:
        """Repeats deletions that an older copy of Redis may lack. A document that was put again later stays."""

    @abstractmethod
    async def find_documents(self, tenant: Tenant, matches: Callable[[str], bool]) -> list[str]:
        """The ids of the documents whose text matches."""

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
