"""Finds known amounts in any of their spellings: 1299 as "1,299.00", "1.299 €" or "USD1299"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.text.windowed_search import matches

_CURRENCY = r"(?:[$€£¥]|usd|eur(?:os?)?|gbp|chf|d[oó]ll?are?s?|pounds?)"
_NUMBER = r"(?P<whole>[1-9]\d{{0,2}}(?:[{}]\d{{3}}){{1,5}}(?!\d)|[1-9]\d{{0,17}}+|0)(?:[.,](?P<fraction>\d{{1,8}}+))?"
_UNIT = rf"(?:{_CURRENCY}|(?-i:[A-Z]{{3}}(?= )|(?<= )[A-Z]{{3}}))"
_AMOUNT = re.compile(rf"""-?(?:{_UNIT}[ ;]?)?-?{_NUMBER.format(".,'’ ")}(?:[.,]-)? ?{_UNIT}?""", re.IGNORECASE)
# "2 899" may be one number or two, so the text is read both ways. A piece of a version such as 10.0.1299 is neither.
_IN_TEXT = [re.compile(rf"(?<!\d)(?<!\d\.){_NUMBER.format(marks)}(?!\.?\d)") for marks in (".,'’", ".,'’ ")]
_SPACED_THOUSANDS = re.compile(r" (?<=\d )\d{3}(?!\d)")
_CURRENCY_BEFORE = re.compile(rf"{_CURRENCY} ?\Z", re.IGNORECASE)
_CURRENCY_AFTER = re.compile(rf"(?:[.,]-)? ?{_CURRENCY}(?![^\W_])", re.IGNORECASE)
_PRICE_BEFORE = re.compile(r"\b(?:cost|pric|paid|bought|\w*preis|\w*kost|precio|cuesta)[^\d.\n]{0,20}\Z", re.IGNORECASE)
_REACH = 32
_YEARS = range(1900, 2100)


class Amount(NamedTuple):
    whole: int
    fraction: str
    """Without trailing zeros."""


def amount_of(value: str) -> Amount | None:
    """None unless the whole value is a number, with or without a currency."""
    return _amount(match) if (match := _AMOUNT.fullmatch(value)) else None


class Amounts:
    def __init__(self) -> None:
        self._fractions: dict[int, dict[str, Category]] = {}

    def __bool__(self) -> bool:
        return bool(self._fractions)

    def add(self, amount: Amount, category: Category) -> None:
        fractions = self._fractions.setdefault(amount.whole, {})
        if any(amount) and fractions.get(amount.fraction) is not Category.SECRET:
            fractions[amount.fraction] = category

    def find(self, text: str) -> Iterator[Finding]:
        """The findings may overlap. The cents need not match, as 1299 gives 1299.99 away."""
        for pattern in _IN_TEXT if any(matches(_SPACED_THOUSANDS, text)) else _IN_TEXT[:1]:
            for number in matches(pattern, text):
                amount = _amount(number)
                if (fractions := self._fractions.get(amount.whole)) and _is_meant(number, amount, fractions):
                    is_withheld = Category.SECRET in fractions.values()
                    yield Finding(*number.span(), Category.SECRET if is_withheld else Category.FIELD)


def _amount(number: re.Match[str]) -> Amount:
    whole, fraction = number.group("whole", "fraction")
    return Amount(int(whole if whole.isdigit() else "".join(filter(str.isdigit, whole))), (fraction or "").rstrip("0"))


def _is_meant(number: re.Match[str], amount: Amount, fractions: dict[str, Category]) -> bool:
    """A number that any text may hold by chance, such as 12, 500 or 2024, needs a currency or a word like "cost"."""
    text, (start, end) = number.string, number.span()
    reach = max(0, start - _REACH)
    if text[start - 1 : start].isalpha() or text[end : end + 1].isalpha():
        if not text[max(0, start - 1) : end + 1].isascii() and amount.whole > 100:  # some scripts use no spaces
            return True
    else:
        has_same_cents = amount.fraction in fractions and len(number["fraction"] or "") > 1
        is_common = amount.whole < 100 or amount.whole in range(100, 1001, 100) or amount.whole in _YEARS
        if has_same_cents or not is_common or not number["whole"].isdigit() or _PRICE_BEFORE.search(text, reach, start):
            return True
    return bool(_CURRENCY_AFTER.match(text, end) or _CURRENCY_BEFORE.search(text, reach, start))
