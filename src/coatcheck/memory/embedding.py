"""What a put and a rebuild have in common: from a masked document to the texts that the provider must embed."""

from collections.abc import Sequence
from typing import NamedTuple

from coatcheck.dialects.walking.source_offsets import way_back
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.messages import topics
from coatcheck.messages.memory import IndexEntry, IndexTask, Put, chunk_spans, put_event
from coatcheck.messages.transit import MaskedRequest, Ticket, encode
from coatcheck.stages.masker import MaskJob
from coatcheck.store.documents import document_slot
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.vectors import Insert

EMBEDDINGS = "openai.embeddings"


class Plan(NamedTuple):
    tenant: Tenant
    entry: IndexEntry
    texts: list[str]

    @classmethod
    def of(cls, job: MaskJob, document: Put, revision: int) -> "Plan":
        tenant, [masked] = job.tenant, job.masked.body["input"]
        spans = chunk_spans(masked)
        if len(spans) == 1:
            places = [(0, len(document.written))]
        else:
            back = way_back(job.masked, document.written, masked)
            places = [(back.moved(start, is_end=False), back.moved(end, is_end=True)) for start, end in spans]
        digest = tenant.mint.digest(f"{tenant.policy.embedding_provider}\0{tenant.policy.embedding_model}\0{masked}")
        slot = document_slot(tenant, document.document)
        entry = IndexEntry(document=document.document, slot=slot, revision=revision, digest=digest.hex(), spans=places)
        return cls(tenant, entry, [masked[start:end] for start, end in spans])


def errand_of(tenant: Tenant, **fields: object) -> IndexTask:
    return IndexTask.model_validate(
        {"birth": tenant.incarnation, "generation": tenant.generation, "epoch": tenant.epoch, **fields}
    )


def embedding_request(store: Store, tenant: Tenant, ticket: Ticket, texts: list[str], **fields: object) -> bytes:
    policy = tenant.policy
    body = {"model": policy.embedding_model, "input": texts, "encoding_format": "base64"}
    request = {"tenant": tenant.name, "api": EMBEDDINGS, "provider": policy.embedding_provider, "body": body}
    return encode(MaskedRequest.model_validate({**request, "ticket": ticket.seal(store.keys), **fields}))


async def keep_unchanged(store: Store, chunk: Chunk, plans: Sequence[tuple[Record, Plan]]) -> list[bool]:
    """Indexes, with the vectors that it has, each document whose masked text is what it was. False for the others."""
    before = await store.vectors.indexed([(plan.tenant.name, plan.entry.slot) for _, plan in plans])
    inserts: dict[int, Insert] = {}
    to_read = {}
    for at, ((_, (tenant, entry, _)), indexed) in enumerate(zip(plans, before, strict=True)):
        if indexed and indexed.digest == entry.digest:
            inserts[at] = Insert(tenant.name, errand_of(tenant), entry)
            # In a refresh, readers of ai.vectors have it already. A second delivery cannot be sure of that.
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
    event = put_event(insert.tenant, insert.errand, insert.entry, insert.vectors)
    chunk.send(record, topics.VECTORS, insert.tenant, event)
