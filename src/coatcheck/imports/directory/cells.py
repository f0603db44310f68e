"""Extracts the ids, names and email addresses from one cell of a directory."""

import re

from coatcheck.imports.formats.sheets import FORMULA_ERROR, ITEM_SEPARATOR, tidy
from coatcheck.imports.results import Unreadable
from coatcheck.shield.policy.vetting import LOST_LETTER, has_lost_letters, is_filler

_WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?")
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+E\+?|E\+)\d+", re.IGNORECASE)
_OPAQUE_ID = re.compile(r"[\d.,]+|[\da-f-]{24,}|00u\w{17}", re.IGNORECASE)

# Bars separate values, except at the start of a word, where they spell a click sound: `Justus ||Hoebes`.
_BETWEEN_VALUES = re.compile(r";|(?<![\s|])\|++|\|++(?!\w)")
_HEXADECIMAL = re.compile(r"X'((?:[\da-f]{2})+)'", re.IGNORECASE)
_BETWEEN_ADDRESSES = re.compile(r'[\s;,|<>\[\](){}"]+|\+(?=(?:smtp|sip|spo|x500):)', re.IGNORECASE)
_ADDRESS = re.compile(r"(?:(smtp|mailto|sip):)?([^@:]+@[^@:/]+)", re.IGNORECASE)
_OTHER_PROTOCOL = re.compile(r"\b(?:x500|x400|spo|eum):", re.IGNORECASE)
_GUEST = re.compile(r"(.+)_([^_]+)#EXT#@.+", re.IGNORECASE)


def values_in(cell: str) -> list[str]:
    """`Ilka Berg; n/a | Jo Lund` gives `Ilka Berg` and `Jo Lund`."""
    if FORMULA_ERROR.fullmatch(cell):
        raise Unreadable("holds a spreadsheet's error in place of a value")
    items = (tidy(_hex_decoded(item)) for item in cell.split(ITEM_SEPARATOR))
    values = [value.strip() for item in items for value in _BETWEEN_VALUES.split(item)]
    if any(map(has_lost_letters, values)):
        raise Unreadable(LOST_LETTER)
    return [value for value in values if not is_filler(value)]


def _hex_decoded(cell: str) -> str:
    """csvde writes a value that is not ASCII as its UTF-8 bytes: `X'4ac3b6'` is `Jö`."""
    try:
        return _HEXADECIMAL.sub(lambda found: bytes.fromhex(found[1]).decode(), cell) if "'" in cell else cell
    except UnicodeDecodeError:
        raise Unreadable("holds bytes in hexadecimal that are not text") from None


def id_in(cell: str) -> str:
    if "\n" in cell or ITEM_SEPARATOR in cell or FORMULA_ERROR.fullmatch(cell):
        raise Unreadable("does not hold one id")
    cell = tidy(cell)
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise Unreadable("a spreadsheet has rounded this id; export again, and keep the column as text")
    if whole := _WHOLE_NUMBER.fullmatch(cell):
        return whole[1]
    return "" if is_filler(cell) else cell


def login_as_id(cell: str) -> str:
    """The cell's first username or address, in lower case: a person's handle must not depend on an export's case."""
    logins = addresses_in(cell) if "@" in cell else aliases_in(cell)
    return id_in(logins[0]).lower() if logins else ""


def is_login(user_id: str) -> bool:
    return not _OPAQUE_ID.fullmatch(user_id)


def addresses_in(cell: str) -> list[str]:
    """The main address first. Exchange marks it with `SMTP:`, and the others with `smtp:`."""
    main, others = list[str](), list[str]()
    for part in _BETWEEN_ADDRESSES.split(tidy(_hex_decoded(cell))):
        if "@" not in part or _OTHER_PROTOCOL.match(part):
            continue
        found = _ADDRESS.fullmatch(part.strip("'."))
        if not found:
            raise Unreadable("holds a malformed address")
        if guest := _GUEST.fullmatch(found[2][:400]):
            others.append(f"{guest[1]}@{guest[2]}")
        (main if found[1] == "SMTP" else others).append(found[2])
    if not (main or others) and values_in(cell) and not _OTHER_PROTOCOL.search(cell):
        raise Unreadable("holds something that is not an email address")
    return main + others


def aliases_in(cell: str) -> list[str]:
    """Also splits at line breaks and commas: `iberg, ilka.b` is two aliases, but `Berg, Ilka` is one name."""
    aliases = []
    for value in values_in(cell.replace("\n", ITEM_SEPARATOR)):
        parts = [part for part in map(str.strip, value.split(",")) if not is_filler(part)]
        one_name = len(parts) == 2 and "@" not in value and not value.islower() and not all(" " in it for it in parts)
        aliases += [value] if one_name else parts
    return aliases
