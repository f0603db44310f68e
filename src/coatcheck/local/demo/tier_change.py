"""The demo's second half: index a few documents, search, change the tier, and search the rebuilt index."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer

from coatcheck.client.client import Client
from coatcheck.client.tiers import change_tier
from coatcheck.detect.categories import Tier
from coatcheck.errors import Refusal
from coatcheck.kafka.consuming.reader import reading
from coatcheck.local.demo.tickets import new_masked_requests
from coatcheck.memory.storage.rebuilds import Status
from coatcheck.memory.store import IndexedStore
from coatcheck.messages.topics import MASKED_REQUESTS
from coatcheck.messages.transit import Ticket
from coatcheck.settings import Settings
from coatcheck.shield.policy.policy import Policy

TENANT = "acme"
FIRST_TIER, SECOND_TIER = Tier.IDENTITIES, Tier.IDENTITIES_AND_VALUES
DOCUMENTS = {
    "INC001": "The VPN drops every connection from 10.24.8.117.",
    "INC002": "The VPN drops every connection from 10.31.0.52.",
    "INC003": "Mail to ilka.brandvold@example.com bounces.",
    "INC004": "The printer of Annegret Wüstenhagen is jammed.",
    "INC005": "The monthly report does not open since the update.",
}
QUERY = "connection from 10.24.8.117"


@dataclass(frozen=True)
class Embedded:
    provider_saw: dict[str, str]
    """The masked text of each document that was sent to be embedded."""


@dataclass(frozen=True)
class Searched:
    provider_saw: str
    results: list[dict[str, Any]]


class Reembedded(Embedded):
    """Lists only the documents whose masked text changed."""


async def tier_change(settings: Settings, embedding_model: str | None) -> AsyncIterator[Embedded | Searched | Status]:
    """Yields each step as it happens. Raises a `Refusal` if the provider gives no embeddings."""
    policy = Policy(tier=FIRST_TIER, embedding_model=embedding_model or Policy().embedding_model)
    async with (
        IndexedStore.open(settings) as store,
        Client(TENANT, settings=settings) as client,
        reading(settings.kafka, MASKED_REQUESTS) as consumer,
    ):
        await store.tenants.create(TENANT, policy, actor="demo")
        for document, text in DOCUMENTS.items():
            await _ask(client, "memory.put", document=document, text=text)
        yield Embedded(await _embedded(consumer, store))
        yield await _search(client, consumer)

        await change_tier(settings.kafka, TENANT, SECOND_TIER, actor="demo", reason="To show a rebuild")
        remaining = None
        while status := await store.rebuilds.status(TENANT):
            if status.remaining != remaining or not status.rebuilding:
                remaining = status.remaining
                yield status
            if status.only_failures_remain:
                raise Refusal(min(await store.rebuilds.failures(TENANT)), "the rebuild failed")
            if not status.rebuilding:
                break
            await asyncio.sleep(0.005)
        yield Reembedded(await _embedded(consumer, store))
        yield await _search(client, consumer)


async def _ask(client: Client, api: str, **body: Any) -> dict[str, Any]:
    response = await client.request(api, body)
    if response.error:
        raise Refusal(response.error.code, response.error.message, status=response.status)
    return response.body or {}


async def _search(client: Client, consumer: AIOKafkaConsumer) -> Searched:
    answer = await _ask(client, "memory.search", query=QUERY, limit=2)
    return Searched((await new_masked_requests(consumer))[-1].body["input"][0], answer["results"])


async def _embedded(consumer: AIOKafkaConsumer, store: IndexedStore) -> dict[str, str]:
    return {
        entry["document"]: text
        for request in await new_masked_requests(consumer)
        if (task := Ticket.open(request.ticket, store.keys).follow_up)
        for entry, text in zip(task["entries"], request.body["input"], strict=True)
    }
