"""A tenant's documents, encrypted and as they were written.

A document's slot is a keyed hash of its id. Each put or delete gets a higher revision than the last.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.messages.erasures import DocumentDeleted, Place
from coatcheck.messages.memory import Delete, Put
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run_each
from coatcheck.store.tenants.mask_lists import slot_of
from coatcheck.store.tenants.records import Tenant

PAGE = 500
TOMBSTONE_DAYS = 90
"""How long a deletion keeps an earlier write from coming back. Dead letters are kept for less."""
_BROKER_CLOCK_SKEW_MS = 1000
_PRODUCER_CLOCK_SKEW_MS = 600_000

# Requests are redelivered, replayed and overtake each other, so the one that was published last wins, whenever it gets
# here. Offsets tell within a partition, and times across partitions. Where the time contradicts the offset by more than
# clocks differ, the topic was made anew in between, and the time is right.
_IF_IT_IS_THE_LATEST = f"""
local prefix, birth, epoch, slot = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local partition, offset, time, has_broker_time, is_repeat = ARGV[5], ARGV[6], ARGV[7], ARGV[8], ARGV[9] == '1'
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'epoch')
if tenant[1] ~= birth or epoch ~= '' and tenant[2] ~= epoch then return -1 end

local last = redis.call('HGET', prefix .. 'revisions', slot)
if last then
  local revision, last_partition, last_offset, last_time, flag = string.match(last, '(%S+) (%S+) (%S+) (%S+) ?(%d?)')
  local further, later = offset - last_offset, time - last_time
  local skew = has_broker_time == '1' and flag == '1' and {_BROKER_CLOCK_SKEW_MS} or {_PRODUCER_CLOCK_SKEW_MS}
  if last_partition ~= partition then
    if later < 0 or later == 0 and tonumber(partition) < tonumber(last_partition) then return 0 end
  elseif further == 0 and later == 0 then
    return tonumber(revision)
  elseif further < 0 and later < skew or is_repeat and later < -skew then
    return 0
  end
end
"""
# Revisions keep up with the clock, so that none is given out twice after Redis went back to an older copy.
_TAKE_NEXT_REVISION = """
local clock = redis.call('TIME')
local revision = math.max(redis.call('INCR', prefix .. 'revision'), clock[1] * 1000 + math.floor(clock[2] / 1000))
redis.call('SET', prefix .. 'revision', revision)
redis.call('HSET', prefix .. 'revisions', slot, table.concat({revision, partition, offset, time, has_broker_time}, ' '))
"""
_PUT = f"""{_IF_IT_IS_THE_LATEST}
if ARGV[10] == '' then return -2 end
{_TAKE_NEXT_REVISION}
redis.call('HSET', prefix .. 'documents', slot, ARGV[10])
return revision
"""
_DELETE = f"""{EVEN_WHEN_FULL}{_IF_IT_IS_THE_LATEST}{_TAKE_NEXT_REVISION}
redis.call('HEXPIRE', prefix .. 'revisions', {TOMBSTONE_DAYS * 86_400}, 'FIELDS', 1, slot)
local indexed = redis.call('HGET', prefix .. 'indexed', slot)
if indexed then
  indexed = cjson.decode(indexed)
  for chunk = 1, #indexed.spans do
    redis.call('VREM', prefix .. 'vectors:' .. indexed.generation, slot .. ':' .. chunk)
  end
end
for _, part in ipairs({{'documents', 'indexed', 'failed'}}) do redis.call('HDEL', prefix .. part, slot) end
redis.call('SREM', prefix .. 'waiting', slot)
return revision
"""

SUPERSEDED = 0
OUT_OF_DATE = -1
NOT_STORED = -2


class Write(NamedTuple):
    tenant: Tenant
    body: Put | Delete
    place: Place
    is_replay: bool = False
    may_store: bool = True
    """False for a put that is to be refused, unless an earlier delivery has stored it already."""


class Stored(NamedTuple):
    slot: str
    revision: int
    body: Put | Refusal


class Documents:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def write(self, writes: Sequence[Write]) -> list[int]:
        """Each one's revision, or else why it has none.

        It is `SUPERSEDED` by a later write, `OUT_OF_DATE` as masking has changed meanwhile, or `NOT_STORED` as asked.
        """
        puts, deletes = [], []
        for tenant, body, place, is_replay, may_store in writes:
            slot, prefix = document_slot(tenant, body.document), key(tenant.name, "")
            order = *map(int, place), int(is_replay)
            if isinstance(body, Put):
                sealed = tenant.seal.seal(body.model_dump_json(exclude_none=True).encode(), slot) if may_store else b""
                puts.append((prefix, tenant.incarnation, tenant.epoch, slot, *order, sealed))
            else:
                deletes.append((prefix, tenant.incarnation, "", slot, *order))
        of_puts = iter(await run_each(self._redis, _PUT, puts))
        of_deletes = iter(await run_each(self._redis, _DELETE, deletes))
        return [next(of_puts if isinstance(write.body, Put) else of_deletes) for write in writes]

    async def read(self, tenant: Tenant, slots: Sequence[str]) -> list[Stored]:
        """Those of the documents that exist."""
        with reaching_redis():
            pipeline = self._redis.pipeline()
            pipeline.hmget(key(tenant.name, "documents"), slots).hmget(key(tenant.name, "revisions"), slots)  # type: ignore[attr-defined]
            documents, revisions = await pipeline.execute()
        return [
            Stored(slot, int(revision.split()[0]), open_document(tenant, slot, sealed))
            for slot, sealed, revision in zip(slots, documents, revisions, strict=True)
            if sealed
        ]

    async def slots(self, tenant: str, part: str = "documents") -> AsyncIterator[list[str]]:
        """In the same pages as a rebuild lists them."""
        cursor = None
        while cursor != 0:
            with reaching_redis():
                page: Any = await self._redis.hscan(key(tenant, part), cursor or 0, count=PAGE, no_values=True)
            cursor = page[0]
            if page[1]:
                yield [slot.decode() for slot in page[1]]


async def delete_again(redis: Redis, deletions: Sequence[DocumentDeleted]) -> None:
    calls = [(key(each.tenant, ""), each.birth, "", each.slot, *map(int, each.place), 1) for each in deletions]
    await run_each(redis, _DELETE, calls)


def document_slot(tenant: Tenant, document: str) -> str:
    return slot_of(tenant, document).hex()


def open_document(tenant: Tenant, slot: str, sealed: bytes) -> Put | Refusal:
    try:
        return Put.model_construct(**orjson.loads(tenant.seal.open(sealed, slot)))
    except CannotOpen:
        return Refusal("document_unreadable", "the stored document is damaged", status=500)
