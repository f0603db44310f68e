"""A tenant's documents, unmasked and encrypted.

A document's slot is a keyed hash of its id. Each put or delete gets a higher revision than the last.
Requests are redelivered, replayed and reordered, so the write that was published last wins, whenever it comes.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.memory.messages import Delete, Put
from coatcheck.messages.erasures import DocumentDeleted, Place
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.names import key, prefix
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.mask_lists import slot_of
from coatcheck.store.tenants.records import Tenant

PAGE = 500
TOMBSTONE_DAYS = 90
"""How long a deletion keeps an earlier write from coming back. Dead letters are kept for less."""

SUPERSEDED = 0
OUT_OF_DATE = -1
NOT_STORED = -2

_OUTCOMES = {"SUPERSEDED": SUPERSEDED, "OUT_OF_DATE": OUT_OF_DATE, "NOT_STORED": NOT_STORED}
_PUT = Script(__file__, "put_document", **_OUTCOMES)
_DELETE = Script(__file__, "delete_document", TOMBSTONE_SECONDS=TOMBSTONE_DAYS * 86_400, **_OUTCOMES)


class Write(NamedTuple):
    tenant: Tenant
    body: Put | Delete
    place: Place
    is_replay: bool = False
    may_store: bool = True
    """False once a put's deadline has passed. It then succeeds only if an earlier delivery has stored it."""


class Stored(NamedTuple):
    slot: str
    revision: int
    body: Put | Refusal


class Documents:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def write(self, writes: Sequence[Write]) -> list[int]:
        """Returns each write's revision, or else why it has none.

        `SUPERSEDED`: a later write came first. `OUT_OF_DATE`: masking has changed. `NOT_STORED`: see `may_store`.
        """
        puts, deletes = [], []
        for tenant, body, place, is_replay, may_store in writes:
            slot, order = document_slot(tenant, body.document), (*map(int, place), int(is_replay))
            if isinstance(body, Put):
                sealed = tenant.seal.seal(body.model_dump_json(exclude_none=True).encode(), slot) if may_store else b""
                puts.append((prefix(tenant.name), tenant.incarnation, tenant.epoch, slot, *order, sealed))
            else:
                deletes.append((prefix(tenant.name), tenant.incarnation, "", slot, *order))
        of_puts = iter(await _PUT.run_each(self._redis, puts))
        of_deletes = iter(await _DELETE.run_each(self._redis, deletes))
        return [next(of_puts if isinstance(write.body, Put) else of_deletes) for write in writes]

    async def delete_again(self, deletions: Sequence[DocumentDeleted]) -> None:
        calls = [(prefix(each.tenant), each.birth, "", each.slot, *map(int, each.place), 1) for each in deletions]
        await _DELETE.run_each(self._redis, calls)

    async def read(self, tenant: Tenant, slots: Sequence[str]) -> list[Stored]:
        """Those of the documents that exist."""
        pipeline = self._redis.pipeline()
        pipeline.hmget(key(tenant.name, "documents"), slots).hmget(key(tenant.name, "revisions"), slots)  # type: ignore[attr-defined]
        documents, revisions = await pipeline.execute()
        return [
            Stored(slot, int(revision.split()[0]), open_document(tenant, slot, sealed))
            for slot, sealed, revision in zip(slots, documents, revisions, strict=True)
            if sealed
        ]

    async def slots(self, tenant: str, part: str = "documents") -> AsyncIterator[list[str]]:
        """The fields of the hash `part`, in the same pages as a rebuild lists them."""
        cursor = None
        while cursor != 0:
            page: Any = await self._redis.hscan(key(tenant, part), cursor or 0, count=PAGE, no_values=True)
            cursor = page[0]
            if page[1]:
                yield [slot.decode() for slot in page[1]]


def document_slot(tenant: Tenant, document: str) -> str:
    return slot_of(tenant, document).hex()


def open_document(tenant: Tenant, slot: str, sealed: bytes) -> Put | Refusal:
    try:
        return Put.model_construct(**orjson.loads(tenant.seal.open(sealed, slot)))
    except CannotOpen:
        return Refusal("document_unreadable", "the stored document is damaged", status=500)
