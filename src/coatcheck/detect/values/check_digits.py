"""Numbers that are recognised by their check digits: IBANs, payment cards and national ids."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

import stdnum

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, rule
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

# National ids, by the name of their validator. These shapes are rare enough to need no label.
_ID_SHAPES = {
    "es.dni": r"\d\d\.?\d{3}\.?\d{3}[ -]?(?-i:[A-Z])|\d{8}[a-z]",
    "es.nie": r"[XYZ][ -]?\d{7}[ -]?[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z0-9]\d",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "cl.rut": r"\d\d?\.\d{3}\.\d{3}-[\dK]",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "fi.hetu": r"[0-3]\d[01]\d{3}[A-]\d{3}[\dA-Y]",
    "se.personnummer": r"(?:19|20)?\d\d[01]\d[0-3]\d-\d{4}",
    "cn.ric": r"[1-8]\d{5}(?:19|20)\d{9}[\dX]",
}
# National ids that are only digits. One in ten of all numbers passes such a check, so these need a label.
_IDS_BY_LENGTH = {
    8: ("nl.bsn",),
    9: ("nl.bsn", "pt.nif", "ca.sin"),
    10: ("gb.nhs",),
    11: ("de.idnr", "pl.pesel", "br.cpf"),
    12: ("in_.aadhaar",),
    13: ("ch.ssn",),
    15: ("fr.nir",),
}


@cache
def _stdnum(name: str) -> ModuleType:
    """One of python-stdnum's validators. Each is a module, which is loaded on first use."""
    return import_module(f".{name}", stdnum.__name__)


@rule(r"\b(?:iban)?[a-z]{2} ?\d\d(?:[ .-]{0,2}[a-z0-9]{4}[ .-]{0,2}[a-z0-9]{4}| \d{3} \d{3} )", Category.IBAN)
def iban(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if text[start : start + 4].upper() == "IBAN":
        start += 4
    shape = _iban_shape(text[start : start + 2].upper())
    if shape and (match := shape.match(text, start)):
        compact = match[0].translate(_SEPARATORS).upper()
        is_printed_form = match[0][4] == " " and match[0].isupper() and compact[-6:].isdigit()
        if is_printed_form or _stdnum("iso7064.mod_97_10").is_valid(compact[4:] + compact[:4]):
            yield Finding(*match.span(), Category.IBAN)
            return
    if label_before(text, start) in (Category.IBAN, Category.ACCOUNT) and (typo := _IBAN_GROUPS.match(text, start)):
        yield Finding(*typo.span(), Category.IBAN)


@cache
def _iban_shape(country: str) -> re.Pattern[str] | None:
    """Matches as many letters and digits as this country's IBANs have."""
    layout = _stdnum("numdb").get("iban").info(country)[0][1].get("bban")
    if not layout:
        return None
    length = sum(map(int, re.findall(r"\d+", layout))) + 2
    return re.compile(rf"..(?:[\s>._-]{{0,6}}[A-Za-z0-9]){{{length}}}(?![0-9])", re.ASCII)


@rule(
    r"\b(?:\d{12,19}|\d{8} \d{8}|\d{4}[ .-]{1,2}(?:\d{4}[ .\r\n>-]{1,4}\d{4}|\d{6}[ .-]{1,2}\d{4,5}))\b", Category.CARD
)
def card(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if not (match := _CARD_LAYOUT.match(text, start)):
        return
    # A short last group may be the expiry month or the security code.
    for end in (match.end(1),) if match[0] == match[1] or match[1].isdigit() else (match.end(), match.end(1)):
        digits = text[start:end].translate(_SEPARATORS)
        is_possible = _CARD_NUMBER.fullmatch(digits) and not is_part_of_identifier(text, start, end)
        if is_possible and _stdnum("luhn").is_valid(digits):
            yield Finding(start, end, Category.CARD)
            return


def is_national_id(digits: str) -> bool:
    return any(_stdnum(name).is_valid(digits) for name in _IDS_BY_LENGTH.get(len(digits), ()))


def _add_national_id_rule(name: str, shape: str) -> None:
    @rule(rf"(?:{shape})\b", Category.NATIONAL_ID)
    def read(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
        if not is_part_of_identifier(text, start, end) and _stdnum(name).is_valid(text[start:end].replace(".", "")):
            yield Finding(start, end, Category.NATIONAL_ID)


for _name, _shape in _ID_SHAPES.items():
    _add_national_id_rule(_name, _shape)
