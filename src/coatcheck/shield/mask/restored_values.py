"""Finds the values that we restored in a reply, when they come back in a later request.

A restored reply is replayed in the next turn, and a tool repeats its arguments in its result. Detection alone might
miss a value there, such as a diagnosis or a serial number, but it must get its handle again.
"""

import re
from collections.abc import Iterable

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.merge import around_handles, blanked, merge
from coatcheck.detect.names.lexicon import listed_kind
from coatcheck.detect.repeats import stands_alone
from coatcheck.detect.text.normalizing import BLANK, NormalizedText

Value = tuple[str, Category, str | None]
"""A value with its meaning: its category, and the id of the person whom it names."""
Meanings = dict[str, tuple[Category, str | None]]

TRIVIAL = frozenset(
    {"yes", "no", "ok", "true", "false", "none", "null", "n/a", "unknown", "nein", "high", "low", "medium"}
)
"""Any text says these all the time, and they tell nothing of anyone."""
_WORD_END = re.compile(r" |s\b")
_ONLY_BLANKED = re.compile(rf"(?:{BLANK}++s? ?)++")
_DISTINCTIVE = 7
"""A value of this length counts even as part of a word, as in "Depressionsverdacht"."""


def worth_finding(values: Iterable[Value]) -> list[Value]:
    """The values in normalized form, except secrets, which are never restored, and those too short or trivial."""
    return [
        (value, category, person_id)
        for written, category, person_id in dict.fromkeys(values)
        if category is not Category.SECRET
        and len(value := NormalizedText(written).text) > (3 if value.isdigit() else 1 if value.isupper() else 2)
        and value.lower() not in TRIVIAL
    ]


def meanings_of(values: Iterable[Value]) -> Meanings:
    meanings: Meanings = {}
    for value, category, person_id in values:
        first = meanings.setdefault(value, (category, person_id))
        if person_id and first[1] not in (None, person_id):
            meanings[value] = category, None  # two people have this name, and it could be either
    return meanings


def drop_run_ons(meanings: Meanings, from_caller: Iterable[Value]) -> None:
    """Drops names that are only a restored value and what the model wrote after it.

    `⟦Person#…⟧s Laptop` is restored as "Maren Quistorps Laptop", where detection sees the name "Maren Quistorps".
    That name is dropped, so that "Maren Quistorp" gets her handle again. One that the caller wrote is kept.
    """
    names = (value for value, meaning in meanings.items() if _may_run_on(*meaning))
    if run_ons := {name for name in names if any(name[: end.start()] in meanings for end in _WORD_END.finditer(name))}:
        for value in run_ons.difference(value for value, _, _ in from_caller):
            del meanings[value]


def _may_run_on(category: Category, person_id: str | None) -> bool:
    """Whether detection may have taken in a possessive s, or the next word."""
    return category in (Category.PERSON, Category.TERM) and not person_id


class RestoredValues:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = list(meanings.values())
        self._search = AhoCorasick(meanings, MatchKind.LeftmostLongest, implementation=Implementation.NoncontiguousNFA)

    def added_to(self, text: str, findings: list[Finding]) -> list[Finding]:
        normalized = NormalizedText(text)
        again = []
        for index, start, end in self._search.find_matches_as_indexes(seen := normalized.text):
            category, person_id = self._meanings[index]
            if stands_alone(seen, start, end, possessive=True) or _is_in_a_compound(seen, start, end, category):
                again.append(Finding(start, end, category, person_id))
        again = normalized.locate(list(around_handles(seen, again)))
        if again == findings or not again:
            return findings
        # Where detection saw no more than a restored value, the value wins, so that it gets the handle that it had.
        rest, spans = blanked(text, merge(again)), {found.span for found in again}
        return merge(again + [found for found in findings if _adds_something(found, rest, spans)])


def _is_in_a_compound(text: str, start: int, end: int, category: Category) -> bool:
    if end - start < _DISTINCTIVE:
        return False
    if category in (Category.PERSON, Category.REFERENCE) and listed_kind(text[start:end]) is not None:
        return False  # Charleston, Networking
    return not any(len(edge) == 2 and edge.isdigit() for edge in (text[start - 1 : start + 1], text[end - 1 : end + 1]))


def _adds_something(found: Finding, rest: str, spans: set[tuple[int, int]]) -> bool:
    is_run_on = _may_run_on(found.category, found.person_id) and _ONLY_BLANKED.fullmatch(rest, *found.span)
    return found.category is Category.SECRET or (found.span not in spans and not is_run_on)
