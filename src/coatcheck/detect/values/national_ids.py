"""National identity numbers with a check digit."""

from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import Rule, TenantHints
from coatcheck.detect.values.check_digits import scheme
from coatcheck.detect.values.number_labels import is_part_of_identifier

# By python-stdnum's module name. These shapes are rare enough to need no label.
_SHAPES = {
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
# One in ten of all numbers passes such a check, so these count only after a label.
_PLAIN_DIGITS = {
    8: ("nl.bsn",),
    9: ("nl.bsn", "pt.nif", "ca.sin"),
    10: ("gb.nhs",),
    11: ("de.idnr", "pl.pesel", "br.cpf"),
    12: ("in_.aadhaar",),
    13: ("ch.ssn",),
    15: ("fr.nir",),
}


def has_check_digit(digits: str) -> bool:
    return any(scheme(name).is_valid(digits) for name in _PLAIN_DIGITS.get(len(digits), ()))


def _rule_for(name: str, shape: str) -> Rule:
    def read(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
        if not is_part_of_identifier(text, start, end) and scheme(name).is_valid(text[start:end].replace(".", "")):
            yield Finding(start, end, Category.NATIONAL_ID)

    return Rule(rf"(?:{shape})\b", read)


RULES = tuple(_rule_for(name, shape) for name, shape in _SHAPES.items())
