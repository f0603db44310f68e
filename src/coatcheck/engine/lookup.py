"""Looking up offsets and single records, on a connection apart from the consumer that reads in order."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from coatcheck.engine.progress.notes import Bookmark
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.ranges import Range, log_ranges
from coatcheck.kafka.metadata import fetch_leaders
from coatcheck.settings import KafkaSettings

_TIMEOUT = 5


class Lookup:
    """Its methods raise `KafkaError` or `TimeoutError` while Kafka is away."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._reading = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        options = {
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "request_timeout_ms": _TIMEOUT * 1000,
            "fetch_max_wait_ms": 50,
            # Kafka always sends at least one batch, which is all that we need.
            "max_partition_fetch_bytes": 1,
        }
        async with connected(AIOKafkaConsumer, settings, **options) as consumer:
            yield cls(consumer)

    async def leaders(self, topic: str) -> dict[TopicPartition, int | None]:
        return await fetch_leaders(self._consumer, topic)

    async def ranges(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Range]:
        return await log_ranges(self._consumer, partitions)

    async def record(self, partition: TopicPartition, bookmark: Bookmark) -> ConsumerRecord | None:
        """The record, if the log still has it."""
        async with self._reading, asyncio.timeout(_TIMEOUT):
            if bookmark.offset >= (await self._consumer.end_offsets([partition]))[partition]:
                return None
            self._consumer.assign([partition])
            self._consumer.seek(partition, bookmark.offset)
            try:
                while await self._consumer.position(partition) == bookmark.offset:
                    for [record] in (await self._consumer.getmany(timeout_ms=100, max_records=1)).values():
                        return record if (record.offset, record.timestamp) == bookmark else None
            except OffsetOutOfRangeError:
                pass
            finally:
                self._consumer.pause(partition)
            return None

    async def divergences(
        self, bookmarks: Mapping[TopicPartition, Bookmark], ranges: Mapping[TopicPartition, Range]
    ) -> dict[TopicPartition, int]:
        """For each log that has lost its bookmarked record, the offset from which it holds records that are new.

        That is its first record with a later timestamp. A log that was read up to offset 300 at noon, and now has a
        record of 12:05 at offset 250, is new from there on.
        """
        now = int(time.time() * 1000)
        times = {each: max(mark.timestamp, 0) for each, mark in bookmarks.items() if mark.offset >= ranges[each].start}
        same = await self._consumer.offsets_for_times(times)
        later = await self._consumer.offsets_for_times({each: min(at + 1, now) for each, at in times.items()})
        found = {}
        for partition in times:
            bookmark, (start, end) = bookmarks[partition], ranges[partition]
            first_new = min(later[partition].offset, end) if later[partition] else end
            has_its_time = same[partition] and same[partition].timestamp == bookmark.timestamp
            # Producers' clocks differ, so only the record itself can confirm a suspicion.
            if (first_new > bookmark.offset and has_its_time) or await self.record(partition, bookmark):
                continue
            # Retention may have taken it meanwhile.
            if bookmark.offset >= (await self.ranges([partition]))[partition].start:
                found[partition] = first_new if first_new <= bookmark.offset else start
        return found
