"""The state of each tenant's rebuild.

A change only moves the tenant's generation or epoch. A rebuild is then due until a run has caught up with them, so a
crash at any point leaves work that is seen to be undone. A run lists the documents; each waits until it is indexed.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from pydantic import BaseModel, computed_field
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from coatcheck.batching import batched
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.memory import vector_event
from coatcheck.store.documents import PAGE
from coatcheck.store.pending import PENDING, audit, publish
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run_each
from coatcheck.store.tenants.records import ALL_TENANTS, Tenant

REBUILDING = "coatcheck:rebuilding"
LISTED = -1
_LEASE_MS = 4000

IS_REBUILDING = f"""
local function is_rebuilding(prefix)
  local run = redis.call('HMGET', prefix .. 'rebuild', 'epoch', 'cursor')
  local behind = (run[1] or '0') ~= redis.call('HGET', prefix .. 'tenant', 'epoch')
  return (behind or (run[2] or '{LISTED}') ~= '{LISTED}' or redis.call('EXISTS', prefix .. 'waiting') == 1) and 1 or 0
end
"""
_MAKE_DUE = f"""
local prefix = ARGV[1]
if redis.call('EXISTS', prefix .. 'documents') == 1 or redis.call('SISMEMBER', '{REBUILDING}', ARGV[2]) == 1 then
  redis.call('SADD', '{REBUILDING}', ARGV[2])
else
  redis.call('HSET', prefix .. 'rebuild', 'generation', ARGV[3], 'epoch', ARGV[4])
  redis.call('XADD', '{PENDING}', '*', 'topic', '{topics.VECTORS}', 'tenant', ARGV[2], 'value', ARGV[5])
end
"""
_LEASE = f"""
local holder = redis.call('GET', ARGV[1])
if holder and holder ~= ARGV[2] then return 0 end
redis.call('SET', ARGV[1], ARGV[2], 'PX', {_LEASE_MS})
return 1
"""
_LIST = f"""
local prefix, epoch, due = ARGV[1], tonumber(ARGV[3]), {{}}
local page = redis.call('HSCAN', prefix .. 'documents', ARGV[2], 'COUNT', {PAGE}, 'NOVALUES')
for _, slot in ipairs(page[2]) do
  local indexed = redis.call('HGET', prefix .. 'indexed', slot)
  indexed = indexed and cjson.decode(indexed)
  local revision = tonumber(string.match(redis.call('HGET', prefix .. 'revisions', slot), '^%d+'))
  if not indexed or indexed.epoch < epoch or indexed.revision ~= revision then due[#due + 1] = slot end
end
if #due > 0 then redis.call('SADD', prefix .. 'waiting', unpack(due)) end
return {{page[1], #page[2], due}}
"""
_LIST_AGAIN_ON_A_NEW_SERVER = f"""
if redis.call('GET', 'coatcheck:listed-on') == ARGV[1] then return end
redis.call('SET', 'coatcheck:listed-on', ARGV[1])
for _, name in ipairs(redis.call('SMEMBERS', '{ALL_TENANTS}')) do
  local prefix = 'coatcheck:' .. name .. ':'
  if redis.call('EXISTS', prefix .. 'documents') == 1 then
    redis.call('HSET', prefix .. 'rebuild', 'cursor', 0, 'listed', 0)
    redis.call('SADD', '{REBUILDING}', name)
  end
end
"""
_SIGNAL = f"""{EVEN_WHEN_FULL}
redis.call('RPUSH', ARGV[1], ARGV[2])
redis.call('EXPIRE', ARGV[1], 60)
"""
_RETIRE = f"""{IS_REBUILDING}
if is_rebuilding(ARGV[1]) == 0 then redis.call('SREM', '{REBUILDING}', ARGV[2]) end
"""


class Run(BaseModel):
    generation: int = 0
    epoch: int = 0
    cursor: int = LISTED
    listed: int = 0
    started: float | None = None
    finished: float | None = None
    oldest_generation: int = 0
    """Sets from this one on are kept until the run settles, as unchanged documents take their vectors from them."""


class Status(BaseModel):
    tenant: str
    generation: int
    epoch: int
    documents: int
    waiting: int
    failed: int
    run: Run

    @property
    def has_settled(self) -> bool:
        """The run has tried every document."""
        return self.run.cursor == LISTED and self.waiting <= self.failed

    @property
    def needs_new_run(self) -> bool:
        """A new generation cuts a run short. A mere refresh waits, or a busy directory would let none ever end."""
        return self.run.generation != self.generation or (self.run.epoch != self.epoch and self.has_settled)

    @property
    def only_failures_remain(self) -> bool:
        return self.failed > 0 and self.has_settled and not self.needs_new_run

    @computed_field  # type: ignore[prop-decorator]
    @property
    def remaining(self) -> int:
        if self.needs_new_run:
            return self.documents
        unlisted = 0 if self.run.cursor == LISTED else max(self.documents - self.run.listed, 0)
        return min(self.waiting + unlisted, self.documents)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rebuilding(self) -> bool:
        return self.run.epoch != self.epoch or self.run.cursor != LISTED or self.waiting > 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def seconds_left(self) -> float | None:
        done = self.documents - self.remaining
        if not (self.rebuilding and self.run.started and done) or self.run.finished or self.has_settled:
            return None
        return (time.time() - self.run.started) * (self.remaining - self.failed) / done


def make_due(transaction: Pipeline, tenant: Tenant, *, new_generation: bool) -> None:
    """Part of the transaction that changes how `tenant` masks. With a new generation, old vectors leave search."""
    generation, epoch = tenant.generation + new_generation, tenant.epoch + 1
    transaction.hset(key(tenant.name, "tenant"), mapping={"generation": generation, "epoch": epoch})
    if new_generation:
        publish(transaction, topics.VECTORS, tenant.name, vector_event("generation", tenant.name, generation))
    complete = vector_event("complete", tenant.name, generation)
    transaction.eval(_MAKE_DUE, 0, key(tenant.name, ""), tenant.name, generation, epoch, complete)


class Rebuilds:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def due(self) -> list[str]:
        with reaching_redis():
            names: Any = await self._redis.smembers(REBUILDING)
        return sorted(name.decode() for name in names)

    async def list_again_on(self, server: str) -> None:
        """A restore or a fail-over may keep a document and lose its vectors. So each new server has them all listed."""
        await run_each(self._redis, _LIST_AGAIN_ON_A_NEW_SERVER, [(server,)])

    async def status(self, name: str) -> Status | None:
        """None if there is no such tenant."""
        reads: Any = self._redis.pipeline()
        reads.hmget(key(name, "tenant"), ["generation", "epoch"]).hgetall(key(name, "rebuild"))
        reads.hlen(key(name, "documents")).scard(key(name, "waiting")).hlen(key(name, "failed"))
        with reaching_redis():
            (generation, epoch), run, documents, waiting, failed = await reads.execute()
        if generation is None:
            return None
        counts = {
            "generation": generation,
            "epoch": epoch,
            "documents": documents,
            "waiting": waiting,
            "failed": failed,
        }
        return Status(tenant=name, run=_run_of(run), **counts)

    async def failures(self, name: str) -> dict[str, int]:
        """How many documents failed, by reason."""
        with reaching_redis():
            return Counter([code.decode() async for _, code in self._redis.hscan_iter(key(name, "failed"), count=2000)])

    async def note_replay(self, name: str, slots: Sequence[str], *, actor: str, reason: str | None) -> None:
        """Audits a replay. Its documents that had failed count as waiting again."""
        with reaching_redis():
            for page in batched(slots, PAGE):
                await self._redis.hdel(key(name, "failed"), *page)
            transaction = self._redis.pipeline()
            audit(transaction, name, audit_event(name, "rebuild_replayed", actor, reason, documents=len(slots)))
            await transaction.execute()

    async def lease(self, name: str, holder: str) -> bool:
        """Only the holder of a tenant's lease may call the methods below."""
        return bool(*await run_each(self._redis, _LEASE, [(key(name, "lease"), holder)]))

    async def start(self, status: Status) -> None:
        run = {"generation": status.generation, "epoch": status.epoch, "cursor": 0, "listed": 0, "started": time.time()}
        async with self._changing(status) as transaction:
            transaction.unlink(key(status.tenant, "waiting"), key(status.tenant, "failed"))
            transaction.hset(key(status.tenant, "rebuild"), mapping=run).hdel(key(status.tenant, "rebuild"), "finished")

    async def list_next(self, status: Status) -> tuple[list[str], Run]:
        """The next documents that the run must index, and where it is once they are handed out."""
        run = status.run
        [(cursor, count, due)] = await run_each(self._redis, _LIST, [(key(status.tenant, ""), run.cursor, run.epoch)])
        after = run.model_copy(update={"cursor": int(cursor) or LISTED, "listed": run.listed + count})
        return [slot.decode() for slot in due], after

    async def move(self, status: Status, run: Run) -> None:
        async with self._changing(status) as transaction:
            transaction.hset(key(status.tenant, "rebuild"), mapping={"cursor": run.cursor, "listed": run.listed})

    async def drop_old_vectors(self, status: Status) -> None:
        name, run = status.tenant, status.run
        async with self._changing(status) as transaction:
            for generation in range(run.oldest_generation, run.generation):
                transaction.unlink(key(name, f"vectors:{generation}"))
            transaction.hset(key(name, "rebuild"), "oldest_generation", run.generation)

    async def finish(self, status: Status) -> None:
        name, run = status.tenant, status.run
        async with self._changing(status) as transaction:
            if run.started and not run.finished:
                transaction.hset(key(name, "rebuild"), "finished", time.time())
                publish(transaction, topics.VECTORS, name, vector_event("complete", name, run.generation))
                event = audit_event(name, "index_rebuilt", generation=run.generation, documents=status.documents)
                audit(transaction, name, event)
            transaction.eval(_RETIRE, 0, key(name, ""), name)

    @asynccontextmanager
    async def _changing(self, status: Status) -> AsyncIterator[Any]:
        """A transaction that is void if the run has moved on: a worker may outlive its lease, waiting for Kafka."""
        with reaching_redis(), suppress(WatchError):
            async with self._redis.pipeline() as transaction:
                await transaction.watch(key(status.tenant, "rebuild"))
                run = _run_of(await transaction.hgetall(key(status.tenant, "rebuild")))
                transaction.multi()  # type: ignore[no-untyped-call]
                yield transaction
                if run == status.run:
                    await transaction.execute()

    async def drop(self, name: str) -> None:
        """For a tenant that is gone."""
        with reaching_redis():
            await self._redis.unlink(key(name, "rebuild"), key(name, "waiting"))
            await self._redis.srem(REBUILDING, name)

    async def signal(self, id: str, rejection: str = "") -> None:
        """Tells the worker that made a call that it is back, and the code if the provider rejected its texts."""
        await run_each(self._redis, _SIGNAL, [(_signal(id), rejection)])

    async def await_signal(self, id: str, seconds: float) -> str | None:
        with reaching_redis():
            popped: Any = await self._redis.blpop([_signal(id)], seconds)
        return popped[1].decode() if popped else None


def _run_of(fields: Any) -> Run:
    return Run(**{field.decode(): value for field, value in fields.items()})


def _signal(id: str) -> str:
    return f"coatcheck-signal:{id}"
