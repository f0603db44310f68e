"""Reading a topic outside any consumer group."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.follower import Follower
from coatcheck.messages.topics import RESPONSES
from coatcheck.settings import KafkaSettings

_PATIENCE = 60
_OPTIONS = {
    "isolation_level": "read_committed",
    "auto_offset_reset": "earliest",
    "enable_auto_commit": False,
    "fetch_max_wait_ms": 250,
    "metadata_max_age_ms": 1000,
}


@asynccontextmanager
async def reading(settings: KafkaSettings, topic: str) -> AsyncIterator[Follower]:
    """A consumer of all that is written to `topic` from now on. After Kafka has lost records, others may come twice."""
    async with connected(Follower, settings, **_OPTIONS) as follower:
        try:
            async with asyncio.timeout(_PATIENCE):
                await follower.follow(await _partitions(follower, topic))
        except (KafkaError, TimeoutError) as error:
            raise CoatcheckError(f"cannot read {topic}: {type(error).__name__}") from None
        yield follower


async def history(
    settings: KafkaSettings, topic: str, *, since: datetime | None = None, offsets: Mapping[int, int] | None = None
) -> AsyncIterator[ConsumerRecord]:
    """What `topic` holds now, in no order across partitions. `offsets` picks partitions, and a start in each."""
    async with connected(AIOKafkaConsumer, settings, **_OPTIONS) as consumer:
        ends = await consumer.end_offsets(await _partitions(consumer, topic))
        if offsets is not None:
            starts = {partition: offsets.get(partition.partition, end) for partition, end in ends.items()}
        elif since:
            found = await consumer.offsets_for_times(dict.fromkeys(ends, max(int(since.timestamp() * 1000), 0)))
            starts = {partition: first.offset if first else ends[partition] for partition, first in found.items()}
        else:
            starts = await consumer.beginning_offsets(list(ends))
        unread = {partition for partition in ends if starts[partition] < ends[partition]}
        if unread:
            consumer.assign(unread)
        for partition in unread:
            consumer.seek(partition, starts[partition])
        while unread:
            fetched = await consumer.getmany(*unread, timeout_ms=500)
            for partition, records in fetched.items():
                for record in records:
                    if record.offset < ends[partition]:
                        yield record
            if not fetched:  # the topic may have been made anew, or have lost its tail
                unread &= set(await _partitions(consumer, topic))
                for partition, end in (await consumer.end_offsets(list(unread))).items():
                    ends[partition] = min(end, ends[partition])
            for partition in list(unread):
                if await consumer.position(partition) >= ends[partition]:
                    consumer.pause(partition)
                    unread.remove(partition)


async def _partitions(consumer: Any, topic: str) -> list[TopicPartition]:
    consumer._client.set_topics([topic])
    while not await consumer._client.force_metadata_update():
        pass  # Kafka is away, and each try ends with a pause
    if not (numbers := consumer.partitions_for_topic(topic)):
        option = f" --reply-topic {topic}" if topic.startswith(f"{RESPONSES}.") else ""
        raise CoatcheckError(
            f"topic {topic} does not exist or is not ours to read: run `coatcheck topics apply{option}`"
        )
    return [TopicPartition(topic, number) for number in numbers]
