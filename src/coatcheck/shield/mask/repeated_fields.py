"""What a record's masked fields hold, where the same request says it again: a serial number or a cost in the notes."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.merge import around_handles, merge
from coatcheck.detect.names.lexicon import Kind, listed_kind
from coatcheck.detect.tenant.identifiers import is_filler
from coatcheck.detect.tenant.terms import Terms
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.detect.text.words import Words, is_ordinary, spellings
from coatcheck.detect.values.amounts import Amounts, amount_of
from coatcheck.shield.mask.restored_values import TRIVIAL
from coatcheck.shield.mask.scanned_text import ScannedText

_Value = tuple[str, Category]

_CODES = (Category.SERIAL, Category.ASSET_TAG, Category.MAC)
_BETWEEN_CODES = re.compile(r"[,;|\n]")
_BETWEEN_ADDRESSES = re.compile(r"[,;|\s]|/\d{1,3}\b")
_STATES = frozenset({"active", "inactive", "open", "closed", "new", "other", "default", "normal", "standard"})
_YEAR = re.compile(r"(?:19|20)\d\d")
_MAC_DIGITS = 12
_MOST_WORDS = 12
_SHORTEST, _SHORTEST_NUMBER = 3, 4


def with_repeated_fields(readings: list[ScannedText], findings: list[list[Finding]]) -> list[list[Finding]]:
    """Each reading's `findings`, and the places where it repeats one of the request's fields."""
    if not (values := _field_values(readings)):
        return findings
    texts = {at: NormalizedText(reading.as_read) for at, reading in enumerate(readings) if not reading.context.whole}
    amounts, all_terms = _searches_for(values, _words_in(texts))
    findings = findings.copy()
    for at, plain in texts.items():
        again = list(amounts.find(plain.text)) if amounts else []
        if all_terms:
            words = Words(plain.text)
            again += (found for terms in all_terms for found in terms.find(words))
        if again:
            findings[at] = merge(findings[at] + plain.locate(list(around_handles(plain.text, again))))
    return findings


def _field_values(readings: list[ScannedText]) -> list[_Value]:
    """Sorted, so that the order of the fields has no say. Names, and secrets inside a field, are found as echoes."""
    return sorted(
        {
            (reading.text[start:end], category)
            for reading in readings
            if reading.context.whole and not reading.context.narrow
            for start, end, category, _ in reading.findings
            if category is not Category.PERSON
            and (category is not Category.SECRET or reading.context.whole is category)
        }
    )


def _words_in(texts: dict[int, NormalizedText]) -> set[str]:
    found: set[str] = set()
    for plain in texts.values():
        words = Words(plain.text)
        found.update(words.words, (spelling for _, spelling in words.respellings()))
    return found


def _searches_for(values: list[_Value], words_in_texts: set[str]) -> tuple[Amounts, list[Terms]]:
    """Most values stand nowhere else, and a look at their words spares indexing them."""
    amounts, terms = Amounts(), dict[Category, Terms]()
    for written, category in values:
        value = NormalizedText(written).text
        if category in (Category.SECRET, Category.FIELD) and (amount := amount_of(value)):
            amounts.add(amount, category)
            if not any(map(str.isalpha, value)):  # "ABC 123" may be a code as well
                continue
        for form in _forms_of(value, category):
            may_stand = any(words_in_texts.issuperset(key.split()) for key in spellings(" ".join(form.words)))
            if may_stand and _is_telling(form, category):
                terms.setdefault(category, Terms(category)).add([form.text])
    return amounts, list(terms.values())


def _forms_of(value: str, category: Category) -> Iterator[Words]:
    """`Terms` finds each of these in any letter case, and with any of the usual marks between its words."""
    if category is Category.IP:
        yield from map(Words, _BETWEEN_ADDRESSES.split(value))
        return
    for item in _BETWEEN_CODES.split(value) if category in _CODES else [value]:
        yield from _passages_of(words := Words(item))
        if category in _CODES and len(words.words) > 1:
            yield Words("".join(words.words))
        if category is Category.MAC and len(digits := "".join(words.words)) == _MAC_DIGITS:
            yield from (Words(":".join(re.findall("." * size, digits))) for size in (2, 4))


def _passages_of(words: Words) -> Iterator[Words]:
    """A long text in overlapping pieces. That bounds the search, and finds a quotation from it too."""
    if (length := len(words.words)) <= _MOST_WORDS:
        yield words
        return
    for first in (*range(0, length - _MOST_WORDS, _MOST_WORDS - 1), length - _MOST_WORDS):
        yield Words(words.text[words.start(first) : words.end(first + _MOST_WORDS - 1)])


def _is_telling(form: Words, category: Category) -> bool:
    """False for what any text may hold by chance: "yes", "n/a", "42", or the owner "facilities"."""
    compact = "".join(form.words)
    shortest = _SHORTEST_NUMBER if compact.isdigit() else _SHORTEST if compact.isascii() else 2
    if len(compact) < shortest or is_filler(form.words) or compact in TRIVIAL or compact in _STATES:
        return False
    if len(form.words) > 1:
        return True
    if compact.isdigit():
        return not _YEAR.fullmatch(compact)
    is_classified = category in (Category.FIELD, Category.SECRET)
    return listed_kind(compact) is not Kind.FUNCTION if is_classified else not is_ordinary(compact)
