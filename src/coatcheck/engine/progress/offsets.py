"""Sets of offsets, kept as ranges."""

import base64
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Self

import orjson

BEYOND_ALL = 2**63


class OffsetSet:
    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        # Where ranges start and end, in turn: [3, 5, 9, 10] holds 3, 4 and 9.
        self._edges: list[int] = []
        self.update(ranges)

    def __contains__(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1

    def ranges(self) -> Iterator[tuple[int, int]]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def add(self, start: int, end: int) -> None:
        self._set(start, end, present=True)

    def remove(self, start: int, end: int) -> None:
        self._set(start, end, present=False)

    def update(self, ranges: Iterable[tuple[int, int]]) -> None:
        for start, end in ranges:
            self.add(start, end)

    def first_missing(self, start: int = 0) -> int:
        at = bisect_right(self._edges, start)
        return self._edges[at] if at % 2 else start

    def count_missing(self, start: int, end: int) -> int:
        present = sum(max(min(end, last) - max(start, first), 0) for first, last in self.ranges())
        return max(end - start - present, 0)

    def pack(self, characters: int) -> str:
        """As text of at most that length. The last ranges are left out if they do not fit."""
        steps = [after - before for before, after in pairwise([0, *self._edges])]
        while len(text := base64.b85encode(zlib.compress(orjson.dumps(steps))).decode()) > characters:
            fitting = int(len(steps) * 0.95 * characters / len(text))
            del steps[fitting - fitting % 2 :]
        return text

    @classmethod
    def unpack(cls, text: str) -> Self:
        offsets = cls()
        offsets._edges = list(accumulate(orjson.loads(zlib.decompress(base64.b85decode(text)))))
        return offsets

    def _set(self, start: int, end: int, *, present: bool) -> None:
        if start < end:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
            self._edges[first:last] = [start] * (first % 2 != present) + [end] * (last % 2 != present)
