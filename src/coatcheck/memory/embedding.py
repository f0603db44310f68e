"""What a put and a rebuild have in common: from a masked document to the texts that the provider must embed."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.walking.source_offsets import way_back
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.memory.messages import IndexEntry, IndexTask, Put, passage_spans, put_event
from coatcheck.memory.storage.documents import document_slot
from coatcheck.memory.storage.vectors import Insert
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.transit import MaskedRequest, Ticket, encode
from coatcheck.stages.masker import MaskedBody, ToMask
from coatcheck.store.tenants.records import Tenant

EMBEDDINGS: Final = "openai.embeddings"


class Plan(NamedTuple):
    """A masked document, cut into the passages that each get a vector."""

    tenant: Tenant
    entry: IndexEntry
    texts: list[str]

    @classmethod
    def of(cls, body: MaskedBody, document: Put, revision: int) -> "Plan":
        tenant, [masked] = body.tenant, body.masked.body["input"]
        spans = passage_spans(masked)
        if len(spans) == 1:
            places = [(0, len(document.written))]
        else:
            back = way_back(body.masked, document.written, masked)
            places = [(back.moved(start, is_end=False), back.moved(end, is_end=True)) for start, end in spans]
        digest = tenant.mint.digest(f"{tenant.policy.embedding_provider}\0{tenant.policy.embedding_model}\0{masked}")
        slot = document_slot(tenant, document.document)
        entry = IndexEntry(document=document.document, slot=slot, revision=revision, digest=digest.hex(), spans=places)
        return cls(tenant, entry, [masked[start:end] for start, end in spans])


def to_embed(tenant: str, contents: list[Any], more_bytes: int = 0) -> ToMask:
    return ToMask(tenant, DIALECTS[EMBEDDINGS], {"input": contents}, more_bytes)


def task_for(tenant: Tenant, **fields: object) -> IndexTask:
    return IndexTask.model_validate(
        {"birth": tenant.incarnation, "generation": tenant.generation, "epoch": tenant.epoch, **fields}
    )


def embedding_request(
    store: IndexedStore, tenant: Tenant, ticket: Ticket, task: IndexTask, texts: list[str], **fields: object
) -> bytes:
    policy, ticket.follow_up = tenant.policy, task.model_dump()
    body = {"model": policy.embedding_model, "input": texts, "encoding_format": "base64"}
    request = {"tenant": tenant.name, "api": EMBEDDINGS, "provider": policy.embedding_provider, "body": body}
    return encode(MaskedRequest.model_validate({**request, "ticket": ticket.seal(store.keys), **fields}))


async def keep_unchanged(store: IndexedStore, chunk: Chunk, plans: Sequence[tuple[Record, Plan]]) -> list[bool]:
    """Reuses the stored vectors of documents whose masked text has not changed. Returns True for each of those."""
    before = await store.vectors.indexed([(plan.tenant.name, plan.entry.slot) for _, plan in plans])
    inserts: dict[int, Insert] = {}
    to_read = {}
    for at, ((_, (tenant, entry, _)), indexed) in enumerate(zip(plans, before, strict=True)):
        if indexed and indexed.digest == entry.digest:
            inserts[at] = Insert(tenant.name, task_for(tenant), entry)
            # Its vectors go to ai.vectors again, unless this is a rebuild that changes nothing but the epoch.
            is_same = (indexed.generation, indexed.revision) == (tenant.generation, entry.revision)
            if not is_same or indexed.epoch == tenant.epoch:
                to_read[at] = tenant.name, entry.slot, indexed
    for at, vectors in zip(to_read, await store.vectors.read(list(to_read.values())), strict=True):
        inserts[at] = inserts[at]._replace(vectors=vectors or ())
    kept = [False] * len(plans)
    for (at, insert), outcome in zip(inserts.items(), await store.vectors.store(list(inserts.values())), strict=True):
        kept[at] = outcome is True
        if kept[at] and insert.vectors:
            announce(chunk, plans[at][0], insert)
    return kept


def announce(chunk: Chunk, record: Record, insert: Insert) -> None:
    """Publishes a document's vectors on `ai.vectors`, for services that keep an index of their own."""
    event = put_event(insert.tenant, insert.task, insert.entry, insert.vectors)
    chunk.send(record, topics.VECTORS, insert.tenant, event)
