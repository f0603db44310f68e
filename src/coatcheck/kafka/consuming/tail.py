"""Reading a small topic up to its end, again and again, over one connection."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError

from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.ranges import Range, assign_paused, read_ranges
from coatcheck.kafka.internals import connections_of
from coatcheck.kafka.metadata import describe_topics, fetch_leaders, known_leaders
from coatcheck.settings import KafkaSettings

PartitionOffsets = Mapping[int, int]
"""An offset for each partition's number."""


class Tail:
    """For one caller at a time."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        # A question to the broker queues behind a fetch that is waiting for records, so fetches hardly wait.
        options = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "fetch_max_wait_ms": 1}
        async with connected(
            AIOKafkaConsumer, settings, request_timeout_ms=5000, metadata_max_age_ms=2000, **options
        ) as consumer:
            yield cls(consumer)

    async def ends(self, *topics: str) -> list[PartitionOffsets]:
        """Where each topic ends at this moment."""
        while not all(known_leaders(self._consumer, topic) for topic in topics):
            # Asking by name for a topic that is missing would make aiokafka log an error.
            if missing := set(topics) - await self._consumer.topics():
                raise UnknownTopicOrPartitionError(min(missing))
            await fetch_leaders(self._consumer, *topics)
        partitions = set(known_leaders(self._consumer, *topics))
        if partitions != self._consumer.assignment():
            assign_paused(self._consumer, partitions)
        ends = await self._consumer.end_offsets(list(partitions))
        return [{number: end for (name, number), end in ends.items() if name == topic} for topic in topics]

    def id_of(self, topic: str) -> str:
        """After `ends`. A topic that is deleted and made anew has another id."""
        return bytes(connections_of(self._consumer).cluster.topic_ids.get(topic) or b"").hex()

    async def all_ids(self) -> dict[str, str]:
        """Of the topics that we may see."""
        described = await describe_topics(connections_of(self._consumer), None)
        return {topic["topic"]: topic["id"].hex() for topic in described["topics"] if topic.get("id")}

    def read(self, topic: str, starts: PartitionOffsets, ends: PartitionOffsets) -> AsyncIterator[list[ConsumerRecord]]:
        """A partition that now ends before its start was made anew or lost its tail, and is read whole."""
        ranges = {
            TopicPartition(topic, number): Range(start if (start := starts.get(number, 0)) <= end else 0, end)
            for number, end in ends.items()
        }
        return read_ranges(self._consumer, ranges)
