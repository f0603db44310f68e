"""`Store`, extended with the memory index's documents, vectors and rebuilds."""

from collections.abc import Callable, Sequence
from functools import cached_property

from redis.asyncio import Redis

from coatcheck.memory.messages import Put
from coatcheck.memory.storage.documents import Documents
from coatcheck.memory.storage.rebuilds import Rebuilds
from coatcheck.memory.storage.vectors import Vectors
from coatcheck.messages.erasures import DocumentDeleted
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant


class IndexedStore(Store):
    @cached_property
    def documents(self) -> Documents:
        return Documents(self.redis)

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors(self.redis, self.primary)

    @cached_property
    def rebuilds(self) -> Rebuilds:
        return Rebuilds(self.redis)

    @staticmethod
    async def delete_again(redis: Redis, deletions: Sequence[DocumentDeleted]) -> None:
        await Documents(redis).delete_again(deletions)

    async def find_documents(self, tenant: Tenant, matches: Callable[[str], bool]) -> list[str]:
        pages = (await self.documents.read(tenant, slots) async for slots in self.documents.slots(tenant.name))
        bodies = (stored.body async for page in pages for stored in page)
        return [body.document async for body in bodies if isinstance(body, Put) and matches(body.written)]
