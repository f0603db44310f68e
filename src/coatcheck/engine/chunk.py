"""What an agent sees of the engine: a chunk of records, and the ways to answer them."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

from coatcheck.engine.backlog import Record
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.producing.outbox import Delivery, Message, Outbox
from coatcheck.messages.topics import DEAD_LETTERS

Chunks = AsyncIterable["Chunk"]
Work = Callable[["Chunk"], Awaitable[None]]


class Stage(NamedTuple):
    name: str
    topic: str
    capacity: int
    """Bytes of unfinished records at which the stage stops fetching."""


class Chunk:
    """Records that an agent handles together, inside `async with chunk:`.

    When that block ends, the records count as finished as soon as Kafka has all that was sent for them. An exception
    that leaves the block ends the worker, and the records are delivered again.
    """

    def __init__(
        self,
        records: list[Record],
        outbox: Outbox,
        supervise: Callable[["Chunk"], AbstractAsyncContextManager[None]] = lambda _: nullcontext(),
        *,
        is_alone: bool = False,
    ) -> None:
        self.records = records
        self.outbox = outbox
        self.is_alone = is_alone
        """The chunk is a single record in a task of its own, so it may wait without holding others up."""
        self.is_under_way = False
        self.has_sent = False
        self.detached: dict[Record, Work | None] = {}
        self._supervise = supervise
        self._blocks: list[AbstractAsyncContextManager[None]] = []
        self._deliveries: dict[Delivery, str] = {}

    async def __aenter__(self) -> None:
        # If `is_alone`, the engine has entered the chunk before the agent does. Only the outer block counts.
        self._blocks.append(nullcontext() if self._blocks else self._supervise(self))
        await self._blocks[-1].__aenter__()

    async def __aexit__(self, *error: Any) -> bool | None:
        return await self._blocks.pop().__aexit__(*error)

    def send(self, source: Record, topic: str, key: str | None, value: bytes, fallback: bytes | None = None) -> None:
        """`fallback` goes in place of a `value` that is too large for the topic."""
        self.has_sent = True
        message = Message(key.encode() if key else None, value, source.trace, source, fallback)
        self._deliveries[self.outbox.send(topic, message)] = topic

    async def delivered(self) -> dict[object, str]:
        """Waits for all that was sent so far. Returns the records whose output Kafka rejected, with the reason."""
        deliveries, self._deliveries = self._deliveries, {}
        rejected: dict[object, str] = {}
        for delivery, topic in deliveries.items():
            # Other chunks wait for the same delivery, so it must outlive this one's cancellation.
            refused = delivery.result() if delivery.done() else await asyncio.shield(delivery)
            if refused and topic == DEAD_LETTERS:
                raise CoatcheckError(f"{topic} does not take a dead letter: run `coatcheck topics apply`")
            rejected |= refused
        return rejected

    def detach(self, record: Record, work: Work) -> None:
        """Has `work` finish `record` in a chunk and a task of its own, so that the next chunk need not wait for it."""
        self.detached[record] = work

    def redo_alone(self, record: Record) -> None:
        """Runs the agent's body again from the top, in a task of its own, on a chunk of just `record`."""
        self.detached[record] = None


class Abandoned(Exception):
    """Raised by work that leaves its records to be delivered again, here or to the partition's next owner."""


CURRENT: ContextVar[Chunk | None] = ContextVar("chunk", default=None)


@contextmanager
def under_way() -> Iterator[None]:
    """Marks slow work that is worth finishing when its partition goes to another worker. Other work is cancelled."""
    if not (chunk := CURRENT.get()) or chunk.is_under_way:
        yield
        return
    chunk.is_under_way = True
    try:
        yield
    finally:
        chunk.is_under_way = False
