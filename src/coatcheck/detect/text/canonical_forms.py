"""Ways to reduce all spellings of a value to one. Each category names its own in `categories.py`.

Handles are hashed from these forms, so a change here gives stored values new handles.
"""

import ipaddress
import re

_PUNCTUATION = re.compile(r"[\W_]+")
_NOT_DIALLED = re.compile(r"\(0\)|[^0-9+x]")


def as_written(value: str) -> str:
    return value


def name(value: str) -> str:
    """Letter case is kept, so that a text with both "Prisca" and "prisca" is restored as it was."""
    return " ".join(value.replace("’", "'").split())


def caseless(value: str) -> str:
    return name(value).casefold()


def compact(value: str) -> str:
    """`be64 9991-2345` becomes `BE6499912345`."""
    return _PUNCTUATION.sub("", value).upper()


def email(value: str) -> str:
    return value.strip().lower()


def phone(value: str) -> str:
    """`0049 (0)30 1234-56` becomes `+4930123456`."""
    dialled = _NOT_DIALLED.sub("", value.lower())
    return f"+{dialled[2:]}" if dialled.startswith("00") else dialled


def ip(value: str) -> str:
    """`010[.]0[.]0[.]001` becomes `10.0.0.1`, and `2001:DB8:0:0:0:0:0:1` becomes `2001:db8::1`."""
    if ":" not in value:
        return ".".join(part.lstrip("0") or part[:1] for part in value.strip().replace("[.]", ".").split("."))
    try:
        return ipaddress.IPv6Address(value.strip()).compressed
    except ValueError:
        return caseless(value)
