"""Maps an offset in a masked text back to the same place in the text as it was written.

Plain text is masked as one string. JSON is masked one key or value at a time, and may be written anew with other
spaces and escapes, so there the way back leads through the value that the place lies in.
"""

import json
from bisect import bisect_right
from contextlib import suppress

from coatcheck.detect.findings import Span
from coatcheck.dialects.walking.embedded import ESCAPE, LOOKS_LIKE_JSON, SCALAR, without_half_characters
from coatcheck.shield.mask.draft import Masked
from coatcheck.shield.offsets import Offsets, Swap, reversed_swaps


def way_back(request: Masked, written: str, masked: str) -> "Offsets | _JsonOffsets":
    """`masked` is what became of `written`, which is one of the request's strings or a record as JSON."""
    if written == masked or (written, masked) in request.changes:
        return Offsets(reversed_swaps(request.swaps(written, masked)))
    if LOOKS_LIKE_JSON.match(written):
        before, after = _scalars(written), _scalars(masked)
        if len(before) == len(after):
            return _JsonOffsets(request, written, masked, list(zip(before, after, strict=True)))
    return Offsets([(0, len(masked), len(written))])


class _JsonOffsets:
    def __init__(self, request: Masked, written: str, masked: str, pairs: list[tuple[Span, Span]]) -> None:
        """`pairs` has the place of each key and value in `written` and in `masked`."""
        self._request, self._written, self._masked, self._pairs = request, written, masked, pairs
        self._ways: dict[int, list[Offsets | _JsonOffsets]] = {}

    def moved(self, offset: int, *, is_end: bool) -> int:
        if offset in (0, len(self._masked)):
            return offset and len(self._written)
        index = max(0, bisect_right(self._pairs, offset, key=lambda pair: pair[1][0]) - 1)
        (start, end), (masked_start, masked_end) = self._pairs[index]
        if offset <= masked_start:
            return start
        if offset >= masked_end:
            return end
        if index not in self._ways:
            self._ways[index] = self._way_through(self._written[start:end], self._masked[masked_start:masked_end])
        offset -= masked_start
        for step in self._ways[index]:
            offset = step.moved(offset, is_end=is_end)
        return start + offset

    def _way_through(self, written: str, masked: str) -> "list[Offsets | _JsonOffsets]":
        """For one string: undo the masked one's escapes, then the masking, then put the written one's escapes back."""
        if written[0] == masked[0] == '"':
            with suppress(ValueError):
                unmasking = way_back(self._request, json.loads(without_half_characters(written)), json.loads(masked))
                return [Offsets(_unescaping(masked)), unmasking, Offsets(reversed_swaps(_unescaping(written)))]
        return [Offsets([(0, len(masked), len(written))])]


def _scalars(text: str) -> list[Span]:
    """The places of all keys and values, except a record's `"type": "record"`, which masking drops."""
    spans: list[Span] = []
    for scalar in SCALAR.finditer(text, text.startswith("\ufeff")):
        if scalar[0] == '"record"' and spans and text.startswith('"type"', spans[-1][0]):
            spans.pop()
        else:
            spans.append(scalar.span())
    return spans


def _unescaping(string: str) -> list[Swap]:
    """From a JSON string to its value: the opening quote goes, and each escape becomes one character."""
    return [(0, 1, 0), *((*escape.span(), 1) for escape in ESCAPE.finditer(string))]
