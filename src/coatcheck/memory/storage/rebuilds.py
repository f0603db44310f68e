"""How far the rebuild of each tenant's memory index has come.

A change only raises the tenant's generation or epoch. A rebuild is then due until a run has caught up with them, so no
crash can lose it. A run lists the documents page by page, and each stays in the set `waiting` until it is indexed.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, computed_field
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.batching import batched
from coatcheck.memory.storage.documents import PAGE
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.vectors import vector_event
from coatcheck.store.pending import audit, publish
from coatcheck.store.redis.client import sorted_members, transact
from coatcheck.store.redis.names import ALL_TENANTS, REBUILDING, key, prefix
from coatcheck.store.redis.scripts import Script

LISTED = -1
"""The cursor of a run that has listed every document."""

_TAKE_LEASE = Script(__file__, "take_lease", MILLISECONDS=4000)
_LIST = Script(__file__, "list_due_documents", PAGE=PAGE)
_LIST_AGAIN = Script(__file__, "list_again", ALL_TENANTS=ALL_TENANTS, REBUILDING=REBUILDING)
_END = Script(__file__, "end_rebuild", LISTED=LISTED, REBUILDING=REBUILDING)
_SIGNAL = Script(__file__, "signal")


class Run(BaseModel):
    generation: int = 0
    epoch: int = 0
    cursor: int = LISTED
    listed: int = 0
    started: float | None = None
    finished: float | None = None
    oldest_generation: int = 0
    """Vector sets from this generation on are kept until the run settles: unchanged documents reuse their vectors."""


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
        """A new generation restarts a run at once. A new epoch lets it end first, so that runs do end."""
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


class Rebuilds:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def due(self) -> list[str]:
        return await sorted_members(self._redis, REBUILDING)

    async def list_again_on(self, server: str) -> None:
        """Checks all documents again, once for each new Redis server: a restore or fail-over may lose vectors."""
        await _LIST_AGAIN.run(self._redis, server)

    async def status(self, name: str) -> Status | None:
        """None if there is no such tenant."""
        reads: Any = self._redis.pipeline()
        reads.hmget(key(name, "tenant"), ["generation", "epoch"]).hgetall(key(name, "rebuild"))
        reads.hlen(key(name, "documents")).scard(key(name, "waiting")).hlen(key(name, "failed"))
        (generation, epoch), run, documents, waiting, failed = await reads.execute()
        if generation is None:
            return None
        counts = {"documents": documents, "waiting": waiting, "failed": failed}
        return Status(tenant=name, generation=generation, epoch=epoch, run=_run_of(run), **counts)

    async def failures(self, name: str) -> dict[str, int]:
        """How many documents failed, by reason."""
        return Counter([code.decode() async for _, code in self._redis.hscan_iter(key(name, "failed"), count=2000)])

    async def note_replay(self, name: str, slots: Sequence[str], *, actor: str, reason: str | None) -> None:
        """Audits a replay. Its documents that had failed count as waiting again."""
        for page in batched(slots, PAGE):
            await self._redis.hdel(key(name, "failed"), *page)
        transaction = self._redis.pipeline()
        audit(transaction, name, audit_event(name, "rebuild_replayed", actor, reason, documents=len(slots)))
        await transaction.execute()

    async def lease(self, name: str, worker: str) -> bool:
        """Takes or renews a tenant's lease. Only the worker that has it may call the methods below."""
        return bool(await _TAKE_LEASE.run(self._redis, key(name, "lease"), worker))

    async def start(self, status: Status) -> None:
        name = status.tenant
        run = {"generation": status.generation, "epoch": status.epoch, "cursor": 0, "listed": 0, "started": time.time()}

        def write(transaction: Any) -> None:
            transaction.unlink(key(name, "waiting"), key(name, "failed"))
            transaction.hset(key(name, "rebuild"), mapping=run).hdel(key(name, "rebuild"), "finished")

        await self._update(status, write)

    async def list_next(self, status: Status) -> tuple[list[str], Run]:
        """The next documents that the run must index, and the run to `move` to once they are handed out."""
        run = status.run
        cursor, count, due = await _LIST.run(self._redis, prefix(status.tenant), run.cursor, run.epoch)
        after = run.model_copy(update={"cursor": int(cursor) or LISTED, "listed": run.listed + count})
        return [slot.decode() for slot in due], after

    async def move(self, status: Status, run: Run) -> None:
        position: Any = {"cursor": run.cursor, "listed": run.listed}
        await self._update(status, lambda writes: writes.hset(key(status.tenant, "rebuild"), mapping=position))

    async def drop_old_vectors(self, status: Status) -> None:
        def write(transaction: Any) -> None:
            for generation in range(status.run.oldest_generation, status.run.generation):
                transaction.unlink(key(status.tenant, f"vectors:{generation}"))
            transaction.hset(key(status.tenant, "rebuild"), "oldest_generation", status.run.generation)

        await self._update(status, write)

    async def finish(self, status: Status) -> None:
        name, run = status.tenant, status.run

        def write(transaction: Any) -> None:
            if run.started and not run.finished:
                transaction.hset(key(name, "rebuild"), "finished", time.time())
                publish(transaction, topics.VECTORS, name, vector_event("complete", name, run.generation))
                event = audit_event(name, "index_rebuilt", generation=run.generation, documents=status.documents)
                audit(transaction, name, event)
            _END.queue(transaction, prefix(name), name)

        await self._update(status, write)

    async def _update(self, status: Status, write: Callable[[Pipeline], object]) -> None:
        """Writes nothing if the run has moved on: a worker that waits for Kafka may outlive its lease."""

        async def write_if_current(transaction: Pipeline) -> None:
            if _run_of(await transaction.hgetall(key(status.tenant, "rebuild"))) == status.run:
                transaction.multi()  # type: ignore[no-untyped-call]
                write(transaction)

        await transact(self._redis, key(status.tenant, "rebuild"), write_if_current)

    async def drop(self, name: str) -> None:
        """For a tenant that is gone."""
        await self._redis.unlink(key(name, "rebuild"), key(name, "waiting"))
        await self._redis.srem(REBUILDING, name)

    async def signal(self, id: str, rejection: str = "") -> None:
        """Tells the worker that sent an embedding request that it is answered, with the code of any rejection."""
        await _SIGNAL.run(self._redis, _signal_key(id), rejection)

    async def await_signal(self, id: str, seconds: float) -> str | None:
        popped: Any = await self._redis.blpop([_signal_key(id)], seconds)
        return popped[1].decode() if popped else None


def _run_of(fields: Any) -> Run:
    return Run(**{field.decode(): value for field, value in fields.items()})


def _signal_key(id: str) -> str:
    return f"coatcheck-signal:{id}"
