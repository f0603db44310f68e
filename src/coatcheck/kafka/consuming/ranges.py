"""A topic's partitions, the offsets that they hold, and reading what lies between two offsets."""

from collections.abc import AsyncGenerator, Collection, Mapping
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.metadata import fetch_leaders, until_answered
from coatcheck.messages.topics import RESPONSES


class Range(NamedTuple):
    start: int
    end: int
    """The offset after the last record."""


async def partitions_of(consumer: AIOKafkaConsumer, topic: str) -> list[TopicPartition]:
    """Waits while Kafka is away."""
    if not (leaders := await until_answered(fetch_leaders, consumer, topic)):
        option = f" --reply-topic {topic}" if topic.startswith(f"{RESPONSES}.") else ""
        raise CoatcheckError(
            f"topic {topic} does not exist or is not ours to read: run `coatcheck topics apply{option}`"
        )
    return list(leaders)


async def log_ranges(consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Range]:
    """The offsets that each partition holds now."""
    starts = await consumer.beginning_offsets(list(partitions))
    ends = await consumer.end_offsets(list(partitions))
    return {partition: Range(starts[partition], ends[partition]) for partition in partitions}


def assign_paused(consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]) -> None:
    consumer.assign(list(partitions))
    consumer.pause(*partitions)
    for partition in partitions:
        consumer.seek(partition, 0)  # or aiokafka asks for an offset, and logs an error if the topic is very new


async def read_ranges(
    consumer: AIOKafkaConsumer, ranges: Mapping[TopicPartition, Range], *, may_shrink: bool = False
) -> AsyncGenerator[list[ConsumerRecord]]:
    """Batches from some partitions of one topic, in no order across them. They must be assigned, and are left paused.

    If a partition loses records meanwhile, this waits until it has grown to its range's end again. With `may_shrink`,
    it stops at the partition's new end instead.
    """
    ends = {partition: end for partition, (start, end) in ranges.items() if start < end}
    for partition in ends:
        consumer.seek(partition, ranges[partition].start)
        consumer.resume(partition)
    try:
        while ends:
            fetched = await consumer.getmany(*ends, timeout_ms=500, max_records=1000)
            for partition, records in fetched.items():
                if wanted := [record for record in records if record.offset < ends[partition]]:
                    yield wanted
            if may_shrink and not fetched:
                existing = set(await partitions_of(consumer, min(ends).topic))
                now = await consumer.end_offsets([each for each in ends if each in existing])
                ends = {partition: min(end, ends[partition]) for partition, end in now.items()}
            for partition in [each for each in ends if await consumer.position(each) >= ends[each]]:
                consumer.pause(partition)
                del ends[partition]
    finally:
        consumer.pause(*ends)
