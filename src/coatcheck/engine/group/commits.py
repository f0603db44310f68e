"""Reading and writing a consumer group's offsets, with their notes.

aiokafka's own calls retry without end, wait behind a rebalance, and take a coordinator that is still loading for one
that has no offsets. These make one attempt, on connections of their own.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    OffsetMetadataTooLargeError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.connection import connected
from coatcheck.kafka.internals import connections_of
from coatcheck.settings import KafkaSettings

_REQUEST_TIMEOUT_MS = 4000
_NOT_ALLOWED = "run `coatcheck topics apply --acls`"
_REMEDIES = {
    GroupAuthorizationFailedError: _NOT_ALLOWED,
    TopicAuthorizationFailedError: _NOT_ALLOWED,
    OffsetMetadataTooLargeError: "raise the brokers' offset.metadata.max.bytes to 4096",
}

Commit = tuple[int, str]
"""An offset and its note."""


class Member(NamedTuple):
    """Who commits. Kafka refuses a member of an earlier generation. The default serves for a group with no members."""

    generation: int = -1
    id: str = ""


class Commits:
    """Raises `KafkaError` for a failure that passes, and `CoatcheckError` for one that needs an operator."""

    def __init__(self, admin: AIOKafkaAdminClient) -> None:
        self._admin = admin
        self._coordinators: dict[str, int] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        async with connected(AIOKafkaAdminClient, settings, request_timeout_ms=_REQUEST_TIMEOUT_MS) as admin:
            yield cls(admin)

    async def read(self, group: str, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Commit]:
        """Leaves out partitions that have no commit."""
        request = OffsetFetchRequest(group, _by_topic((each.topic, each.partition) for each in partitions))
        async with self._coordinator_of(group) as node:
            response = await connections_of(self._admin).send(node, request)
            _check([response.error_code, *(row[-1] for _, rows in response.topics for row in rows)])
        return {
            TopicPartition(topic, number): (offset, note or "")
            for topic, rows in response.topics
            for number, offset, note, _ in rows
            if offset >= 0 or note
        }

    async def write(self, group: str, commits: Mapping[TopicPartition, Commit], member: Member) -> None:
        topics = _by_topic((each.topic, (each.partition, *commit)) for each, commit in commits.items())
        request = OffsetCommitRequest(group, *member, OffsetCommitRequest.DEFAULT_RETENTION_TIME, topics)
        async with self._coordinator_of(group) as node:
            response = await connections_of(self._admin).send(node, request)
            codes = {code for _, rows in response.topics for _, code in rows}
            # A report on a partition that is gone, as its topic was made anew with fewer, would fail for ever.
            _check(codes - {UnknownTopicOrPartitionError.errno} if member == Member() else codes)

    async def count_members(self, group: str) -> int:
        async with self._coordinator_of(group) as node:
            [response] = await self._admin.describe_consumer_groups([group], node)
            code, _, _, _, _, members, *_ = response.groups[0]
            _check([code])
        return len(members)

    @asynccontextmanager
    async def _coordinator_of(self, group: str) -> AsyncIterator[int]:
        try:
            if (node := self._coordinators.get(group)) is None:
                node = await self._admin.find_coordinator(group)
            yield node
            self._coordinators[group] = node
        except asyncio.CancelledError:
            self._coordinators.pop(group, None)
            raise
        except (KafkaError, OSError) as error:
            self._coordinators.pop(group, None)
            cause = type(error)
            if cause in _REMEDIES:
                raise CoatcheckError(f"group {group}: {cause.__name__}: {_REMEDIES[cause]}") from None
            raise KafkaError(cause.__name__) from None


def _check(codes: Iterable[int]) -> None:
    for code in filter(None, codes):
        raise for_code(code)()


def _by_topic(rows: Iterable[tuple[str, Any]]) -> list[tuple[str, list[Any]]]:
    topics: dict[str, list[Any]] = {}
    for topic, row in rows:
        topics.setdefault(topic, []).append(row)
    return list(topics.items())
