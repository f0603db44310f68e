"""A consumer that misses nothing of one topic, while partitions are added, brokers die, or the topic is made anew."""

from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.conn import CloseReason


class _Landmark(NamedTuple):
    """Tells a record from another that has taken its offset."""

    offset: int
    timestamp: int
    size: int

    @classmethod
    def of(cls, record: ConsumerRecord) -> "_Landmark":
        return cls(record.offset, record.timestamp, record.serialized_value_size)


class Follower(AIOKafkaConsumer):  # type: ignore[misc]
    """Remembers each partition's last record, and reads it again whenever the log may have changed.

    Say that we have read up to offset 299. The broker restarts with only 200 records, and takes 350 more before we
    are back. Going on at 300 would skip 100 of them. But the record at 299 is not the one that we remember, so the
    partition is read from its start.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._topic: str | None = None
        self._topic_id: bytes | None = None
        self._leaders: dict[TopicPartition, int | None] = {}
        self._landmarks: dict[TopicPartition, _Landmark] = {}
        self._in_doubt: set[TopicPartition] = set()
        # Each connection is given this callback when it is made.
        self._refresh_metadata = self._client._on_connection_closed
        self._client._on_connection_closed = self._on_connection_closed

    async def follow(self, partitions: list[TopicPartition]) -> None:
        """Goes to the end of `partitions`, which are all that the topic has."""
        topic = partitions[0].topic
        self._topic_id = self._client.cluster.topic_ids.get(topic)
        starts, ends = await self.beginning_offsets(partitions), await self.end_offsets(partitions)
        self.assign(partitions)
        unread = {partition for partition in partitions if starts[partition] < ends[partition]}
        for partition, end in ends.items():
            super().seek(partition, end - (partition in unread))
        while unread:
            fetched = await super().getmany(*unread, timeout_ms=250)
            for partition, (first, *_) in fetched.items():
                if first.offset < ends[partition]:
                    self._landmarks[partition] = _Landmark.of(first)
                super().seek(partition, min(first.offset + 1, ends[partition]))
            # A log can end in a transaction's marker, which is no record.
            unread = {each for each in unread - fetched.keys() if await self.position(each) == ends[each] - 1}
        self._topic, self._leaders = topic, self._leaders_of(set(partitions))
        self._client.cluster.add_listener(self._on_metadata)

    async def getmany(self, *partitions: TopicPartition, **options: Any) -> dict[TopicPartition, list[ConsumerRecord]]:
        fetched = await super().getmany(*partitions, **options)
        return {partition: new for partition, records in fetched.items() if (new := self._new(partition, records))}

    async def getone(self, *partitions: TopicPartition) -> ConsumerRecord:
        while True:
            record = await super().getone(*partitions)
            if self._new(TopicPartition(record.topic, record.partition), [record]):
                return record

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self._landmarks.pop(partition, None)
        self._in_doubt.discard(partition)
        super().seek(partition, offset)

    async def seek_to_beginning(self, *partitions: TopicPartition) -> None:
        for partition in partitions or self.assignment():
            self.seek(partition, 0)  # if retention has removed that, `auto_offset_reset` finds the start

    def _new(self, partition: TopicPartition, records: list[ConsumerRecord]) -> list[ConsumerRecord]:
        last = _Landmark.of(records[-1])
        if partition in self._in_doubt:
            self._in_doubt.remove(partition)
            if _Landmark.of(records[0]) != self._landmarks[partition]:
                self.seek(partition, 0)
                return []
            records = records[1:]
        self._landmarks[partition] = last
        return records

    def _go_back_to_landmarks(self) -> None:
        for partition in self.assignment():
            if landmark := self._landmarks.get(partition):
                self._in_doubt.add(partition)
            super().seek(partition, landmark.offset if landmark else 0)

    def _on_connection_closed(self, connection: object, reason: CloseReason | None) -> None:
        self._refresh_metadata(connection, reason)
        if self._topic and reason != CloseReason.SHUTDOWN:
            self._go_back_to_landmarks()

    def _on_metadata(self, cluster: Any) -> None:
        if not (numbers := cluster.partitions_for_topic(self._topic)):
            return
        partitions = {TopicPartition(self._topic, number) for number in numbers}
        if is_new := cluster.topic_ids[self._topic] != self._topic_id:
            self._topic_id = cluster.topic_ids[self._topic]
            self._landmarks.clear()
            self._in_doubt.clear()
        else:
            partitions |= self.assignment()  # this broker may not have heard of the newest yet
        if is_new or self._leaders_of(partitions) != self._leaders:
            self._leaders = self._leaders_of(partitions)
            if partitions != self.assignment():
                self.assign(partitions)
            self._go_back_to_landmarks()

    def _leaders_of(self, partitions: set[TopicPartition]) -> dict[TopicPartition, int | None]:
        return {partition: self._client.cluster.leader_for_partition(partition) for partition in partitions}
