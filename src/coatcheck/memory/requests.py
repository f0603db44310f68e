"""`memory.put`, `memory.delete` and `memory.search` on their way out: stored as written, embedded as masked."""

import time
from collections.abc import Sequence

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import EMBEDDINGS, Plan, embedding_request, errand_of, keep_unchanged
from coatcheck.messages import topics
from coatcheck.messages.dead_letter import replayed_place
from coatcheck.messages.envelope import parse_body
from coatcheck.messages.erasures import DocumentDeleted, Place
from coatcheck.messages.memory import Delete, IndexTask, Put, Search, vector_event
from coatcheck.stages.refusing import place_of
from coatcheck.stages.requests import RequestJob
from coatcheck.store.documents import NOT_STORED, OUT_OF_DATE, SUPERSEDED, Write, document_slot
from coatcheck.store.store import Store
from coatcheck.store.traffic.quotas import INDEX_BYTES_PER_BYTE, INDEX_BYTES_PER_DOCUMENT

BODIES: dict[str, type[Put | Delete | Search]] = {"memory.put": Put, "memory.delete": Delete, "memory.search": Search}


def prepare(job: RequestJob) -> None:
    """Makes the job mask what is to be embedded."""
    if job.request.keep_handles or job.request.provider != "default":
        raise Refusal("unsupported", "memory has no `keep_handles`, and its `provider` is the tenant's choice")
    job.memory = asked = parse_body(BODIES[job.request.api], job.request)
    texts = [asked.content] if isinstance(asked, Put) else [asked.query] if isinstance(asked, Search) else []
    job.api, job.body = EMBEDDINGS, {"input": texts}
    if isinstance(asked, Put):
        job.more_bytes = INDEX_BYTES_PER_DOCUMENT + (1 + INDEX_BYTES_PER_BYTE) * job.size


async def record_deletions(store: Store, jobs: Sequence[RequestJob]) -> None:
    """Kafka learns of a deletion before Redis does, so that no older copy of Redis can undo it."""
    await store.journal.record(
        DocumentDeleted(
            tenant=job.tenant.name,
            birth=job.tenant.incarnation.decode(),
            slot=document_slot(job.tenant, job.memory.document),
            place=_first_place(job.record),
        )
        for job in jobs
        if type(job.memory) is Delete
    )


async def submit(store: Store, chunk: Chunk, jobs: Sequence[RequestJob]) -> None:
    """Sees masked jobs off. One whose tenant has just changed loses its `handles`, and must be masked again."""
    writes = {job: _write(job, job.memory) for job in jobs if isinstance(job.memory, Delete)}
    async with store.writing():
        revisions = dict(zip(writes, await store.documents.write(list(writes.values())), strict=True))
    plans = {
        job: Plan.of(job, job.memory, revision)
        for job, revision in revisions.items()
        if isinstance(job.memory, Put) and revision > 0
    }
    kept = await keep_unchanged(store, chunk, [(job.record, plan) for job, plan in plans.items()])
    to_embed = {job: plan for (job, plan), is_kept in zip(plans.items(), kept, strict=True) if not is_kept}

    for job in jobs:
        tenant, asked = job.tenant, job.memory
        if isinstance(asked, Search):
            errand = errand_of(tenant, search_limit=asked.limit)
            _embed(store, chunk, job, errand, job.masked.body["input"], job.deadline)
        elif job in to_embed:
            # The document is stored, so it is embedded even if its deadline passes on the way.
            _embed(store, chunk, job, errand_of(tenant, entries=[to_embed[job].entry]), to_embed[job].texts)
        elif revisions[job] == OUT_OF_DATE:
            job.handles = None
        elif revisions[job] == NOT_STORED:
            job.answer(chunk, Refusal("deadline_exceeded", "the deadline passed, so nothing was stored", status=504))
        elif asked:
            if not isinstance(asked, Put) and revisions[job] != SUPERSEDED:
                event = vector_event(
                    "delete", tenant.name, tenant.generation, document=asked.document, revision=revisions[job]
                )
                chunk.send(job.record, topics.VECTORS, tenant.name, event)
            job.answer(
                chunk, {"document": asked.document} | ({"indexed": job in plans} if isinstance(asked, Put) else {})
            )


def _write(job: RequestJob, body: Put | Delete) -> Write:
    is_replay = replayed_place(job.record.headers) is not None
    is_in_time = job.deadline is None or job.deadline > time.time()
    return Write(job.tenant, body, _first_place(job.record), is_replay, may_store=is_in_time)


def _first_place(record: Record) -> Place:
    """A sender who claims a later time than the true one would keep the next writes from counting."""
    claimed = replayed_place(record.headers)
    return claimed._replace(timestamp=min(claimed.timestamp, record.timestamp)) if claimed else place_of(record)


def _embed(
    store: Store, chunk: Chunk, job: RequestJob, errand: IndexTask, texts: list[str], deadline: float | None = None
) -> None:
    ticket = job.ticket()
    ticket.errand = errand
    request = embedding_request(store, job.tenant, ticket, texts, id=job.shown_id, deadline=deadline)
    chunk.send(job.record, topics.MASKED_REQUESTS, job.tenant.name, request)
