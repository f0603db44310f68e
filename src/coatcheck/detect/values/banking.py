"""IBANs and payment cards that prove themselves by their check digits."""

import re
from collections.abc import Iterator
from functools import cache

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, rule
from coatcheck.detect.values.check_digits import scheme
from coatcheck.detect.values.number_labels import is_part_of_identifier, label_before

_IBAN_GROUPS = re.compile(r"[A-Za-z]{2} ?\d\d(?:[ .-]?(?:[A-Za-z]{0,4}\d[A-Za-z0-9]{0,30}|[A-Z]{4}\b)){1,9}")
_CARD_NUMBER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,17}|35\d{14,17}"
    r"|(?:5[06-8]|6\d)\d{10,17}|(?:1800|2131)\d{11}|8[12]\d{14,17}"
)
_GAP = r"(?:[ .-]{1,2}|\r?\n(?:> ?)*)"
_CARD_LAYOUT = re.compile(
    rf"(\d{{4}}{_GAP}(?:\d{{6}}{_GAP}\d{{4,5}}|\d{{4}}(?:{_GAP}\d{{4}}){{1,2}})|\d{{8}} \d{{8}}|\d{{12,19}})"
    r"(?:[ .-]\d{1,3})?\b"
)
_SEPARATORS = str.maketrans("", "", " ._-\n\r\t>")


@rule(r"\b(?:iban)?[a-z]{2} ?\d\d(?:[ .-]{0,2}[a-z0-9]{4}[ .-]{0,2}[a-z0-9]{4}| \d{3} \d{3} )")
def iban(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if text[start : start + 4].upper() == "IBAN":
        start += 4
    shape = _iban_shape(text[start : start + 2].upper())
    if shape and (match := shape.match(text, start)):
        compact = match[0].translate(_SEPARATORS).upper()
        is_printed_form = match[0][4] == " " and match[0].isupper() and compact[-6:].isdigit()
        if is_printed_form or scheme("iso7064.mod_97_10").is_valid(compact[4:] + compact[:4]):
            yield Finding(*match.span(), Category.IBAN)
            return
    if label_before(text, start) in (Category.IBAN, Category.ACCOUNT) and (typo := _IBAN_GROUPS.match(text, start)):
        yield Finding(*typo.span(), Category.IBAN)


@cache
def _iban_shape(country: str) -> re.Pattern[str] | None:
    """Matches as many letters and digits as this country's IBANs have."""
    layout = scheme("numdb").get("iban").info(country)[0][1].get("bban")
    if not layout:
        return None
    length = sum(map(int, re.findall(r"\d+", layout))) + 2
    return re.compile(rf"..(?:[\s>._-]{{0,6}}[A-Za-z0-9]){{{length}}}(?![0-9])", re.ASCII)


@rule(r"\b(?:\d{12,19}|\d{8} \d{8}|\d{4}[ .-]{1,2}(?:\d{4}[ .\r\n>-]{1,4}\d{4}|\d{6}[ .-]{1,2}\d{4,5}))\b")
def card(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if not (match := _CARD_LAYOUT.match(text, start)):
        return
    # A short last group may be the expiry month or the security code.
    for end in (match.end(1),) if match[0] == match[1] or match[1].isdigit() else (match.end(), match.end(1)):
        digits = text[start:end].translate(_SEPARATORS)
        is_possible = _CARD_NUMBER.fullmatch(digits) and not is_part_of_identifier(text, start, end)
        if is_possible and scheme("luhn").is_valid(digits):
            yield Finding(start, end, Category.CARD)
            return


RULES = (iban, card)
