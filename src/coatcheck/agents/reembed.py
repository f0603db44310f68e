"""ai.reembed ─▶ reembed ─▶ ai.requests.masked

Only a few of a worker's calls are in the pipeline at once, which keeps a rebuild behind live traffic.
"""

import asyncio
import math
import random
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from weakref import WeakValueDictionary

from coatcheck import metrics
from coatcheck.batching import batched
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned, Chunk, under_way
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import EMBEDDINGS, Plan, embedding_request, errand_of, keep_unchanged
from coatcheck.messages import topics
from coatcheck.messages.envelope import Caller, caller_of
from coatcheck.messages.memory import IndexEntry, Put, ReembedJob
from coatcheck.messages.transit import Ticket, decode
from coatcheck.settings import Settings
from coatcheck.stages.masker import Masker, MaskJob
from coatcheck.stages.refusing import Refuser, as_refusal
from coatcheck.store.documents import Stored
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant, UnknownTenant
from coatcheck.store.vectors import Insert

_CHUNKS_PER_CALL = 256
_BYTES_MASKED_AT_ONCE = 24 * 1024
_LONGEST_WAIT = 120
_WAIT_AT_A_HANDOVER = 10
_MOST_REJECTIONS_IN_A_ROW = 12


class Reembed:
    name = "reembed"
    topic = topics.REEMBED
    capacity = 2**20

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._retry = RedisRetry(self.name, math.inf)
        self._masker = Masker(store, self._retry)
        self._refuse = Refuser(self.name, store)
        metrics.series(metrics.REEMBEDDED, each=("kept", "embedded"))
        self._slots = asyncio.Semaphore(settings.reembed_concurrency)
        self._turns: WeakValueDictionary[bytes | None, asyncio.Lock] = WeakValueDictionary()

    async def handle(self, chunk: Chunk) -> None:
        for record in chunk.records:
            chunk.detach(record, self._handle)

    async def _handle(self, chunk: Chunk) -> None:
        [record] = chunk.records
        # Each tenant has one job at most in the queue for a slot, so tenants take turns.
        async with self._turns.setdefault(record.key, asyncio.Lock()):
            await self._slots.acquire()
        try:
            if record.progress.lost:
                raise Abandoned
            await self._reembed(chunk, record, decode(ReembedJob, record.value))
        except UnknownTenant:
            pass  # erased, with all its documents
        except Abandoned:
            raise
        except Exception as error:
            self.refuse(chunk, record, as_refusal(error))
        finally:
            self._slots.release()

    async def _reembed(self, chunk: Chunk, record: Record, job: ReembedJob) -> None:
        store, patiently = self._store, self._retry
        tenant = await patiently(partial(store.tenants.get, job.tenant))
        if job.generation < tenant.generation:
            return  # the later change has jobs of its own
        plans, failures = await plan(
            self._masker, tenant, await patiently(partial(store.documents.read, tenant, job.documents))
        )
        await patiently(partial(store.vectors.fail, failures))
        changed: list[Plan] = []
        for some in calls_for(plans):
            kept = await patiently(partial(keep_unchanged, store, chunk, [(record, each) for each in some]))
            changed += (each for each, is_kept in zip(some, kept, strict=True) if not is_kept)
        metrics.REEMBEDDED.labels("kept").inc(len(plans) - len(changed))
        for call in calls_for(changed):
            await self._embed(chunk, record, call)
            metrics.REEMBEDDED.labels("embedded").inc(len(call))

    async def _embed(self, chunk: Chunk, record: Record, plans: list[Plan]) -> None:
        """Halves a call that the provider rejects, so that a text which it will not take fails alone.

        A provider that rejects everything, as for a model that it does not know, is not asked about each one.
        """
        calls, in_a_row, rejection = [plans], 0, ""
        while calls:
            call, gives_up = calls.pop(), in_a_row >= _MOST_REJECTIONS_IN_A_ROW
            if not gives_up:
                rejection = await self._call(chunk, record, call)
                in_a_row = in_a_row + 1 if rejection else 0
            if rejection and (gives_up or len(call) == 1):
                failures = [(Insert(tenant.name, errand_of(tenant), entry), rejection) for tenant, entry, _ in call]
                await self._retry(partial(self._store.vectors.fail, failures))
            elif rejection:
                call = random.sample(call, len(call))  # so that a retry does not give up on the same ones
                calls += call[::2], call[1::2]

    async def _call(self, chunk: Chunk, record: Record, plans: list[Plan]) -> str:
        """Returns the provider's code, if it rejects the texts."""
        if record.progress.lost:
            raise Abandoned
        tenant, id = plans[0].tenant, uuid.uuid4().hex
        ticket = Ticket(
            id=id,
            tenant=tenant.name,
            reply_to=topics.RESPONSES,
            api=EMBEDDINGS,
            tier=tenant.policy.tier,
            locale=tenant.policy.locale,
            handles={},
            errand=errand_of(tenant, entries=[each.entry for each in plans], in_background=True),
        )
        texts = [text for each in plans for text in each.texts]
        chunk.send(
            record, topics.MASKED_REQUESTS, tenant.name, embedding_request(self._store, tenant, ticket, texts, id=id)
        )
        # The request is in Kafka and will be answered whether we wait or not. Waiting only sets the pace.
        give_up = time.monotonic() + _LONGEST_WAIT
        # The job's next owner would pay for these documents again if it began before they are indexed.
        with under_way():
            while time.monotonic() < give_up:
                if (rejection := await self._retry(partial(self._store.rebuilds.await_signal, id, 0.5))) is not None:
                    return rejection
                if record.progress.lost:
                    give_up = min(give_up, time.monotonic() + _WAIT_AT_A_HANDOVER)
        return ""

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        self._refuse(chunk, record, refusal, Caller(tenant=caller_of(record.value).tenant))


async def plan(
    masker: Masker, tenant: Tenant, documents: Sequence[Stored]
) -> tuple[list[Plan], list[tuple[Insert, str]]]:
    """Masks stored documents. Returns a plan for each, or else its place in the index and a reason."""
    jobs = {}
    for stored in documents:
        job = jobs[stored.slot] = MaskJob(0, tenant_name=tenant.name, api=EMBEDDINGS)
        if isinstance(stored.body, Put):
            job.size, job.body = len(stored.body.written), {"input": [stored.body.content]}
        else:
            job.refusal = stored.body
    # In small portions, as live requests may share this process.
    readable = [job for job in jobs.values() if not job.refusal]
    for portion in batched(readable, _BYTES_MASKED_AT_ONCE, lambda job: job.size):
        await masker.mask(portion)
    plans, failures = [], []
    for slot, revision, body in documents:
        if refusal := jobs[slot].refusal:
            entry = IndexEntry(document="", slot=slot, revision=revision, digest="", spans=[])
            failures.append((Insert(tenant.name, errand_of(tenant), entry), refusal.code))
        elif isinstance(body, Put) and jobs[slot].tenant.incarnation == tenant.incarnation:
            plans.append(Plan.of(jobs[slot], body, revision))
    return plans, failures


def calls_for(plans: Iterable[Plan]) -> Iterator[list[Plan]]:
    """Plans that go to the provider together. The tenant may have changed between two portions."""
    for _, alike in groupby(plans, key=lambda each: each.tenant.epoch):
        yield from batched(alike, _CHUNKS_PER_CALL, lambda each: len(each.texts))
