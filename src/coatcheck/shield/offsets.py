"""Moves character offsets, such as a citation's, between a text and its masked or restored form."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

Swap = tuple[int, int, int]
"""A span's start and end, and the length of its replacement: `(4, 9, 21)` for "Ask Maren" → "Ask ⟦Person#…⟧"."""


def reversed_swaps(swaps: Iterable[Swap]) -> list[Swap]:
    """The swaps that undo these."""
    undoing, shift = [], 0
    for start, end, length in swaps:
        undoing.append((start + shift, start + shift + length, end - start))
        shift += length - (end - start)
    return undoing


class Offsets:
    def __init__(self, swaps: Sequence[Swap]) -> None:
        self._before = swaps
        self._after = reversed_swaps(swaps)

    def moved(self, offset: int, *, is_end: bool) -> int:
        """An offset inside a swapped span moves outwards, so that a citation covers the whole value."""
        index = bisect_right(self._before, offset, key=lambda swap: swap[0]) - 1
        if index < 0:
            return offset
        (start, end, _), (new_start, new_end, _) = self._before[index], self._after[index]
        if offset >= end:
            return offset - end + new_end
        return new_end if is_end and offset > start else new_start

    def move(self, citation: object, start: str, end: str) -> None:
        if isinstance(citation, dict):
            for key in (start, end):
                if isinstance(citation.get(key), int):
                    citation[key] = self.moved(citation[key], is_end=key == end)
