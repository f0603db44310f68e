"""The demo's sample tickets, and sending them through a running stack. All people and numbers are invented."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer

from coatcheck.client.client import Client
from coatcheck.errors import CoatcheckError
from coatcheck.local.stack import TENANT
from coatcheck.messages.envelope import MAX_REQUEST_BYTES, Response
from coatcheck.messages.topics import MASKED_REQUESTS
from coatcheck.messages.transit import MaskedRequest, decode
from coatcheck.settings import Settings

SYSTEM_PROMPT = "You work at a service desk. Write a short reply to this ticket, in its language."


@dataclass(frozen=True)
class Sample:
    title: str
    text: str
    image: str | None = None


TICKETS = [
    Sample(
        "A ticket in English",
        "Ilka Brandvold cannot reach the VPN from 10.24.8.117.\n"
        "Write to ilka.brandvold@example.com or call +44 20 7946 0958.\n"
        "Her temporary password: Tulip-4471-x\n"
        "INC0012345 is In Progress with the Service Desk.",
    ),
    Sample(
        "A ticket in German",
        "Guten Tag, die Erstattung für Frau Annegret Wüstenhagen fehlt noch.\n"
        "Bitte auf DE89 3704 0044 0532 0130 00 überweisen.\n"
        "Rückfragen gehen an Ilka Brandvold.",
    ),
    Sample(
        "A ticket in Spanish",
        "Hola, a Nuria del Olmo le cobraron dos veces el pedido 88213.\n"
        "Su tarjeta es 4111 1111 1111 1111 y su correo nuria.olmo@example.org.",
    ),
]
UNMASKABLE = Sample(
    "A request that cannot be masked",
    "Here is a photo of my passport.",
    image="data:image/png;base64,iVBORw0KGgo=",
)


@dataclass(frozen=True)
class Trip:
    sample: Sample
    provider_saw: list[dict[str, Any]] | None
    """The messages on `ai.requests.masked`, or None if the request never got there."""
    response: Response


def own_sample(name: str, text: str) -> Sample:
    """A user's text, checked before a stack is started for it."""
    if len(text.encode()) > MAX_REQUEST_BYTES:
        raise CoatcheckError(f"{name}: larger than a request may be ({MAX_REQUEST_BYTES:,} bytes)")
    if not text.strip():
        raise CoatcheckError(f"{name}: empty")
    return Sample(name, text.rstrip())


async def send(samples: list[Sample], settings: Settings, *, model: str, prompt: str | None) -> AsyncIterator[Trip]:
    consumer = AIOKafkaConsumer(MASKED_REQUESTS, bootstrap_servers=settings.kafka.servers, auto_offset_reset="earliest")
    async with consumer, Client(tenant=TENANT, settings=settings) as client:
        for sample in samples:
            response = await client.request("openai.chat", _body(sample, model, prompt))
            masked = {request.id: request.body["messages"] for request in await new_masked_requests(consumer)}
            yield Trip(sample, masked.get(response.id), response)


def _body(sample: Sample, model: str, prompt: str | None) -> dict[str, Any]:
    content: Any = sample.text
    if sample.image:
        content = [{"type": "text", "text": sample.text}, {"type": "image_url", "image_url": {"url": sample.image}}]
    system = [{"role": "system", "content": prompt}] if prompt else []
    return {"model": model, "messages": [*system, {"role": "user", "content": content}]}


async def new_masked_requests(consumer: AIOKafkaConsumer) -> list[MaskedRequest]:
    """Reads up to the topic's end, so a request that is missing from the result never reached the provider."""
    requests = []
    for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
        while await consumer.position(partition) < end:
            requests.append(decode(MaskedRequest, (await consumer.getone(partition)).value))
    return requests
