"""Finds a tenant's hidden terms, and the identifiers learned from its classified fields."""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import compress, count, filterfalse

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.tenant.erased import Erased, role_facts
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.detect.text.words import Words

# A dict grows by copying itself with the GIL held, so the terms are spread over many small ones.
_SHARDS = 251
_MOST_OPENERS = 80_000
_SHORTEST_WITHOUT_EDGES = 4
_OPENS_A_TERM = 1 << 7
"""The role of an erased term's first word. The directory's roles take the seven lower bits."""
_LONGEST_EDGE = 4
_MORE_THAN_A_JOINER = re.compile(r"[^\w\s./\\+:@'’-]|[\W_]{2}")
_JOINER = re.compile(r"[-_./\\+:@'’]?|\s[\s>]*|-\s+")

_Punctuation = tuple[str, ...]
"""What stands before, between and after a term's words."""


class Terms:
    """A set of phrases that only grows. One thread may add while others search."""

    __slots__ = ("_adding", "_count", "_openers", "_punctuation", "_shards", "category")

    def __init__(self, category: Category, terms: Iterable[str] = ()) -> None:
        self.category = category
        self._adding = threading.Lock()
        self._count = 0
        # Both map the start of a term to the lengths of all terms that start so: "acme steel works" sets bit 3 under
        # "acme", "acme steel" and itself. Keys that are one word of letters are in `_openers`, for a quick first test.
        self._openers: dict[str, int] = {}
        self._shards: dict[int, dict[str, int]] = {}
        self._punctuation: dict[str, tuple[_Punctuation, ...]] = {}
        self.add(terms)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, value: str) -> bool:
        words = _words_of(value)
        return bool(words.words) and self._match(words, 0, len(words.words)) is not None

    def add(self, terms: Iterable[str]) -> None:
        """A term without a letter or digit is ignored."""
        with self._adding:
            for term in terms:
                self._add(_words_of(term))

    def find(self, words: Words) -> Iterator[Finding]:
        """The longest term that starts at each word."""
        openers = self._openers.keys() & words.words
        is_full = len(self._openers) >= _MOST_OPENERS
        others = set(words.words if is_full else filterfalse(str.isalpha, words.words)) if self._shards else set()
        openers.update(word for word in others if self._lengths((word,)))
        openers.update(word for word, spelling in words.respellings() if self._lengths((spelling,)))
        if not openers:
            return
        lengths_by_opening: dict[str, int] = {}
        for first in compress(count(), map(openers.__contains__, words.words)):
            if (lengths := lengths_by_opening.get(opening := " ".join(words.words[first : first + 2]))) is None:
                lengths = self._lengths(words.keys(first, first + 1))
                if lengths > 2:
                    lengths &= self._lengths(words.keys(first, first + 2)) | 2
                lengths_by_opening[opening] = lengths
            while lengths:
                length = lengths.bit_length() - 1
                if span := self._match(words, first, length):
                    yield Finding(*span, self.category)
                    break
                lengths ^= 1 << length

    def _add(self, words: Words) -> None:
        if not (length := len(words.words)):
            return
        is_new = not self._lengths(keys := words.keys(0, length)) >> length & 1
        punctuation = _punctuation_of(words)
        for key in keys:
            before = self._punctuation.get(key, () if is_new else (("",) * (length + 1),))
            if punctuation not in before and (before or any(punctuation)):
                self._punctuation[key] = (*before, punctuation)
        for stop in {length, min(2, length), 1}:
            for key in words.keys(0, stop):
                if key in self._openers or (key.isalpha() and len(self._openers) < _MOST_OPENERS):
                    table = self._openers
                else:
                    table = self._shards.setdefault(hash(key) % _SHARDS, {})
                table[key] = table.get(key, 0) | 1 << length
        self._count += is_new

    def _lengths(self, keys: tuple[str, ...]) -> int:
        lengths = 0
        for key in keys:
            if shard := self._shards.get(hash(key) % _SHARDS):
                lengths |= shard.get(key, 0)
            lengths |= self._openers.get(key, 0)
        return lengths

    def _match(self, words: Words, first: int, length: int) -> tuple[int, int] | None:
        stop = first + length
        if stop > len(words.words):
            return None
        for key in words.keys(first, stop):
            if self._lengths((key,)) >> length & 1:
                for punctuation in self._punctuation.get(key) or [("",) * (length + 1)]:
                    if span := _span(words, first, punctuation, needs_edges=len(key) < _SHORTEST_WITHOUT_EDGES):
                        return span
        return None


class ErasedTerms:
    """Finds erased terms wherever `Terms` would, knowing only the hashes of their `facts`."""

    def __init__(self, category: Category, erased: Erased) -> None:
        self.category = category
        self._erased = erased

    @staticmethod
    def facts(term: str) -> Iterator[str]:
        if not (length := len((words := _words_of(term)).words)):
            return
        for key in words.keys(0, 1):
            yield from role_facts(key, _OPENS_A_TERM)
        for stop in range(1, length + 1):
            yield from (f"start {key}" for key in words.keys(0, stop))
        lead, *inner, trail = _punctuation_of(words)
        for key in words.keys(0, length):
            yield from (f"term {key}", f"lead {key}\0{lead[-_LONGEST_EDGE:]}", f"trail {key}\0{trail[:_LONGEST_EDGE]}")
            yield from (f"mark {number} {key}\0{mark}" for number, mark in enumerate(inner, 1) if mark)

    def find(self, words: Words) -> Iterator[Finding]:
        erased, roles = self._erased, self._erased.roles_of(words)
        for first in compress(count(), roles):
            for stop in range(first + 1, len(roles) + 1) if roles[first] & _OPENS_A_TERM else ():
                if not (keys := [key for key in words.keys(first, stop) if f"start {key}" in erased]):
                    break
                for key in keys:
                    if f"term {key}" in erased and (span := self._span(words, first, stop, key)):
                        yield Finding(*span, self.category)

    def _span(self, words: Words, first: int, stop: int, key: str) -> tuple[int, int] | None:
        erased, text, start = self._erased, words.text, words.start(first)
        marks = (_mark(words.gap_before(index)) for index in range(first + 1, stop))
        if any(mark and f"mark {number} {key}\0{mark}" not in erased for number, mark in enumerate(marks, 1)):
            return None
        end, widths = words.end(stop - 1), range(_LONGEST_EDGE + 1)
        starts = [start - n for n in widths if n <= start and f"lead {key}\0{text[start - n : start]}" in erased]
        ends = [end + n for n in widths if end + n <= len(text) and f"trail {key}\0{text[end : end + n]}" in erased]
        if len(key) < _SHORTEST_WITHOUT_EDGES and not (starts and ends):
            return None
        return min(starts, default=start), max(ends, default=end)


def _words_of(term: str) -> Words:
    return Words(NormalizedText(term.strip(), keep_escapes=True).text)


def _punctuation_of(term: Words) -> _Punctuation:
    inner = [_mark(term.gap_before(index)) for index in range(1, len(term.words))]
    return term.gap_before(0), *inner, term.text[term.end(len(term.words) - 1) :]


def _mark(gap: str) -> str:
    """The punctuation between two words: "&" in "R & D", but "" for a mere joiner such as " ", "-" or "_"."""
    return "" if _JOINER.fullmatch(gap) else "".join(gap.split())


def _span(words: Words, first: int, punctuation: _Punctuation, *, needs_edges: bool) -> tuple[int, int] | None:
    """The term "Acme Inc." is found without its full stop, but "C++" is not found in "C"."""
    lead, *inner, trail = punctuation
    start, end = words.start(first), words.end(first + len(inner))
    if inner and _MORE_THAN_A_JOINER.search(words.text, start, end):
        for index, mark in enumerate(inner, first + 1):
            if _mark(words.gap_before(index)) not in ("", mark):
                return None
    has_lead, has_trail = words.text.endswith(lead, 0, start), words.text.startswith(trail, end)
    if needs_edges and not (has_lead and has_trail):
        return None
    return start - len(lead) * has_lead, end + len(trail) * has_trail
