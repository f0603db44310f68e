"""Consuming one topic. An offset is committed only when its record is finished."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from coatcheck.engine.backlog import Backlog, Record
from coatcheck.engine.chunk import Abandoned, Stage
from coatcheck.engine.group.commits import Commits
from coatcheck.engine.group.membership import Membership
from coatcheck.engine.log_watch import LogWatch
from coatcheck.engine.lookup import Lookup
from coatcheck.engine.progress.notes import Bookmark, Note
from coatcheck.engine.progress.partition import Progress
from coatcheck.kafka.metadata import known_leader
from coatcheck.settings import KafkaSettings

COMMIT_INTERVAL = 0.2
_LOG_APPEND_TIME = 1
_TASK_BYTES = 8000
"""Roughly what a record that is set aside still holds."""


def consumer_options(group: str, settings: KafkaSettings) -> dict[str, object]:
    return {
        "group_id": group,
        "enable_auto_commit": False,
        # An offset that the log does not have means a loss, which must not pass unseen.
        "auto_offset_reset": "none",
        "isolation_level": "read_committed",
        "session_timeout_ms": int(settings.session_timeout * 1000),
        # Workers learn of a rebalance from their heartbeats, and all wait for the last.
        "heartbeat_interval_ms": 500,
        # Joining the group may take a session. A broker that takes longer than that has hung.
        "request_timeout_ms": int(settings.session_timeout * 1000) + 4000,
        # A full worker stops fetching on purpose. The health endpoint tells whether it is stuck.
        "max_poll_interval_ms": 2**31 - 1,
        "fetch_max_bytes": 4 * 2**20,
        "fetch_max_wait_ms": 250,
        "metadata_max_age_ms": 2000,
    }


class Intake:
    def __init__(self, stage: Stage, consumer: AIOKafkaConsumer, commits: Commits, lookup: Lookup) -> None:
        self.membership = Membership(consumer, commits, lookup, stage.name)
        self.watch = LogWatch(stage, self.membership, lookup, self._disown)
        self._consumer = consumer
        self._lookup = lookup
        self._owned = self.membership.owned
        self._capacity = self._room = stage.capacity
        self._weights: dict[Record, int] = {}
        """All records that are fetched and not finished."""
        self._has_room = asyncio.Event()
        self._has_records = asyncio.Event()
        self._backlog = Backlog()
        self._is_closed = False
        consumer.subscribe([stage.topic], listener=self.membership)

    @property
    def assigned(self) -> bool:
        return self.membership.active.is_set() and not self._is_closed

    async def take(self) -> list[Record]:
        """The next chunk. Until `step_aside` is called, no worker begins a later record of the same partitions."""
        while True:
            await self.membership.active.wait()
            if not self._backlog or self._is_closed:
                self._has_records.clear()
                await self._has_records.wait()
                continue
            records = self._backlog.take()
            self.release([record for record in records if record.progress.is_revoked])
            if records := [record for record in records if not record.progress.is_revoked]:
                for record in records:
                    record.progress.in_hand.add(record.offset)
                    record.progress.in_line = record.offset
                return records

    def step_aside(self, records: Iterable[Record]) -> None:
        for record in records:
            record.progress.in_line = None

    def close(self) -> None:
        """Tells work that has not begun to leave its record to the next worker."""
        self._is_closed = True
        for progress in self._owned.values():
            progress.is_revoked = True

    async def disconnect(self) -> None:
        """Leaves the group, so that the others take the partitions without waiting for our session to end."""
        await self._consumer.stop()

    async def commit(self) -> None:
        if self.assigned:
            await self.membership.commit()

    def has_leader(self, partition: TopicPartition) -> bool:
        return known_leader(self._consumer, partition) is not None

    def finish(self, records: Collection[Record]) -> None:
        for record in records:
            record.progress.finish(record.offset)
        self._make_room(sum(map(self._weights.pop, records)))

    def release(self, records: Collection[Record]) -> None:
        """Lets go of unfinished records. They will be delivered again."""
        for record in records:
            record.progress.give_back(record.offset)
        self._make_room(sum(map(self._weights.pop, records)))

    @asynccontextmanager
    async def set_aside(self, record: Record) -> AsyncIterator[None]:
        """While a large record waits, its value may stay in Kafka, so that there is room to fetch others."""
        if self._room > self._capacity // 2:
            yield
            return
        record.value = b""
        self._reweigh(record, _TASK_BYTES)
        yield
        partition, bookmark = TopicPartition(record.topic, record.partition), Bookmark(record.offset, record.timestamp)
        try:
            again = await self._lookup.record(partition, bookmark)
        except (KafkaError, TimeoutError):
            again = None
        if not again:
            raise Abandoned
        record.value = again.value
        self._reweigh(record, record.weight)

    def lag(self) -> int:
        if not self.assigned:
            return 0
        return sum(progress.finished.count_missing(0, self._end_of(each)) for each, progress in self._owned.items())

    async def keep_fetching(self) -> None:
        while True:
            while self._room <= 0:
                self._has_room.clear()
                await self._has_room.wait()
            await self.membership.active.wait()
            self._steer()
            try:
                fetched = await self._consumer.getmany(timeout_ms=100, max_records=2000)
            except OffsetOutOfRangeError as error:
                self.watch.out_of_range(error.args[0])
            except NoOffsetForPartitionError:
                pass  # we seek in each partition ourselves
            except KafkaError as error:
                self.membership.recover(error)
            else:
                for partition, batch in fetched.items():
                    self._admit(partition, batch)

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_INTERVAL)
            self.membership.check()
            for partition, progress in self._owned.items():
                if self.assigned and not progress.must_seek:
                    # With a valid position, as after each seek, this does not wait.
                    progress.pass_to(await self._consumer.position(partition))
            await self.commit()

    def _admit(self, partition: TopicPartition, batch: list[ConsumerRecord]) -> None:
        # During a rebalance, or behind a record that has come back, these are fetched again after a seek.
        if not self.assigned or (progress := self._owned[partition]).must_seek:
            return
        now, progress.starts_a_fetch = time.monotonic(), True
        for raw in batch:
            if progress.admit(raw.offset, raw.timestamp):
                place = raw.topic, raw.partition, raw.offset, raw.timestamp
                record = Record(*place, raw.key, raw.value or b"", raw.headers, progress, now)
                record.has_broker_time = raw.timestamp_type == _LOG_APPEND_TIME
                self._weights[record] = weight = record.weight
                self._room -= weight
                self._backlog.add(record)
        self._has_records.set()
        if (wanted := progress.first_wanted(progress.next_offset)) > progress.next_offset:
            self._seek(partition, wanted)

    def _steer(self) -> None:
        """Pauses, resumes or seeks each partition, as its `Progress` asks."""
        if not self.assigned:
            return
        for partition, progress in self._owned.items():
            if progress.must_wait or progress.is_out_of_range:
                self._consumer.pause(partition)
                progress.must_seek = True
            elif progress.must_seek:
                self._seek(partition, progress.first_wanted())
                self._consumer.resume(partition)
                progress.must_seek = False

    def _seek(self, partition: TopicPartition, offset: int) -> None:
        self._consumer.seek(partition, offset)
        self._owned[partition].next_offset = offset

    def _disown(self, progress: Progress, start: int, end: int) -> None:
        """After a rewind, records of the old log are still served, but must not mark their offsets as finished."""
        nobody = Progress(0, Note())
        for record in self._weights:
            if record.progress is progress and start <= record.offset < end:
                record.progress = nobody
        progress.in_line = None

    def _reweigh(self, record: Record, weight: int) -> None:
        self._make_room(self._weights[record] - weight)
        self._weights[record] = weight

    def _make_room(self, size: int) -> None:
        self._room += size
        if self._room > 0:
            self._has_room.set()

    def _end_of(self, partition: TopicPartition) -> int:
        return max(self._consumer.highwater(partition) or 0, self.watch.ends.get(partition, 0))
