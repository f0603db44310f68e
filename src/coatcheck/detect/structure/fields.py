"""What a JSON key, a field name or a column's heading says about the text that stands under it."""

import re
from functools import lru_cache

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.cues import NAME_LABEL
from coatcheck.detect.rules import skeleton
from coatcheck.detect.secrets.labels import LABEL_SUFFIX, SECRET_LABEL, is_placeholder
from coatcheck.detect.text.normalizing import BLANK
from coatcheck.detect.values.network import MAC_LABEL
from coatcheck.detect.values.number_labels import DIGITS, label_in, split_camel_case

USUAL_KEYS = frozenset({"", "content", "text", "input", "description", "name", "message", "messages"})
_LONGEST_KEY = 64
_LONGEST_NAME = 100

_WHOLE_VALUE = {
    Category.SECRET: rf"(?:{SECRET_LABEL}|authorization|cookie){LABEL_SUFFIX}$",
    Category.PERSON: rf"{NAME_LABEL}$",
}
_NOT_A_SECRET = re.compile(rb"(?:page|next|continuation|cursor|stop|[be]os|pad).token$|^(?:auth|sig|session.?id)$")
_MAC_LABEL = re.compile(rf"{MAC_LABEL}\b".encode())
_NUMBER = re.compile(r"[+(]{0,2}\d[\d ./()-]*")


def read_as(category: Category, text: str, offset: int = 0) -> list[Finding]:
    """All of the text, if it may be a value of this category."""
    value = text.strip()
    if not value.strip(BLANK) or is_placeholder(value):
        return []
    if category is Category.PERSON and (len(value) > _LONGEST_NAME or not any(map(str.isalpha, value))):
        return []
    if category in DIGITS and not (_NUMBER.fullmatch(value) and sum(map(str.isdigit, value)) in DIGITS[category]):
        return []
    start = offset + text.index(value)
    return [Finding(start, start + len(value), category)]


def lead_in(key: str) -> str:
    """What to put before the text so that rules see its label: `phone = ` for the key `phoneNumber`."""
    return _meaning(key[-_LONGEST_KEY:])[1]


def category_under(key: str) -> Category | None:
    """The category that a key announces: `SECRET` for `dbPassword`, `PHONE` for `mobile_no`."""
    return _meaning(key[-_LONGEST_KEY:])[0]


@lru_cache(maxsize=4096)
def _meaning(key: str) -> tuple[Category | None, str]:
    words = skeleton(split_camel_case(key)).lower()
    labelled = (category for category, pattern in _WHOLE_VALUE.items() if re.search(pattern.encode(), words))
    whole = None if _NOT_A_SECRET.search(words) else next(labelled, None)
    number, label = label_in(words)
    if not number:
        label = "mac" if _MAC_LABEL.search(words) else ""
    return whole or number, f"{label} = " if label else ""
