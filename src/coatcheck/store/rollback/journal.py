"""What Kafka keeps about Redis: the number of each tenant's last change, and every deletion and erasure.

Redis can go back in time, by a restore or a fail-over. Kafka then still knows what had been confirmed.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple, Self

from aiokafka.errors import KafkaError, UnknownTopicOrPartitionError
from pydantic import TypeAdapter, ValidationError

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.consuming.tail import PartitionOffsets, Tail
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.messages import topics
from coatcheck.messages.erasures import Erasure
from coatcheck.settings import KafkaSettings
from coatcheck.store.redis.errors import StoreError, StoreUnavailable

_TIMEOUT = 30
_WAIT_FOR_A_TOPIC = 5
_EXISTS = ("exists", b"")
_ERASURE = TypeAdapter[Erasure](Erasure)


class Witness(NamedTuple):
    """Kafka's record that a tenant's change with this number was confirmed."""

    number: int
    exists: bool
    """False after the tenant was erased, and in a record that does not say."""


class JournalUnavailable(StoreUnavailable):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, server="Kafka, which witnesses every change,")


class Journal:
    """Connects on first use, so that commands which only read Redis need no Kafka."""

    def __init__(self, settings: KafkaSettings, connections: AsyncExitStack) -> None:
        self._settings = settings
        self._connections = connections
        self._connecting = asyncio.Lock()
        self._tail: Tail | None = None
        self._outbox: Outbox | None = None
        self._versions_end: PartitionOffsets = {}
        self.erasures_end: PartitionOffsets = {}
        self.erasures_id = ""
        self.highest: dict[str, Witness] = {}
        self.last: dict[str, Witness] = {}
        """Compaction keeps a tenant's last record, which after a race is not its highest."""

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        async with AsyncExitStack() as connections:
            yield cls(settings, connections)

    async def catch_up(self) -> None:
        """Reads `ai.tenant-versions` to its end, and notes where `ai.erasures` ends. For one caller at a time."""
        async with _reaching_kafka():
            if self._tail is None:
                self._tail = await self._connections.enter_async_context(Tail.open(self._settings))
            ends, self.erasures_end = await self._tail.ends(topics.TENANT_VERSIONS, topics.ERASURES)
            starts, self.erasures_id = self._versions_end, self._tail.id_of(topics.ERASURES)
            if any(ends.get(partition, 0) < offset for partition, offset in starts.items()):
                starts, self.last = {}, {}
            async for records in self._tail.read(topics.TENANT_VERSIONS, starts, ends):
                for record in records:
                    with suppress(ValueError):
                        witness = Witness(int(record.value or b""), _EXISTS in record.headers)
                        self.last[name := (record.key or b"").decode()] = witness
                        self.highest[name] = max(witness, self.highest.get(name, witness))
            self._versions_end = ends

    async def erasures_since(self, starts: PartitionOffsets) -> AsyncIterator[list[Erasure]]:
        """Up to where the topic ended at the last `catch_up`."""
        assert self._tail
        batches = self._tail.read(topics.ERASURES, starts, self.erasures_end)
        while True:
            async with _reaching_kafka():
                records = await anext(batches, None)
            if records is None:
                return
            erasures = []
            for record in records:
                with suppress(ValidationError):  # not one of ours
                    erasures.append(_ERASURE.validate_json(record.value or b""))
            yield erasures

    async def topic_ids(self) -> dict[str, str]:
        """After `catch_up`."""
        assert self._tail
        async with _reaching_kafka():
            return await self._tail.all_ids()

    async def witness(self, witnesses: Mapping[str, Witness]) -> None:
        messages = [
            Message(name.encode(), b"%d" % number, [_EXISTS] * exists) for name, (number, exists) in witnesses.items()
        ]
        await self._write(topics.TENANT_VERSIONS, messages)

    async def record(self, erasures: Iterable[Erasure]) -> None:
        messages = [Message(erasure.tenant.encode(), erasure.model_dump_json().encode()) for erasure in erasures]
        await self._write(topics.ERASURES, messages)

    async def audit(self, name: str, events: Iterable[bytes]) -> None:
        await self._write(topics.AUDIT, [Message(name.encode(), event) for event in events])

    async def _write(self, topic: str, messages: list[Message]) -> None:
        if not messages:
            return
        async with _reaching_kafka():
            async with self._connecting:
                if self._outbox is None:
                    self._outbox = await self._connections.enter_async_context(
                        Outbox.open(self._settings, patience=_WAIT_FOR_A_TOPIC)
                    )
            for delivery in {self._outbox.send(topic, message) for message in messages}:
                for reason in (await asyncio.shield(delivery)).values():
                    raise JournalUnavailable(f"did not take a record for {topic}: {reason}")


@asynccontextmanager
async def _reaching_kafka() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_TIMEOUT):
            yield
    except StoreError:
        raise
    except UnknownTopicOrPartitionError:
        names = f"{topics.TENANT_VERSIONS} or {topics.ERASURES}"
        raise JournalUnavailable(f"lacks {names}, or hides it from us: run `coatcheck topics apply`") from None
    except CoatcheckError as error:
        raise JournalUnavailable(f"is not there: {error}") from None
    except (KafkaError, TimeoutError) as error:
        raise JournalUnavailable(f"failed: {type(error).__name__}") from None
