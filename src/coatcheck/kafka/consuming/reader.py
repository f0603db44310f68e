"""Reading a whole topic: what is written from now on, or what it already holds."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from datetime import datetime

from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.follower import Follower
from coatcheck.kafka.consuming.ranges import Range, assign_paused, partitions_of, read_ranges
from coatcheck.settings import KafkaSettings

_TIMEOUT = 60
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
            async with asyncio.timeout(_TIMEOUT):
                await follower.follow(await partitions_of(follower, topic))
        except (KafkaError, TimeoutError) as error:
            raise CoatcheckError(f"cannot read {topic}: {type(error).__name__}") from None
        yield follower


async def history(
    settings: KafkaSettings, topic: str, *, since: datetime | None = None, offsets: Mapping[int, int] | None = None
) -> AsyncIterator[ConsumerRecord]:
    """What `topic` holds now, in no order across partitions. `offsets` picks partitions, and a start in each."""
    async with connected(AIOKafkaConsumer, settings, **_OPTIONS) as consumer:
        ends = await consumer.end_offsets(await partitions_of(consumer, topic))
        if offsets is not None:
            starts = {partition: offsets.get(partition.partition, end) for partition, end in ends.items()}
        elif since:
            found = await consumer.offsets_for_times(dict.fromkeys(ends, max(int(since.timestamp() * 1000), 0)))
            starts = {partition: first.offset if first else ends[partition] for partition, first in found.items()}
        else:
            starts = await consumer.beginning_offsets(list(ends))
        assign_paused(consumer, ends)
        ranges = {partition: Range(starts[partition], end) for partition, end in ends.items()}
        async with aclosing(read_ranges(consumer, ranges, may_shrink=True)) as batches:
            async for records in batches:
                for record in records:
                    yield record
