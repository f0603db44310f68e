"""Searches long texts one window at a time, as a call into `re` holds the GIL and other tenants must wait for it."""

import heapq
import re
from collections.abc import Collection, Iterator

WINDOW = 128_000
_MARGIN = 4_000
"""How far a search looks beyond its window."""
_FEW_OPENERS = 24
_BREAK = re.compile(r"[\s,]")


def matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Like `pattern.finditer(text)`, for a pattern whose matches are short."""
    return pattern.finditer(text) if len(text) <= WINDOW else _in_windows(pattern, text)


def matches_from(openers: Collection[str], pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Like `matches`, where each starts with one of `openers`. `str.find` skips to those far faster than `re` does."""
    if len(openers) > _FEW_OPENERS:
        yield from matches(pattern, text)
        return
    done = 0
    for start in heapq.merge(*[_places(opener, text) for opener in openers if opener in text]):
        if start >= done and (match := pattern.match(text, start)):
            done = match.end()
            yield match


def split(pattern: re.Pattern[str], text: str) -> list[str]:
    """Like `pattern.split(text)`, for a pattern that neither matches nor looks beyond white space or a comma."""
    if len(text) <= WINDOW:
        return pattern.split(text)
    pieces: list[str] = []
    gap, start = [], 0
    while start < len(text):
        end = space.start() if (space := _BREAK.search(text, start + WINDOW)) else len(text)
        first, *others = pattern.split(text[start:end])
        gap.append(first)
        if others:
            pieces += "".join(gap), *others[:-1]
            gap = others[-1:]
        start = end
    return [*pieces, "".join(gap)]


def _places(part: str, text: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place


def _in_windows(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    done = 0
    for limit in range(WINDOW, len(text) + WINDOW, WINDOW):
        for match in pattern.finditer(text, max(done, limit - WINDOW), limit + _MARGIN):
            if match.start() >= limit:
                break
            done = match.end()
            yield match
