"""Consuming one topic. An offset is committed only when its record is finished."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError

from coatcheck.engine.backlog import Backlog, Record
from coatcheck.engine.progress import Note, Progress
from coatcheck.settings import KafkaSettings

log = logging.getLogger(__name__)

COMMIT_INTERVAL = 0.2
_PROBE_INTERVAL = 5
_CAREFUL_RECORDS = 2000
_LOG_APPEND_TIME = 1


def consumer_options(group: str, settings: KafkaSettings) -> dict[str, object]:
    return {
        "group_id": group,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "session_timeout_ms": int(settings.session_timeout * 1000),
        "heartbeat_interval_ms": 1000,
        # A full worker stops fetching on purpose. The health endpoint tells whether it is stuck.
        "max_poll_interval_ms": 2**31 - 1,
        "fetch_max_bytes": 4 * 2**20,
        "fetch_max_wait_ms": 250,
        "metadata_max_age_ms": 30_000,
    }


class Intake(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: AIOKafkaConsumer, topic: str, capacity: int) -> None:
        """`capacity` bounds the bytes of all records that are fetched and not finished."""
        self._consumer = consumer
        self._topic = topic
        self._room = capacity
        self._has_room = asyncio.Event()
        self._has_records = asyncio.Event()
        self._backlog = Backlog()
        self._progress: dict[TopicPartition, Progress] = {}
        self._committed: dict[TopicPartition, tuple[int, str]] = {}
        self._committing = asyncio.Lock()
        self._failure: Exception | None = None
        self._assigned = asyncio.Event()
        self._ends: dict[TopicPartition, int] = {}
        self.last_probe = time.monotonic()
        consumer.subscribe([topic], listener=self)

    @property
    def assigned(self) -> bool:
        return self._assigned.is_set()

    async def take(self) -> list[Record]:
        while True:
            while not self._backlog:
                self._has_records.clear()
                await self._has_records.wait()
            records = self._backlog.take()
            self.release([record for record in records if record.progress.lost])
            if records := [record for record in records if not record.progress.lost]:
                return records

    def close(self) -> None:
        """Tells work that has not begun to leave its record to the next worker."""
        for progress in self._progress.values():
            progress.lost = True

    def finish(self, records: Collection[Record]) -> None:
        for record in records:
            record.progress.finish(record.offset)
        self.release(records)

    def release(self, records: Iterable[Record]) -> None:
        """Lets go of records. Those that are not finished will be delivered again."""
        self._room += sum(record.weight for record in records)
        if self._room > 0:
            self._has_room.set()

    async def keep_fetching(self) -> None:
        while True:
            while self._room <= 0:
                self._has_room.clear()
                await self._has_room.wait()
            fetched = await self._consumer.getmany(timeout_ms=1000, max_records=2000)
            if self._failure:
                raise self._failure
            now = time.monotonic()
            for partition, batch in fetched.items():
                progress = self._progress[partition]
                for raw in batch:
                    if progress.admit(raw.offset):
                        place = raw.topic, raw.partition, raw.offset, raw.timestamp
                        record = Record(*place, raw.key, raw.value or b"", raw.headers, progress, now)
                        record.has_broker_time = raw.timestamp_type == _LOG_APPEND_TIME
                        self._room -= record.weight
                        self._backlog.add(record)
            self._has_records.set()

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_INTERVAL)
            if self.assigned:
                await self._pass_transaction_markers()
                await self.commit()

    async def keep_probing(self) -> None:
        """A full worker stops fetching, and so would learn neither of a growing backlog nor of an outage."""
        while True:
            await asyncio.sleep(_PROBE_INTERVAL)
            with suppress(KafkaError, TimeoutError):
                self._ends = await self._consumer.end_offsets(list(self._progress))
                self.last_probe = time.monotonic()

    async def commit(self, *, leaving: bool = False) -> bool:
        async with self._committing:
            due = {
                partition: checkpoint
                for partition, progress in self._progress.items()
                if (checkpoint := progress.checkpoint(leaving=leaving)) != self._committed.get(partition)
            }
            try:
                if due:
                    await self._consumer.commit(due)
            except (CommitFailedError, IllegalStateError):
                return False  # the group is rebalancing, and whoever gets the partition repeats a little
            self._committed |= due
            return True

    async def _pass_transaction_markers(self) -> None:
        """Markers and aborted records take up offsets, but are never delivered."""
        for partition, progress in list(self._progress.items()):
            if self.assigned and progress.next_offset < (self._consumer.last_stable_offset(partition) or 0):
                with suppress(IllegalStateError):  # the partition went while we asked
                    position = await self._consumer.position(partition)
                    progress.next_offset = max(progress.next_offset, position)

    def lag(self) -> int:
        if not self.assigned:
            return 0
        return sum(
            max(self._end_of(partition) - progress.next_offset, 0) + progress.unfinished
            for partition, progress in self._progress.items()
        )

    def _end_of(self, partition: TopicPartition) -> int:
        return max(self._consumer.highwater(partition) or 0, self._ends.get(partition, 0))

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        # Work in flight goes on: most partitions come straight back, and a paid reply is worth delivering anyway.
        self._assigned.clear()
        await self.commit(leaving=True)

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        # aiokafka hands out records without waiting for this callback.
        self._consumer.pause(*assigned)
        try:
            await self._take_over(assigned)
        except Exception as error:  # aiokafka would log this and carry on
            self._failure = error
            return
        self._consumer.resume(*assigned)
        self._assigned.set()
        log.info("partitions assigned", extra={"topic": self._topic, "partitions": len(assigned)})

    async def _take_over(self, assigned: set[TopicPartition]) -> None:
        # The public `committed()` leaves out the note.
        commits = await self._consumer._coordinator.fetch_committed_offsets(list(assigned))
        before, after = self._progress, {}
        for partition in assigned:
            offset, written = commits.get(partition, (0, ""))
            note = Note.read(written)
            if partition in before and before[partition].owner == note.owner:
                after[partition] = before.pop(partition)
                self._consumer.seek(partition, after[partition].next_offset)
            else:
                after[partition] = Progress(max(offset, 0), note)
        for progress in before.values():
            progress.lost = True
        self._progress, self._committed = after, {}
        await self._take_care_after_crashes()
        await self.commit()

    async def _take_care_after_crashes(self) -> None:
        if crashing := [partition for partition, progress in self._progress.items() if progress.keeps_crashing]:
            try:
                ends = await self._consumer.end_offsets(crashing)
            except KafkaError:
                return
            for partition, end in ends.items():
                progress = self._progress[partition]
                progress.careful_until = min(end, progress.next_offset + _CAREFUL_RECORDS)
