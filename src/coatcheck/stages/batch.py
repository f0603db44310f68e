"""Taking many items through a series of steps, where one item's failure spares the rest."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Hashable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, TypeVar

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk, under_way
from coatcheck.engine.large_records import LARGE_BYTES
from coatcheck.errors import Refusal
from coatcheck.stages.refusing import as_refusal
from coatcheck.store.redis.errors import CommandFailed, StoreError, StoreFull

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
U = TypeVar("U")

_SECONDS_AT_A_STRETCH = 0.002
"""How long steps may run before the event loop gets control, so that Kafka's traffic keeps moving."""
_THREADS = ThreadPoolExecutor(2, "large-records")


class Batch(dict[K, T]):
    """The items that have passed every step so far. The keys are usually their Kafka records.

    Each step returns a new batch of its results. An item that fails moves to `refused`, a dict shared with the earlier
    batches. So after `parsed = await records.each(parse)`, `records.refused` has those that did not parse.
    """

    def __init__(self, items: Iterable[tuple[K, T]], refused: dict[K, Refusal], *, is_large: bool) -> None:
        super().__init__(items)
        self.refused = refused
        self.is_large = is_large

    @staticmethod
    def of(chunk: Chunk) -> "Batch[Record, Record]":
        is_large = chunk.is_alone and len(chunk.records[0].value) > LARGE_BYTES
        return Batch(zip(chunk.records, chunk.records, strict=True), {}, is_large=is_large)

    async def each(self, step: Callable[[K, T], U], *, is_quick: bool = False) -> "Batch[K, U]":
        """Calls `step(key, item)` for each item. Unless `is_quick`, a large item's call runs in a thread."""
        results: Batch[K, U] = self._with(())
        pause_at = monotonic() + _SECONDS_AT_A_STRETCH
        for key, item in self.items():
            try:
                if self.is_large and not is_quick:
                    with under_way():
                        results[key] = await asyncio.get_running_loop().run_in_executor(_THREADS, step, key, item)
                else:
                    results[key] = step(key, item)
            except Exception as error:
                self.refused[key] = as_refusal(error)
            if monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = monotonic() + _SECONDS_AT_A_STRETCH
        return results

    async def together(self, step: Callable[["Batch[K, T]"], Awaitable[Mapping[K, U | Refusal]]]) -> "Batch[K, U]":
        """Calls `step(batch)` once for all items, to save round trips to Redis. `step` must be safe to repeat.

        If Redis rejects a command, each half is tried on its own, until the items at fault are found.
        """
        try:
            return self.sort_out(await step(self) if self else {})
        except StoreError as error:
            if len(self) == 1 or not isinstance(error, CommandFailed | StoreFull):
                return self.sort_out(dict.fromkeys(self, error))
        items = list(self.items())
        results = await self._with(items[::2]).together(step) | await self._with(items[1::2]).together(step)
        return self._with((key, results[key]) for key in self if key in results)

    def sort_out(self, outcomes: Mapping[K, U | Refusal]) -> "Batch[K, U]":
        """Moves the refusals among `outcomes` to `refused`, and returns the rest as the next batch."""
        results: Batch[K, U] = self._with(())
        for key, outcome in outcomes.items():
            if isinstance(outcome, Refusal):
                self.refused[key] = outcome
            else:
                results[key] = outcome
        return results

    def without(self, refusals: Mapping[K, Refusal]) -> "Batch[K, T]":
        self.refused.update(refusals)
        return self._with([(key, item) for key, item in self.items() if key not in refusals]) if refusals else self

    def only(self, condition: Callable[[T], object]) -> "Batch[K, T]":
        return self._with([(key, item) for key, item in self.items() if condition(item)])

    def among(self, keys: Container[K]) -> "Batch[K, T]":
        return self._with([(key, item) for key, item in self.items() if key in keys])

    def _with(self, items: Iterable[tuple[K, Any]]) -> "Batch[K, Any]":
        return Batch(items, self.refused, is_large=self.is_large)
