"""Audit events as sentences."""

from collections.abc import Mapping
from typing import Any

from coatcheck.messages.audit import AuditEvent
from coatcheck.phrasing import count_of, spoken, written_out
from coatcheck.web.wording import TIERS

_TABLES_NAMED = 5
_COUNTED = {"people": "the directory", "vocabulary": "the vocabulary", "hidden_terms": "the hidden terms"}
_SWITCHES = {
    "allow_attachments": ("stopped attachments from passing", "let attachments pass unmasked"),
    "list_originals": ("stopped responses from listing masked values", "let responses list masked values"),
}


def in_words(event: AuditEvent) -> str:
    """What the actor did. An event of a later release is still shown, by its own names."""
    details = event.details
    match event.event:
        case "tenant_created":
            return f"created the tenant, on the tier {_tier(details['tier'])}"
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
        return f"changed the tier from {_tier(difference['from'])} to {_tier(difference['to'])}"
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


def _tier(name: Any) -> str:
    return TIERS[name].title
