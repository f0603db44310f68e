"""What a stage sees of the engine."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

from coatcheck.engine.backlog import Record
from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.kafka.producing.outbox import Delivery, Message, Outbox
from coatcheck.messages.topics import DEAD_LETTERS

Work = Callable[["Chunk"], Awaitable[None]]


class Chunk:
    """Records that are handled together. They are finished once all that was sent for them is delivered."""

    def __init__(
        self,
        records: list[Record],
        outbox: Outbox,
        *,
        is_detached: bool = False,
        set_aside: Callable[[Record], AbstractAsyncContextManager[object]] = nullcontext,
    ) -> None:
        self.is_detached = is_detached
        self.is_under_way = False
        self.has_sent = False
        self.set_aside = set_aside
        """For a long wait with a large record, whose value must not be used meanwhile. May raise `Abandoned`."""
        self.records = records
        self.outbox = outbox
        self._deliveries: dict[Delivery, str] = {}
        self.detached: list[tuple[Record, Work]] = []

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
        """Gives `record` a chunk and a task of its own, so that slow work on it holds up no other."""
        self.detached.append((record, work))


class Abandoned(Exception):
    """Raised by work that leaves its records to be delivered again, here or to the partition's next owner."""


CURRENT: ContextVar[Chunk | None] = ContextVar("chunk", default=None)


@contextmanager
def under_way() -> Iterator[None]:
    """Marks slow work that is worth finishing when its partition goes. Work that merely waits is cancelled then."""
    if not (chunk := CURRENT.get()) or chunk.is_under_way:
        yield
        return
    chunk.is_under_way = True
    try:
        yield
    finally:
        chunk.is_under_way = False


class Stage(Protocol):
    name: str
    topic: str
    capacity: int
    """Bytes of unfinished records at which the stage stops fetching."""

    async def handle(self, chunk: Chunk) -> None:
        """Any exception ends the worker, with the chunk unfinished."""

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        """Answers for a record that will not be served."""
