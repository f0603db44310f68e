"""What an operator's rebuild or replay would cover, and how many provider calls it would cost."""

import math
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from coatcheck.errors import Refusal
from coatcheck.kafka.consuming.reader import history
from coatcheck.memory.fan_out import jobs_of
from coatcheck.memory.messages import ReembedJob
from coatcheck.memory.rebuilding import calls_for, plans_for
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.transit import decode
from coatcheck.providers import embeddings
from coatcheck.settings import KafkaSettings, Settings
from coatcheck.stages.masker import Masker
from coatcheck.store.redis.retry import RedisRetry


class Cost(NamedTuple):
    documents: int
    to_embed: int
    calls: int


async def slots_in_topic(
    kafka: KafkaSettings,
    tenant: str | None,
    since: datetime | None,
    until: datetime | None,
    offsets: Mapping[int, int] | None,
) -> dict[str, list[str]]:
    """The documents that the chosen jobs name, once each, by tenant."""
    slots: dict[str, dict[str, None]] = {}
    async for record in history(kafka, topics.REEMBED, since=since, offsets=offsets):
        in_time = (
            (since.timestamp() if since else 0) <= record.timestamp / 1000 <= (until.timestamp() if until else 1e12)
        )
        with suppress(Refusal):
            job = decode(ReembedJob, record.value)
            if in_time and tenant in (None, job.tenant):
                slots.setdefault(job.tenant, {}).update(dict.fromkeys(job.documents))
    return {name: list(found) for name, found in slots.items()}


async def flattened(pages: AsyncIterator[list[str]]) -> list[str]:
    return list(dict.fromkeys([slot async for page in pages for slot in page]))


async def cost_of(settings: Settings, store: IndexedStore, name: str, *pages: list[str], reuse: bool = True) -> Cost:
    """Masks the documents as the workers would, and calls no provider. Each page of slots makes jobs of its own."""
    masker = Masker(store, RedisRetry("reembed", 0), enforces_quotas=False)
    tenant = await store.tenants.get(name)
    provider = settings.providers.get(tenant.policy.embedding_provider)
    status = await store.rebuilds.status(name)
    oldest_kept = status.run.oldest_generation if status and reuse else math.inf
    documents = to_embed = calls = 0
    for job in chain.from_iterable(map(jobs_of, pages)):
        plans, _ = await plans_for(masker, tenant, await store.documents.read(tenant, job))
        before = await store.vectors.indexed([(name, each.entry.slot) for each in plans])
        changed = [
            each
            for each, old in zip(plans, before, strict=True)
            if not (old and old.generation >= oldest_kept and old.digest == each.entry.digest)
        ]
        documents, to_embed = documents + len(plans), to_embed + len(changed)
        for call in calls_for(changed):
            body = {"input": [text for each in call for text in each.texts]}
            calls += len(embeddings.split(body, provider)) if provider else 1
    return Cost(documents, to_embed, calls)
