"""Masks a record's masked fields wherever the request repeats them, such as a serial number or a cost in the notes."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.merge import around_handles, merge
from coatcheck.detect.names.lexicon import Kind, listed_kind
from coatcheck.detect.tenant.identifiers import is_filler
from coatcheck.detect.tenant.terms import Terms
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.detect.text.windowed_search import matches
from coatcheck.detect.text.words import Words, is_ordinary, spellings
from coatcheck.detect.values.amounts import Amounts, amount_of
from coatcheck.shield.mask.restored_values import TRIVIAL
from coatcheck.shield.mask.scanned_text import ScannedText

_CODES = (Category.SERIAL, Category.ASSET_TAG, Category.MAC)
_BETWEEN_CODES = re.compile(r"[,;|\n]")
_BETWEEN_ADDRESSES = re.compile(r"[,;|\s]|/\d{1,3}\b")
_STATES = frozenset({"active", "inactive", "open", "closed", "new", "other", "default", "normal", "standard"})
_YEAR = re.compile(r"(?:19|20)\d\d")
_DIGIT = re.compile(r"\d")
_MAC_DIGITS = 12
_MOST_WORDS = 12
_SHORTEST, _SHORTEST_NUMBER = 3, 4


def with_repeated_fields(scans: list[ScannedText], findings: list[list[Finding]]) -> list[list[Finding]]:
    """Each text's `findings`, and the places where it repeats one of the request's fields."""
    if not (values := _field_values(scans)):
        return findings
    texts = {at: NormalizedText(scan.as_read) for at, scan in enumerate(scans) if not scan.context.whole}
    amounts, all_terms = _searches_for(values, Words("\n".join(each.text for each in texts.values())))
    findings = findings.copy()
    for at, normalized in texts.items():
        text = normalized.text
        again = list(amounts.find(text)) if amounts and any(matches(_DIGIT, text)) else []
        if all_terms:
            words = Words(text)
            again += (found for terms in all_terms for found in terms.find(words))
        if again:
            findings[at] = merge(findings[at] + normalized.locate(list(around_handles(text, again))))
    return findings


def _field_values(scans: list[ScannedText]) -> list[tuple[str, Category]]:
    """Sorted, so that the order of the fields does not matter. `propagation` finds names and secrets within a field."""
    values = {
        (scan.text[found.start : found.end], found.category)
        for scan in scans
        if scan.context.whole and not scan.context.narrow
        for found in scan.findings
        if found.category is not Category.PERSON
        and (found.category is not Category.SECRET or scan.context.whole is Category.SECRET)
    }
    return sorted(values)


def _searches_for(values: list[tuple[str, Category]], request: Words) -> tuple[Amounts, list[Terms]]:
    """Most values stand nowhere else in the request. Only those whose words all occur in it are indexed."""
    present = {*request.words, *(spelling for _, spelling in request.respellings())}
    amounts, forms = Amounts(), dict[Category, dict[str, None]]()
    for written, category in values:
        value = NormalizedText(written).text
        if category in (Category.SECRET, Category.FIELD) and (amount := amount_of(value)):
            amounts.add(amount, category)
            if not any(map(str.isalpha, value)):  # "ABC 123" may be a code as well
                continue
        for form in _forms_of(value, category):
            may_stand = any(present.issuperset(key.split()) for key in spellings(" ".join(form.words)))
            if may_stand and _is_distinctive(form, category):
                forms.setdefault(category, {})[form.text] = None
    return amounts, [Terms(category, texts) for category, texts in forms.items()]


def _forms_of(value: str, category: Category) -> Iterator[Words]:
    """Such as "8HX2-KL3" and "8hx2kl3". `Terms` finds each in any letter case, and with any usual marks in it."""
    if category is Category.IP:
        yield from map(Words, _BETWEEN_ADDRESSES.split(value))
        return
    for item in _BETWEEN_CODES.split(value) if category in _CODES else [value]:
        yield from _pieces_of(words := Words(item))
        if category in _CODES and len(words.words) > 1:
            yield Words("".join(words.words))
        if category is Category.MAC and len(digits := "".join(words.words)) == _MAC_DIGITS:
            yield from (Words(":".join(re.findall("." * size, digits))) for size in (2, 4))


def _pieces_of(words: Words) -> Iterator[Words]:
    """A long text in overlapping pieces. That bounds the search, and finds a quotation from it too."""
    if (length := len(words.words)) <= _MOST_WORDS:
        yield words
        return
    for first in (*range(0, length - _MOST_WORDS, _MOST_WORDS - 1), length - _MOST_WORDS):
        yield Words(words.text[words.start(first) : words.end(first + _MOST_WORDS - 1)])


def _is_distinctive(form: Words, category: Category) -> bool:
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
