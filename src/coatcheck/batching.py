"""Splits a sequence into batches of a limited size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], limit: int, size_of: Callable[[T], int] = lambda _: 1) -> Iterator[list[T]]:
    """Each batch's sizes add up to at most `limit`. An item that is over the limit gets a batch of its own."""
    batch: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
