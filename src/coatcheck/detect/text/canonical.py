"""The one spelling that all spellings of a value share, so that they share a handle."""

import ipaddress
import re
from collections.abc import Callable

from coatcheck.detect.findings import Category
from coatcheck.detect.text.normalizing import NormalizedText

_PUNCTUATION = re.compile(r"[\W_]+")
_NOT_DIALLED = re.compile(r"\(0\)|[^0-9+x]")


def canonical(category: Category, value: str) -> str:
    if category is Category.SECRET:
        return value
    spell = _SPELLINGS.get(category, _words)
    # A value that is nothing but punctuation keeps it, or all such values would be one.
    return spell(NormalizedText(value, keep_handles=True).text) or value


def readable(category: Category, value: str) -> str:
    """A name, address or number without the escapes of the place where it stood: `lena%40example.org`."""
    return NormalizedText(value, keep_handles=True).text if category in _SPELLINGS else value


def _name(value: str) -> str:
    """Letter case is kept, so that a text with both "Prisca" and "prisca" is restored as it was."""
    return " ".join(value.replace("’", "'").split())


def _words(value: str) -> str:
    return _name(value).casefold()


def _compact(value: str) -> str:
    return _PUNCTUATION.sub("", value).upper()


def _phone(value: str) -> str:
    dialled = _NOT_DIALLED.sub("", value.lower())
    return f"+{dialled[2:]}" if dialled.startswith("00") else dialled


def _ip(value: str) -> str:
    if ":" not in value:
        return ".".join(part.lstrip("0") or part[:1] for part in value.strip().replace("[.]", ".").split("."))
    try:
        return ipaddress.IPv6Address(value.strip()).compressed
    except ValueError:
        return _words(value)


_SPELLINGS: dict[Category, Callable[[str], str]] = {
    Category.PERSON: _name,
    Category.EMAIL: lambda value: value.strip().lower(),
    Category.PHONE: _phone,
    Category.IP: _ip,
    **dict.fromkeys((Category.IBAN, Category.ACCOUNT, Category.CARD, Category.MAC, Category.NATIONAL_ID), _compact),
}
