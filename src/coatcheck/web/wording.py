"""How the page describes tiers, field classes, durations and audit events."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from coatcheck.detect.categories import Category, Source, Tier
from coatcheck.messages.audit import AuditEvent
from coatcheck.phrasing import count_of, spoken, written_out
from coatcheck.shield.policy.data_map import FieldClass


class TierWords(NamedTuple):
    title: str
    summary: str


TIERS = {
    Tier.OFF: TierWords("Off", "The least that is ever masked."),
    Tier.IDENTITIES: TierWords("Identities", "Also hides who your people are."),
    Tier.IDENTITIES_AND_VALUES: TierWords("Identities and values", "Also hides anyone's details. The default."),
}


class ClassWords(NamedTuple):
    title: str
    treatment: str
    needs: Category | Source | None = None
    """On a tier that does not mask this, the field is treated as `otherwise` says."""
    otherwise: str = "Only scanned, on this tier"


CLASSES = {
    FieldClass.WITHHELD: ClassWords("Withheld", "Nothing: never sent"),
    FieldClass.IDENTIFIER: ClassWords("Identifier", "A handle, wherever the value appears", Category.FIELD),
    FieldClass.CLASSIFIED: ClassWords("Classified", "A handle; elsewhere too, if it looks like an id", Category.FIELD),
    FieldClass.PERSON: ClassWords("Person", "That person's handle", Source.PERSON_FIELDS, "The value, on this tier"),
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
    return [kind for each in tiers[tiers.index(other) + 1 : tiers.index(tier) + 1] for kind in each.additions]


def duration(seconds: float) -> str:
    if seconds < 90:
        return count_of(max(round(seconds), 1), "second")
    return count_of(round(seconds / 60), "minute") if seconds < 5400 else count_of(round(seconds / 3600), "hour")


_TABLES_NAMED = 5
_COUNTED = {"people": "the directory", "vocabulary": "the vocabulary", "hidden_terms": "the hidden terms"}
_SWITCHES = {
    "allow_attachments": ("stopped attachments from passing", "let attachments pass unmasked"),
    "list_originals": ("stopped responses from listing masked values", "let responses list masked values"),
}


def describe_event(event: AuditEvent) -> str:
    """What the actor did, as part of a sentence. An event that only a later release knows is shown by its name."""
    details = event.details
    match event.event:
        case "tenant_created":
            return f"created the tenant, on the tier {TIERS[details['tier']].title}"
        case "tier_changed" | "tenant_changed":
            return "; ".join(_change(name, difference) for name, difference in details.items())
        case "rebuild_started":
            return "started a rebuild of the index" + (", from scratch" if details["from_scratch"] else "")
        case "erased":
            return f"erased {'a person' if details['people'] else 'a value'}: {count_of(details['handles'], 'handle')}"
        case "index_rebuilt":
            return f"finished rebuilding the index of {count_of(details['documents'], 'document')}"
    return f"recorded “{spoken(event.event)}”" + (f" ({written_out(details)})" if details else "")


def _change(name: str, difference: Mapping[str, Any]) -> str:
    if name == "tier":
        return f"changed the tier from {TIERS[difference['from']].title} to {TIERS[difference['to']].title}"
    if name == "data_map":
        more = len(difference) - _TABLES_NAMED
        tables = ", ".join(list(difference)[:_TABLES_NAMED])
        return f"changed the data map for {tables}" + (f" and {more:,} more" if more > 0 else "")
    if name in _SWITCHES:
        return _SWITCHES[name][difference["to"]]
    if "to" in difference:
        return f"changed the {spoken(name)} from {written_out(difference['from'])} to {written_out(difference['to'])}"
    counts = ", ".join(f"{number:,} {verb}" for verb, number in difference.items() if number)
    return f"changed {_COUNTED.get(name, spoken(name))}" + (f" ({counts})" if counts else "")
