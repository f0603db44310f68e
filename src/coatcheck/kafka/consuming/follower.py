"""A consumer that misses nothing of one topic, while partitions are added, brokers die, or the topic is made anew."""

from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from coatcheck.kafka.consuming.ranges import log_ranges
from coatcheck.kafka.internals import connections_of, on_connection_lost
from coatcheck.kafka.metadata import known_leader, known_leaders


class _Fingerprint(NamedTuple):
    """Tells a record from another that has taken its offset."""

    offset: int
    timestamp: int
    size: int

    @classmethod
    def of(cls, record: ConsumerRecord) -> "_Fingerprint":
        return cls(record.offset, record.timestamp, record.serialized_value_size)


class Follower(AIOKafkaConsumer):  # type: ignore[misc]
    """Remembers each partition's last record, and reads it again whenever the log may have changed.

    Say that we have read up to offset 299. The broker restarts with only 200 records, and takes 350 more before we
    are back. Going on at 300 would skip 100 of them. But the record at 299 is not the one that we remember, so the
    partition is read from its start.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._topic = ""
        self._topic_id: bytes | None = None
        self._leaders: dict[TopicPartition, int | None] = {}
        self._last_read: dict[TopicPartition, _Fingerprint] = {}
        self._to_verify: set[TopicPartition] = set()
        self._cluster = connections_of(self).cluster
        on_connection_lost(connections_of(self), self._reread_last)

    async def follow(self, partitions: list[TopicPartition]) -> None:
        """Goes to the end of `partitions`, which are all that the topic has, and remembers their last records."""
        topic = partitions[0].topic
        self._topic_id = self._cluster.topic_ids.get(topic)
        ranges = await log_ranges(self, partitions)
        self.assign(partitions)
        unread = {partition for partition, (start, end) in ranges.items() if start < end}
        for partition, (_, end) in ranges.items():
            super().seek(partition, end - 1 if partition in unread else end)
        while unread:
            fetched = await super().getmany(*unread, timeout_ms=250)
            for partition, (first, *_) in fetched.items():
                if first.offset < ranges[partition].end:
                    self._last_read[partition] = _Fingerprint.of(first)
                super().seek(partition, min(first.offset + 1, ranges[partition].end))
            # A log can end in a transaction's marker, which is no record.
            unread = {each for each in unread - fetched.keys() if await self.position(each) == ranges[each].end - 1}
        self._topic, self._leaders = topic, {partition: known_leader(self, partition) for partition in partitions}
        self._cluster.add_listener(self._on_metadata)

    async def getmany(self, *partitions: TopicPartition, **options: Any) -> dict[TopicPartition, list[ConsumerRecord]]:
        fetched = await super().getmany(*partitions, **options)
        return {partition: new for partition, records in fetched.items() if (new := self._new(partition, records))}

    async def getone(self, *partitions: TopicPartition) -> ConsumerRecord:
        while True:
            record = await super().getone(*partitions)
            if self._new(TopicPartition(record.topic, record.partition), [record]):
                return record

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self._last_read.pop(partition, None)
        self._to_verify.discard(partition)
        super().seek(partition, offset)

    def _new(self, partition: TopicPartition, records: list[ConsumerRecord]) -> list[ConsumerRecord]:
        """Leaves out a record that was read again only to verify it."""
        last = _Fingerprint.of(records[-1])
        if partition in self._to_verify:
            self._to_verify.remove(partition)
            if _Fingerprint.of(records[0]) != self._last_read[partition]:
                self.seek(partition, 0)
                return []
            records = records[1:]
        self._last_read[partition] = last
        return records

    def _reread_last(self) -> None:
        for partition in self._leaders:
            if last := self._last_read.get(partition):
                self._to_verify.add(partition)
            super().seek(partition, last.offset if last else 0)

    def _on_metadata(self, cluster: Any) -> None:
        if not (leaders := known_leaders(self, self._topic)):
            return
        if is_new := cluster.topic_ids[self._topic] != self._topic_id:
            self._topic_id = cluster.topic_ids[self._topic]
            self._last_read.clear()
            self._to_verify.clear()
        else:
            leaders = dict.fromkeys(self._leaders) | leaders  # this broker may not know the newest partitions yet
        if is_new or leaders != self._leaders:
            self._leaders = leaders
            if leaders.keys() != self.assignment():
                self.assign(list(leaders))
            self._reread_last()
