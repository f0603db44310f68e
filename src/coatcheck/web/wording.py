"""Tiers and field classes, in an administrator's words."""

from typing import NamedTuple

from coatcheck.detect.findings import Tier
from coatcheck.phrasing import count_of
from coatcheck.shield.policy.data_map import FieldClass


class TierWords(NamedTuple):
    title: str
    summary: str
    masks: tuple[str, ...]
    """On top of what the tier below masks."""


TIERS = {
    Tier.OFF: TierWords(
        "Off",
        "The least that is ever masked.",
        ("Passwords, keys and other secrets", "People's names in free text", "Sensitive fields of asset records"),
    ),
    Tier.IDENTITIES: TierWords(
        "Identities",
        "Also hides who your people are.",
        (
            "Your people's usernames and emails",
            "People that a record points at",
            "Classified fields and hidden terms",
        ),
    ),
    Tier.IDENTITIES_AND_VALUES: TierWords(
        "Identities and values",
        "Also hides anyone's details. The default.",
        ("All other emails, and phone numbers", "Bank accounts, cards and national ids", "IP and MAC addresses"),
    ),
}


class ClassWords(NamedTuple):
    title: str
    treatment: str
    on_off: str | None = None
    """The treatment on the tier off, where it differs."""


_ONLY_SCANNED = "Only scanned, on this tier"
CLASSES = {
    FieldClass.WITHHELD: ClassWords("Withheld", "Nothing: never sent"),
    FieldClass.IDENTIFIER: ClassWords("Identifier", "A handle, wherever the value appears", _ONLY_SCANNED),
    FieldClass.CLASSIFIED: ClassWords("Classified", "A handle; elsewhere too, if it looks like an id", _ONLY_SCANNED),
    FieldClass.PERSON: ClassWords("Person", "That person's handle", "The value, on this tier"),
    FieldClass.REFERENCE: ClassWords("Reference", "A handle"),
    FieldClass.IP: ClassWords("IP address", "A handle"),
    FieldClass.MAC: ClassWords("MAC address", "A handle"),
    FieldClass.SERIAL: ClassWords("Serial number", "A handle"),
    FieldClass.ASSET_TAG: ClassWords("Asset tag", "A handle"),
    FieldClass.PRODUCT: ClassWords("Product", "Scanned text, never taken for a name"),
    FieldClass.SHORT: ClassWords("Short", "Scanned text; in configuration, never taken for a name"),
    FieldClass.TEXT: ClassWords("Text", "Scanned text"),
}


def masked_only_by(tier: Tier, other: Tier) -> list[str]:
    """What `tier` masks and `other` does not."""
    tiers = list(Tier)
    return [kind for each in tiers[tiers.index(other) + 1 : tiers.index(tier) + 1] for kind in TIERS[each].masks]


def duration(seconds: float) -> str:
    if seconds < 90:
        return count_of(max(round(seconds), 1), "second")
    return count_of(round(seconds / 60), "minute") if seconds < 5400 else count_of(round(seconds / 3600), "hour")
