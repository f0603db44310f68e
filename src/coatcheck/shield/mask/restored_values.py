"""Values on their way back to the model.

A restored reply is replayed in the next turn, and a tool repeats its arguments in its result. What we restored there
may be nothing that detection would find, such as a diagnosis or a serial number, and must get its handle again.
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
Meanings = dict[str, tuple[Category, str | None]]

TRIVIAL = frozenset(
    {"yes", "no", "ok", "true", "false", "none", "null", "n/a", "unknown", "nein", "high", "low", "medium"}
)
"""Any text says these all the time, and they tell nothing of anyone."""
_CUT = re.compile(r" |s\b")
_NOTHING_MORE = re.compile(rf"(?:{BLANK}++s? ?)++")
_DISTINCTIVE = 7
"""A value of this length counts even as part of a word, as in "Depressionsverdacht"."""


def telling(values: Iterable[Value]) -> list[Value]:
    """Those that are worth looking for, as a reader would see them."""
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
            meanings[value] = category, None  # two people of one name
    return meanings


def drop_run_ons(meanings: Meanings, given: Iterable[Value]) -> None:
    """Unless the caller has `given` it, a name that starts with a value is that value, and what the model put next."""
    run_ons = {
        value
        for value, (category, person_id) in meanings.items()
        if _may_run_on(category, person_id) and any(value[: cut.start()] in meanings for cut in _CUT.finditer(value))
    }
    if run_ons:
        for value in run_ons.difference(value for value, _, _ in given):
            del meanings[value]


def _may_run_on(category: Category, person_id: str | None) -> bool:
    """Whether detection may have taken in a possessive s, or the next word."""
    return category in (Category.PERSON, Category.TERM) and not person_id


class RestoredValues:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = list(meanings.values())
        self._search = AhoCorasick(meanings, MatchKind.LeftmostLongest, implementation=Implementation.NoncontiguousNFA)

    def added_to(self, text: str, findings: list[Finding]) -> list[Finding]:
        plain = NormalizedText(text)
        seen = plain.text
        again = [
            Finding(start, end, *self._meanings[index])
            for index, start, end in self._search.find_matches_as_indexes(seen)
            if stands_alone(seen, start, end, possessive=True)
            or _is_in_a_compound(seen, start, end, self._meanings[index][0])
        ]
        again = plain.locate(list(around_handles(seen, again)))
        if again == findings or not again:
            return findings
        # Where detection saw nothing more, the handles that the text was restored from win.
        rest, spans = blanked(text, merge(again)), {finding[:2] for finding in again}
        return merge(again + [found for found in findings if _adds_something(found, rest, spans)])


def _is_in_a_compound(text: str, start: int, end: int, category: Category) -> bool:
    if end - start < _DISTINCTIVE:
        return False
    if category in (Category.PERSON, Category.REFERENCE) and listed_kind(text[start:end]) is not None:
        return False  # Charleston, Networking
    return not any(len(edge) == 2 and edge.isdigit() for edge in (text[start - 1 : start + 1], text[end - 1 : end + 1]))


def _adds_something(found: Finding, rest: str, spans: set[tuple[int, int]]) -> bool:
    start, end, category, person_id = found
    if category is Category.SECRET:
        return True
    is_run_on = _may_run_on(category, person_id) and _NOTHING_MORE.fullmatch(rest, start, end)
    return (start, end) not in spans and not is_run_on
