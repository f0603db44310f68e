"""Writing batches to Kafka, once each.

aiokafka's idempotent producer does not survive a rejected batch, and retries a deleted partition for ever.
This one numbers its batches itself, so that it can give one up and go on with the next.
"""

import asyncio
import functools
import itertools
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.partitioner import murmur2
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import InitProducerIdRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from coatcheck.batching import batched
from coatcheck.kafka.internals import tracked_topics
from coatcheck.kafka.metadata import PAUSE, ask_any_broker, describe_config, fetch_leaders, known_leader
from coatcheck.messages.envelope import Headers
from coatcheck.messages.topics import RESPONSES

log = logging.getLogger(__name__)

TOO_LARGE: str = errors.MessageSizeTooLargeError.__name__
"""The reason given for a message that is over its topic's limit."""

_BATCH_BYTES = 512 * 1024
_REQUEST_BYTES = 2 * _BATCH_BYTES
_RECORD_OVERHEAD = 200
_ALL_REPLICAS, _REPLICATION_MS = -1, 10_000
_MAX_EPOCH, _MAX_SEQUENCE = 2**15 - 1, 2**31 - 1
_REPLY_TOPIC_PATIENCE = 10
# The partition does not know our last batch: its topic is new, or its log has lost its tail.
_OUT_OF_STEP = (errors.OutOfOrderSequenceNumber, errors.UnknownProducerId, errors.InvalidProducerEpoch)
# The error codes that no second try mends, with the reasons that we give. Any other error may pass.
_REJECTIONS = {
    error.errno: error.__name__
    for error in (
        errors.CorruptRecordException,
        errors.InvalidTopicError,
        errors.TopicAuthorizationFailedError,
        errors.ClusterAuthorizationFailedError,
        errors.InvalidTimestampError,
        errors.UnsupportedForMessageFormatError,
        errors.PolicyViolationError,
    )
} | {
    errors.MessageSizeTooLargeError.errno: TOO_LARGE,
    errors.RecordListTooLargeError.errno: TOO_LARGE,
    87: "InvalidRecord",
}


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    source: object = None
    """Handed back if the topic will not take this message."""
    fallback: bytes | None = None
    """A smaller value, which is sent instead if `value` is over the topic's limit."""


class _Numbering(NamedTuple):
    """What identifies a batch. A broker drops one whose numbers it has seen, so sending it again is safe."""

    producer_id: int
    epoch: int
    sequence: int = 0


@dataclass(slots=True)
class _Batch:
    messages: list[Message]
    numbering: _Numbering | None = None
    """The same on each try. If the batch is given up, its partition goes on with a fresh numbering."""

    @property
    def size(self) -> int:
        return sum(map(_size_of, self.messages))

    def encode(self) -> bytes:
        assert self.numbering
        builder = DefaultRecordBatchBuilder(2, 0, 0, *self.numbering, batch_size=2**31 - 1)
        for offset, message in enumerate(self.messages):
            builder.append(offset, None, message.key, message.value, list(message.headers))
        return bytes(builder.build())


class _Shipment:
    """The messages of one delivery that Kafka has not answered for, in order, by partition."""

    def __init__(self, topic: str, messages: list[Message]) -> None:
        self.topic = topic
        self.unplaced = messages
        self.queues: dict[int, deque[_Batch]] = {}
        self.rejected: dict[object, str] = {}

    def place(self, partitions: int) -> None:
        """Queues each message for its key's partition, anew if that is gone. With no partitions, all are `unplaced`."""
        for gone in [partition for partition in self.queues if partition >= partitions]:
            self.unplaced += [message for batch in self.queues.pop(gone) for message in batch.messages]
        if not partitions:
            return
        shares: dict[int, list[Message]] = {}
        for message in self.unplaced:
            shares.setdefault(_hash(message.key) % partitions, []).append(message)
        self.unplaced = []
        for partition, share in shares.items():
            self.queues.setdefault(partition, deque()).extend(map(_Batch, batched(share, _BATCH_BYTES, _size_of)))

    def replace_first(self, partition: int, *parts: list[Message]) -> None:
        queue = self.queues[partition]
        queue.popleft()
        queue.extendleft(map(_Batch, reversed(parts)))
        if not queue:
            del self.queues[partition]

    def reject_first(self, partition: int, reason: str) -> None:
        """Halves the batch until the message at fault stands alone, so that its neighbours get through."""
        messages = self.queues[partition][0].messages
        if (half := len(messages) // 2) and reason != errors.TopicAuthorizationFailedError.__name__:
            self.replace_first(partition, messages[:half], messages[half:])
        elif reason == TOO_LARGE and (fallback := messages[0].fallback) is not None:
            self.replace_first(partition, [messages[0]._replace(value=fallback, fallback=None)])
        else:
            self.rejected |= {message.source: reason for message in messages}
            self.replace_first(partition)

    def reject_all(self, reason: str) -> None:
        self.place(0)
        self.rejected |= {message.source: reason for message in self.unplaced}
        self.unplaced = []


class Producer:
    """Waits for Kafka however long it is away, and `patience` seconds for a topic that is missing."""

    def __init__(self, client: AIOKafkaClient, patience: float) -> None:
        self._client = client
        self._patience = patience
        self._missing_since: dict[str, float] = {}
        self._next: dict[tuple[str, int], _Numbering] = {}
        self._unused: Iterator[_Numbering] = iter(())

    async def deliver(self, topic: str, messages: list[Message]) -> dict[object, str]:
        """The source of each message that Kafka will never take, with the reason. One call at a time for a topic."""
        shipment = _Shipment(topic, messages)
        while shipment.unplaced or shipment.queues:
            if partitions := self._client.cluster.partitions_for_topic(topic):
                self._missing_since.pop(topic, None)
                shipment.place(len(partitions))
                if not await self._send_first_batches(shipment):
                    await asyncio.sleep(PAUSE)
                    await self._client.force_metadata_update()
            elif reason := await self._look_for(topic):
                shipment.reject_all(reason)
        if shipment.rejected:
            log.warning("Kafka rejected messages", extra={"topic": topic, "reason": min(shipment.rejected.values())})
        return shipment.rejected

    async def _look_for(self, topic: str) -> str | None:
        """Asks for a topic that we do not know. Returns the reason for giving it up, once it is time to."""
        try:
            if await fetch_leaders(self._client, topic):
                return None
        except errors.KafkaError:
            return None
        if topic not in self._missing_since:
            self._missing_since[topic] = time.monotonic()
            log.warning("a topic is missing or is not ours to write", extra={"topic": topic})
        # A service may have deleted its reply topic for good, but ours are being made anew.
        patience = _REPLY_TOPIC_PATIENCE if _is_reply_topic(topic) else self._patience
        is_forbidden = topic in self._client.cluster.unauthorized_topics
        if not is_forbidden and time.monotonic() - self._missing_since[topic] < patience:
            return None
        self._client.set_topics(tracked_topics(self._client) - {topic})
        error = errors.TopicAuthorizationFailedError if is_forbidden else errors.UnknownTopicOrPartitionError
        return str(error.__name__)

    async def _send_first_batches(self, shipment: _Shipment) -> bool:
        """Sends each partition's first batch. False if one has to be tried again."""
        by_leader: dict[int | None, list[tuple[int, _Batch]]] = {}
        for partition, queue in list(shipment.queues.items()):
            batch = queue[0]
            if batch.size > _REQUEST_BYTES and await self._is_over_the_limit(shipment.topic, batch):
                shipment.reject_first(partition, TOO_LARGE)
                continue
            batch.numbering = (
                batch.numbering or self._next.pop((shipment.topic, partition), None) or await self._fresh_numbering()
            )
            leader = known_leader(self._client, TopicPartition(shipment.topic, partition))
            by_leader.setdefault(leader, []).append((partition, batch))
        sends = [
            self._send(shipment, leader, dict(batches))
            for leader, share in by_leader.items()
            for batches in batched(share, _REQUEST_BYTES, lambda each: each[1].size)
        ]
        return await sends[0] if len(sends) == 1 else all(await asyncio.gather(*sends))

    async def _is_over_the_limit(self, topic: str, batch: _Batch) -> bool:
        """A broker hangs up on a request that is far too large, which looks like an outage. So we ask first."""
        with suppress(errors.KafkaError, KeyError):
            limit = int((await describe_config(self._client, topic)).effective["max.message.bytes"])
            return batch.size - _RECORD_OVERHEAD > limit
        return False

    async def _send(self, shipment: _Shipment, leader: int | None, batches: dict[int, _Batch]) -> bool:
        if leader is None:
            return False
        encoded = [(partition, batch.encode()) for partition, batch in batches.items()]
        request = ProduceRequest(None, _ALL_REPLICAS, _REPLICATION_MS, [(shipment.topic, encoded)])
        # A broker works through a connection's requests one by one, so each of our topics has its own.
        connection = RESPONSES + ".*" if _is_reply_topic(shipment.topic) else shipment.topic
        try:
            [(_, answers)] = (await self._client.send(leader, request, group=connection)).topics
        except errors.KafkaError:
            return False
        settled = [self._settle(shipment, partition, code) for partition, code, *_ in answers]
        return all(settled)

    def _settle(self, shipment: _Shipment, partition: int, code: int) -> bool:
        """Acts on the broker's answer to a partition's first batch. False if that has to be tried again."""
        batch, outcome = shipment.queues[partition][0], errors.for_code(code)
        if outcome in (errors.NoError, errors.DuplicateSequenceNumber):
            assert batch.numbering
            producer_id, epoch, sequence = batch.numbering
            if (sequence := sequence + len(batch.messages)) < _MAX_SEQUENCE - _BATCH_BYTES:
                self._next[shipment.topic, partition] = _Numbering(producer_id, epoch, sequence)
            shipment.replace_first(partition)
        elif code in _REJECTIONS:
            shipment.reject_first(partition, _REJECTIONS[code])
        else:
            log.warning("a batch is tried again", extra={"topic": shipment.topic, "reason": outcome.__name__})
            if outcome in _OUT_OF_STEP:
                batch.numbering = None
            return False
        return True

    async def _fresh_numbering(self) -> _Numbering:
        """A partition accepts sequence 0 under any higher epoch, so one producer id serves for many fresh starts."""
        while (numbering := next(self._unused, None)) is None:
            try:
                answer = await ask_any_broker(self._client, InitProducerIdRequest(None, 0))
                outcome = errors.for_code(answer.error_code)
            except errors.KafkaError:
                outcome = errors.KafkaConnectionError
            if outcome is errors.NoError:
                epochs = range(answer.producer_epoch, _MAX_EPOCH)
                self._unused = map(_Numbering, itertools.repeat(answer.producer_id), epochs)
            elif outcome.retriable:
                await asyncio.sleep(PAUSE)
            else:  # this account may not write idempotently
                return _Numbering(-1, -1)
        return numbering


def _is_reply_topic(topic: str) -> bool:
    return topic.startswith(f"{RESPONSES}.")


@functools.lru_cache(maxsize=4096)
def _hash(key: bytes | None) -> int:
    """The partitioner of Java's client, and of aiokafka."""
    return int(murmur2(key or b"")) & 0x7FFFFFFF


def _size_of(message: Message) -> int:
    return len(message.value or b"") + _RECORD_OVERHEAD
