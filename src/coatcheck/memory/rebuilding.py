"""The steps of the reembed stage: masking stored documents again, and embedding those that have changed."""

import asyncio
import math
import random
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import groupby
from weakref import WeakValueDictionary

from coatcheck import metrics
from coatcheck.batching import batched
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned, Chunk, under_way
from coatcheck.engine.large_records import LARGE_BYTES
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import EMBEDDINGS, Plan, embedding_request, keep_unchanged, task_for, to_embed
from coatcheck.memory.messages import IndexEntry, Put, ReembedJob
from coatcheck.memory.storage.documents import Stored
from coatcheck.memory.storage.vectors import Insert
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.transit import Ticket
from coatcheck.stages.batch import Batch
from coatcheck.stages.masker import MaskedBody, Masker
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.tenants.records import Tenant, UnknownTenant

_PASSAGES_PER_CALL = 256
_BYTES_MASKED_AT_ONCE = 24 * 1024
_LONGEST_WAIT = 120
_WAIT_AT_A_HANDOVER = 10
_MOST_REJECTIONS_IN_A_ROW = 12


class Rebuilder:
    def __init__(self, store: IndexedStore, concurrency: int) -> None:
        """Only `concurrency` jobs run at once, each with one call in the pipeline, so live traffic comes first."""
        self._store = store
        self._retry = RedisRetry("reembed", math.inf)
        # A tenant that is over its quota must still get its documents masked under its new policy.
        self._masker = Masker(store, self._retry, enforces_quotas=False)
        self._running = asyncio.Semaphore(concurrency)
        self._in_line: WeakValueDictionary[bytes | None, asyncio.Lock] = WeakValueDictionary()
        metrics.series(metrics.REEMBEDDED, each=("kept", "embedded"))

    @asynccontextmanager
    async def turn_of(self, record: Record) -> AsyncIterator[None]:
        # Only one job of each tenant stands in line, so tenants take turns.
        async with self._in_line.setdefault(record.key, asyncio.Lock()):
            await self._running.acquire()
        try:
            if record.progress.is_revoked:
                raise Abandoned
            yield
        finally:
            self._running.release()

    async def mask_documents(self, job: ReembedJob) -> list[Plan]:
        """Documents that cannot be masked are noted as failed."""
        try:
            tenant = await self._retry(partial(self._store.tenants.get, job.tenant))
        except UnknownTenant:
            return []  # erased, with all its documents
        if job.generation < tenant.generation:
            return []  # the later change has jobs of its own
        documents = await self._retry(partial(self._store.documents.read, tenant, job.documents))
        plans, failures = await plans_for(self._masker, tenant, documents)
        await self._retry(partial(self._store.vectors.fail, failures))
        return plans

    async def keep_unchanged(self, chunk: Chunk, plans: list[Plan]) -> list[Plan]:
        """Reuses the vectors of unchanged documents. Returns the changed ones, which need new vectors."""
        changed: list[Plan] = []
        for some in calls_for(plans):
            kept = await self._retry(partial(keep_unchanged, self._store, chunk, [(chunk.records[0], p) for p in some]))
            changed += (plan for plan, is_kept in zip(some, kept, strict=True) if not is_kept)
        metrics.REEMBEDDED.labels("kept").inc(len(plans) - len(changed))
        return changed

    async def embed(self, chunk: Chunk, plans: list[Plan]) -> None:
        for call in calls_for(plans):
            await self._embed_in_halves(chunk, call)
            metrics.REEMBEDDED.labels("embedded").inc(len(call))

    async def _embed_in_halves(self, chunk: Chunk, plans: list[Plan]) -> None:
        """Halves a call that the provider rejects, so that a text which it will not take fails alone.

        A provider that rejects everything, as for a model that it does not know, is not asked about each one.
        """
        calls, in_a_row, rejection = [plans], 0, ""
        while calls:
            call, gives_up = calls.pop(), in_a_row >= _MOST_REJECTIONS_IN_A_ROW
            if not gives_up:
                rejection = await self._call(chunk, call)
                in_a_row = in_a_row + 1 if rejection else 0
            if rejection and (gives_up or len(call) == 1):
                failures = [(Insert(tenant.name, task_for(tenant), entry), rejection) for tenant, entry, _ in call]
                await self._retry(partial(self._store.vectors.fail, failures))
            elif rejection:
                call = random.sample(call, len(call))  # so that a retry does not give up on the same ones
                calls += call[::2], call[1::2]

    async def _call(self, chunk: Chunk, plans: list[Plan]) -> str:
        """Has the texts embedded, and waits. Returns an error code, which is empty unless they are rejected."""
        [record], tenant, id = chunk.records, plans[0].tenant, uuid.uuid4().hex
        if record.progress.is_revoked:
            raise Abandoned
        policy = tenant.policy
        ticket = Ticket(id=id, tenant=tenant.name, api=EMBEDDINGS, tier=policy.tier, locale=policy.locale, handles={})
        task = task_for(tenant, entries=[plan.entry for plan in plans], in_background=True)
        request = embedding_request(self._store, tenant, ticket, task, [t for plan in plans for t in plan.texts], id=id)
        chunk.send(record, topics.MASKED_REQUESTS, tenant.name, request)
        # The request is in Kafka, and is answered whether we wait or not. Waiting sets the pace, and keeps the job's
        # next owner from paying for these documents again.
        give_up = time.monotonic() + _LONGEST_WAIT
        with under_way():
            while time.monotonic() < give_up:
                if (rejection := await self._retry(partial(self._store.rebuilds.await_signal, id, 0.5))) is not None:
                    return rejection
                if record.progress.is_revoked:
                    give_up = min(give_up, time.monotonic() + _WAIT_AT_A_HANDOVER)
        return ""


async def plans_for(
    masker: Masker, tenant: Tenant, documents: Sequence[Stored]
) -> tuple[list[Plan], list[tuple[Insert, str]]]:
    """Masks stored documents. Returns a plan for each that could be, and for the others a reason code."""
    revisions = {each.slot: each.revision for each in documents}
    readable = {each.slot: each.body for each in documents if isinstance(each.body, Put)}
    refused = {each.slot: each.body for each in documents if isinstance(each.body, Refusal)}
    plans = []
    # A few at a time, as live requests may share this process.
    for slots in batched(readable, _BYTES_MASKED_AT_ONCE, lambda slot: len(readable[slot].written)):
        bodies = [(slot, to_embed(tenant.name, [readable[slot].content])) for slot in slots]
        batch = Batch(bodies, refused, is_large=len(readable[slots[0]].written) > LARGE_BYTES)
        for slot, body in (await masker.mask(batch, skip_cold_tenants=False)).items():
            if isinstance(body, MaskedBody) and body.tenant.incarnation == tenant.incarnation:
                plans.append(Plan.of(body, readable[slot], revisions[slot]))
    blank = partial(IndexEntry, document="", digest="", spans=[])
    entries = {slot: blank(slot=slot, revision=revisions[slot]) for slot in refused}
    return plans, [(Insert(tenant.name, task_for(tenant), entries[slot]), why.code) for slot, why in refused.items()]


def calls_for(plans: Iterable[Plan]) -> Iterator[list[Plan]]:
    """Groups plans into provider calls. A call has one epoch, so a change of policy midway starts a new call."""
    for _, alike in groupby(plans, key=lambda each: each.tenant.epoch):
        yield from batched(alike, _PASSAGES_PER_CALL, lambda each: len(each.texts))
