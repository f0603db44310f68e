"""How a handle is written, such as `⟦Person#a91f3c07be42⟧`. Detection needs this to leave masked text alone."""

import re

from coatcheck.detect.findings import Category

HASH_DIGITS = 12
WITHHELD = "⟦withheld⟧"

LABELS = {
    locale: {category: category.labels[locale] for category in Category if category is not Category.SECRET}
    for locale in Category.PERSON.labels
}
CATEGORY_OF_LABEL = {label: category for labels in LABELS.values() for category, label in labels.items()}

_LABEL = "|".join(CATEGORY_OF_LABEL)
_HASH = f"[0-9a-f]{{{HASH_DIGITS}}}"
HANDLE = re.compile(f"⟦({_LABEL})#({_HASH})⟧")
ASCII_HANDLE = re.compile(f"({_LABEL})_({_HASH})")
"""The spelling for fields with a narrow alphabet, such as a message's `name`.

File names and logins look like this too (`User_201912345678`), so detection reads it as any other text.
"""
SKIPPED = re.compile(f"{HANDLE.pattern}|{WITHHELD}|⟦#+⟧")
"""What detection leaves alone."""


def to_be_skipped(handle: str) -> str:
    """A filler of the same length that detection skips: `IP_a91f3c07be42` becomes `⟦#############⟧`."""
    return f"⟦{'#' * (len(handle) - 2)}⟧"


def to_be_read(look_alike: str) -> str:
    """Makes detection scan what only looks like a handle. It skips no handle with a full-width `＃`."""
    return look_alike.replace("#", "＃")
