"""Values that were found once and stand again without the evidence that gave them away."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.capitalised import judge, parts_of
from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.detect.names.shape import is_in_address
from coatcheck.detect.tenant.vocabulary import Vocabulary

_LONGEST = 512


class Repeats:
    """Searches plain texts for known values, and for the parts of known names."""

    def __init__(self, values: Iterable[tuple[str, Category]], *, only_in: str | None = None) -> None:
        """`only_in` is the one text that will be searched. Most values do not stand in it again."""
        categories: dict[str, Category] = {}
        for value, category in values:
            for spelling in spellings_of(value, category):
                # A secret may stand again with its start taken for another value, so it is always looked for.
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
        """`found` is sorted; what lies inside one of these needs no second look."""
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
        """A phrase stays readable when it shares a word with someone's name, but not when it shares them all."""
        if judge(text, start, end, vocabulary) is not Kind.FUNCTION:
            return False
        parts = parts_of(vocabulary.phrase_at(text, start).title())
        return len(parts) < 2 or not all(part in self._spellings or part.upper() in self._spellings for part in parts)


def spellings_of(value: str, category: Category) -> list[str]:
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
    """A word does not go on into a script without letter case."""
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and all(letter.isdigit() or letter.islower() or letter.isupper() for letter in pair)
