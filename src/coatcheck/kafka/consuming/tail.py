"""Reading a small topic up to its end, again and again, over one connection."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError

from coatcheck.kafka.connection import connected
from coatcheck.settings import KafkaSettings

Offsets = Mapping[int, int]
"""By partition."""


class Tail:
    """For one caller at a time."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        # A question to the broker queues behind a fetch that is waiting for records, so fetches hardly wait.
        options = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "fetch_max_wait_ms": 1}
        async with connected(AIOKafkaConsumer, settings, request_timeout_ms=5000, **options) as consumer:
            yield cls(consumer)

    async def ends(self, *topics: str) -> list[Offsets]:
        """Where each topic ends at this moment."""
        # Asking for all topics, unlike asking for one, never creates it.
        if not set(topics) <= {partition.topic for partition in self._consumer.assignment()}:
            cluster = await self._consumer._client.fetch_all_metadata()
            if missing := set(topics) - cluster.topics():
                raise UnknownTopicOrPartitionError(min(missing))
        else:
            cluster = self._consumer._client.cluster
        partitions = {
            TopicPartition(topic, number) for topic in topics for number in cluster.partitions_for_topic(topic) or [0]
        }
        if partitions != self._consumer.assignment():
            self._consumer.assign(list(partitions))
            self._consumer.pause(*partitions)
        ends = await self._consumer.end_offsets(list(partitions))
        return [{number: end for (name, number), end in ends.items() if name == topic} for topic in topics]

    async def read(self, topic: str, starts: Offsets, ends: Offsets) -> AsyncIterator[list[ConsumerRecord]]:
        """A partition that now ends before its start was made anew or lost its tail, and is read whole."""
        for number, end in ends.items():
            partition, start = TopicPartition(topic, number), starts.get(number, 0)
            if start == end:
                continue
            self._consumer.seek(partition, start if start < end else 0)
            self._consumer.resume(partition)
            try:
                while await self._consumer.position(partition) < end:
                    fetched = await self._consumer.getmany(partition, timeout_ms=100, max_records=1000)
                    if records := [record for record in fetched.get(partition, ()) if record.offset < end]:
                        yield records
            finally:
                self._consumer.pause(partition)
