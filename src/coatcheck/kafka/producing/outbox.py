"""Collecting messages into batches, and telling their senders when Kafka has them."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaClient

from coatcheck.errors import Refusal
from coatcheck.kafka.connection import connected
from coatcheck.kafka.metadata import describe_topics, until_answered
from coatcheck.kafka.producing.producer import TOO_LARGE, Message, Producer
from coatcheck.settings import KafkaSettings

__all__ = ["MAX_MESSAGE_BYTES", "TOO_LARGE", "Delivery", "Message", "Outbox"]

MAX_MESSAGE_BYTES = 38 * 2**20

Delivery = asyncio.Future[dict[object, str]]
"""Done when Kafka has answered. Holds the source of each message that it will never take, with the reason."""


class Outbox:
    """Whatever is sent while a topic's last batches are under way goes out together as its next ones."""

    def __init__(self, client: AIOKafkaClient, patience: float) -> None:
        self._client = client
        self._producer = Producer(client, patience)
        self._waiting: dict[str, tuple[list[Message], Delivery]] = {}
        self._flushers: dict[str, asyncio.Task[None]] = {}
        self._flushing_since: dict[str, float] = {}
        self._known_topics: set[str] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings, *, patience: float = math.inf) -> AsyncIterator[Self]:
        """Messages for a topic of ours that has been missing for `patience` seconds are rejected."""
        async with connected(AIOKafkaClient, settings, request_timeout_ms=15_000, metadata_max_age_ms=30_000) as client:
            outbox = cls(client, patience)
            try:
                yield outbox
            finally:
                for flusher in outbox._flushers.values():
                    flusher.cancel()

    @property
    def stalled_for(self) -> float:
        now = time.monotonic()
        return now - min(self._flushing_since.values(), default=now)

    def send(self, topic: str, message: Message) -> Delivery:
        if len(message.value or b"") > MAX_MESSAGE_BYTES:
            if message.fallback is None:
                raise Refusal("too_large", "the message has grown past what Kafka takes", status=413)
            message = message._replace(value=message.fallback, fallback=None)
        if topic not in self._waiting:
            self._waiting[topic] = [], asyncio.get_running_loop().create_future()
            if topic not in self._flushers:
                self._flushers[topic] = asyncio.create_task(self._flush(topic))
        messages, delivery = self._waiting[topic]
        messages.append(message)
        return delivery

    async def missing(self, topics: set[str]) -> set[str]:
        """Those of `topics` that do not exist, or that we may not see. Waits while Kafka is away."""
        if unknown := topics - self._known_topics:
            described = await until_answered(describe_topics, self._client, unknown)
            self._known_topics |= {topic["topic"] for topic in described["topics"] if not topic["error_code"]}
        return topics - self._known_topics

    async def _flush(self, topic: str) -> None:
        while topic in self._waiting:
            messages, delivery = self._waiting.pop(topic)
            self._flushing_since[topic] = time.monotonic()
            try:
                rejected = await self._producer.deliver(topic, messages)
            except Exception as error:
                if not delivery.done():
                    delivery.set_exception(error)
                continue
            if rejected:
                self._known_topics.discard(topic)
            if not delivery.done():  # whoever awaited it may have been cancelled
                delivery.set_result(rejected)
        del self._flushers[topic], self._flushing_since[topic]
