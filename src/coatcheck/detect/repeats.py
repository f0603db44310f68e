"""Finds a value again where nothing gives it away: after "password: Gr4vel!Pit", in "I typed Gr4vel!Pit"."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.capitalised import kind_in_text, parts_of
from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.detect.names.shape import is_in_address
from coatcheck.detect.tenant.vocabulary import Vocabulary

_LONGEST = 512


class Repeats:
    """Searches normalized texts for known values, and for the parts of known names."""

    def __init__(self, values: Iterable[tuple[str, Category]], *, only_in: str | None = None) -> None:
        """If only one text will be searched, pass it as `only_in`. Values that it lacks then cost no time."""
        categories: dict[str, Category] = {}
        for value, category in values:
            for spelling in spellings_of(value, category):
                # `only_in` has its findings blanked, and one may hide a secret's start: "Maren" in "Maren#41x".
                if only_in is not None and spelling not in only_in and category is not Category.SECRET:
                    continue
                if category is Category.SECRET or spelling not in categories:
                    categories[spelling] = category
        self._spellings = categories
        self._categories = list(categories.values())
        self._automaton = (
            AhoCorasick(categories, MatchKind.LeftmostLongest, implementation=Implementation.NoncontiguousNFA)
            if categories
            else None
        )

    def __bool__(self) -> bool:
        return self._automaton is not None

    def find(self, text: str, vocabulary: Vocabulary, found: Iterable[Finding] = ()) -> Iterator[Finding]:
        """`found` are the text's own findings, sorted. Inside one of those, only a secret is reported."""
        if self._automaton is None:
            return
        ahead = iter(found)
        current = next(ahead, None)
        for index, start, end in self._automaton.find_matches_as_indexes(text):
            while current and current.end < end:
                current = next(ahead, None)
            category = self._categories[index]
            if current and current.start <= start and category is not Category.SECRET:
                continue
            if not stands_alone(text, start, end, possessive=category is Category.PERSON):
                continue
            if category is Category.PERSON and (
                is_in_address(text, start, end) or self._is_no_name(text, start, end, vocabulary)
            ):
                continue
            yield Finding(start, end, category)

    def _is_no_name(self, text: str, start: int, end: int, vocabulary: Vocabulary) -> bool:
        """The tenant's phrase "Berg Logistics" is no repeat of Anna Berg, but its phrase "Anna Berg" is."""
        if kind_in_text(text, start, end, vocabulary) is not Kind.FUNCTION:
            return False
        parts = parts_of(vocabulary.phrase_at(text, start).title())
        return len(parts) < 2 or not all(part in self._spellings or part.upper() in self._spellings for part in parts)


def spellings_of(value: str, category: Category) -> list[str]:
    """What to search for. The name "Ilka Brandvold" gives "Ilka", "Brandvold" and "BRANDVOLD"."""
    if category is Category.PERSON:
        parts = parts_of(value)
        if len(parts) == 1 and kind_of(parts[0]) is Kind.ORDINARY:
            return []
        return parts + [part.title() if part.isupper() else part.upper() for part in parts if len(part) > 4]
    if not category.propagates or len(value) > _LONGEST:
        return []
    is_distinctive = len(value) > 5 and not (value.isalpha() and kind_of(value) < Kind.UNKNOWN)
    return [value] if is_distinctive else []


def stands_alone(text: str, start: int, end: int, *, possessive: bool) -> bool:
    """Whether this is no part of a longer word. A `possessive` s may follow, as in "Okwuosas Laptop"."""
    is_possessive = possessive and text[end : end + 1] == "s" and not _is_inside_word(text, end + 1)
    return not _is_inside_word(text, start) and (is_possessive or not _is_inside_word(text, end))


def _is_inside_word(text: str, at: int) -> bool:
    """Only digits and letters with case count, as Chinese, for one, puts no space between words."""
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and all(letter.isdigit() or letter.islower() or letter.isupper() for letter in pair)
