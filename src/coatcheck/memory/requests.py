"""Serving `memory.put`, `memory.delete` and `memory.search` in the mask stage.

A document is stored as it was written. Only its masked text goes to the provider, to be embedded.
"""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import EMBEDDINGS, Plan, embedding_request, keep_unchanged, task_for, to_embed
from coatcheck.memory.messages import Delete, IndexTask, Put, Search
from coatcheck.memory.storage.documents import NOT_STORED, OUT_OF_DATE, SUPERSEDED, Write, document_slot
from coatcheck.memory.storage.vectors import no_vector_sets
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.dead_letter import replayed_place
from coatcheck.messages.envelope import Request, parse_body
from coatcheck.messages.erasures import DocumentDeleted
from coatcheck.messages.vectors import vector_event
from coatcheck.stages.batch import Batch
from coatcheck.stages.masker import ToMask
from coatcheck.stages.refusing import place_of
from coatcheck.stages.requests import Outgoing, Prepared, Requests, answer
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.traffic.quotas import INDEX_BYTES_PER_BYTE, INDEX_BYTES_PER_DOCUMENT

MemoryOperation = Put | Delete | Search
OPERATIONS: dict[str, type[MemoryOperation]] = {"memory.put": Put, "memory.delete": Delete, "memory.search": Search}
_DELETIONS_AT_ONCE = 16


class MemoryApi:
    def __init__(self, store: IndexedStore, retry: RedisRetry) -> None:
        self._store = store
        self._retry = retry
        self._deleting = asyncio.Semaphore(_DELETIONS_AT_ONCE)

    async def prepare(self, chunk: Chunk, requests: Requests) -> Prepared:
        operations = await requests.each(lambda _, request: _parse(request))
        operations = await operations.together(self._if_supported)
        # A deletion waits for Kafka, and the chunk's other requests should not.
        deletions = operations.only(lambda each: isinstance(each, Delete))
        if not chunk.is_alone:
            operations = operations.only(lambda each: not isinstance(each, Delete))
            for record in deletions:
                chunk.redo_alone(record)
        bodies = await operations.each(lambda key, each: _to_mask(key, requests[key], each), is_quick=True)

        async def serve(masked: Batch[Record, Outgoing]) -> Batch[Record, Outgoing]:
            async with self._deleting if deletions and chunk.is_alone else nullcontext():
                return await masked.together(partial(self._carry_out, chunk, operations))

        return Prepared(bodies, serve)

    async def _if_supported(self, operations: Batch[Record, MemoryOperation]) -> Batch[Record, MemoryOperation]:
        if not await self._retry(self._store.vectors.are_supported):
            raise no_vector_sets()
        return operations

    async def _carry_out(
        self, chunk: Chunk, operations: Mapping[Record, MemoryOperation], masked: Mapping[Record, Outgoing]
    ) -> dict[Record, Outgoing]:
        """Returns the requests that were served. A put whose tenant has changed just now is masked again."""
        writes = {
            record: _write(record, outgoing, operation)
            for record, outgoing in masked.items()
            if not isinstance(operation := operations[record], Search)
        }
        # Kafka learns of a deletion before Redis does, so that no older copy of Redis can undo it.
        deletions = [_deletion(write) for write in writes.values() if isinstance(write.body, Delete)]
        await self._retry(partial(self._store.journal.record, deletions))
        revisions = await self._retry(partial(self._store_writes, writes, masked))
        plans = {
            record: Plan.of(masked[record].body, write.body, revisions[record])
            for record, write in writes.items()
            if isinstance(write.body, Put) and revisions[record] > 0
        }
        kept = await self._retry(partial(keep_unchanged, self._store, chunk, list(plans.items())))
        changed = {record for record, is_kept in zip(plans, kept, strict=True) if not is_kept}

        for record, outgoing in masked.items():
            operation, tenant, reply = operations[record], outgoing.body.tenant, partial(answer, chunk, record)
            if isinstance(operation, Search):
                task = task_for(tenant, search_limit=operation.limit)
                self._embed(chunk, record, outgoing, task, outgoing.body.masked.body["input"], outgoing.deadline)
            elif revisions[record] == OUT_OF_DATE:
                chunk.redo_alone(record)
            elif revisions[record] == NOT_STORED:
                message = "the deadline passed, so nothing was stored"
                reply(outgoing.request, Refusal("deadline_exceeded", message, status=504))
            elif record in changed:
                # The document is stored, so it is embedded even if its deadline passes on the way.
                task = task_for(tenant, entries=[plans[record].entry])
                self._embed(chunk, record, outgoing, task, plans[record].texts, deadline=None)
            elif isinstance(operation, Put):
                reply(outgoing.request, {"document": operation.document, "indexed": record in plans})
            else:
                if revisions[record] != SUPERSEDED:
                    fields = {"document": operation.document, "revision": revisions[record]}
                    event = vector_event("delete", tenant.name, tenant.generation, **fields)
                    chunk.send(record, topics.VECTORS, tenant.name, event)
                reply(outgoing.request, {"document": operation.document})
        return {record: outgoing for record, outgoing in masked.items() if revisions.get(record) != OUT_OF_DATE}

    async def _store_writes(self, writes: dict[Record, Write], masked: Mapping[Record, Outgoing]) -> dict[Record, int]:
        """Looks at the deadlines anew on each try, as they may pass during an outage."""
        now = time.time()
        due = [write._replace(may_store=(masked[key].deadline or math.inf) > now) for key, write in writes.items()]
        async with self._store.writing():
            return dict(zip(writes, await self._store.documents.write(due), strict=True))

    def _embed(
        self,
        chunk: Chunk,
        record: Record,
        outgoing: Outgoing,
        task: IndexTask,
        texts: list[str],
        deadline: float | None,
    ) -> None:
        tenant, ticket = outgoing.body.tenant, outgoing.ticket(EMBEDDINGS)
        request = embedding_request(self._store, tenant, ticket, task, texts, id=outgoing.shown_id, deadline=deadline)
        chunk.send(record, topics.MASKED_REQUESTS, tenant.name, request)


def _parse(request: Request) -> MemoryOperation:
    if request.keep_handles or request.provider != "default":
        raise Refusal("unsupported", "memory has no `keep_handles`, and its `provider` is the tenant's choice")
    return parse_body(OPERATIONS[request.api], request)


def _to_mask(record: Record, request: Request, operation: MemoryOperation) -> ToMask:
    """A delete has nothing to mask, but goes the same way: that checks its tenant, and puts it into the audit."""
    if isinstance(operation, Put):
        size = INDEX_BYTES_PER_DOCUMENT + (1 + INDEX_BYTES_PER_BYTE) * len(record.value)
        return to_embed(request.tenant, [operation.content], more_bytes=size)
    return to_embed(request.tenant, [operation.query] if isinstance(operation, Search) else [])


def _write(record: Record, outgoing: Outgoing, body: Put | Delete) -> Write:
    """A write that is replayed from a dead letter keeps its first offset and time, so it cannot undo a later one."""
    place = place_of(record)
    if first := replayed_place(record.headers):
        # Any sender can set this header. A time in the future would make all later writes look older.
        place = first._replace(timestamp=min(first.timestamp, record.timestamp))
    return Write(outgoing.body.tenant, body, place, is_replay=first is not None)


def _deletion(write: Write) -> DocumentDeleted:
    tenant, slot = write.tenant, document_slot(write.tenant, write.body.document)
    return DocumentDeleted(tenant=tenant.name, birth=tenant.incarnation.decode(), slot=slot, place=write.place)
