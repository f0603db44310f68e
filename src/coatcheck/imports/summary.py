"""Describes a change in words: what a file holds, for a dry run, and what applying it did."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from coatcheck.phrasing import count_of, spoken, written_out
from coatcheck.shield.policy.changes import Change

_SHOWN = 5


def preview(change: Change) -> Iterator[str]:
    """The counts, and enough entries to check them against the file."""
    if people := change.people:
        names, usernames, emails = (
            sum(len(getattr(person, form)) for person in people) for form in ("names", "usernames", "emails")
        )
        yield (
            f"{count_of(len(people), 'person', 'people')}, with {count_of(names, 'name')}, "
            f"{count_of(usernames, 'username')} and {count_of(emails, 'address', 'addresses')}"
        )
        for person in people[:_SHOWN]:
            forms = ("; ".join(values) or "-" for values in (person.names, person.usernames, person.emails))
            yield f"  {person.id} | {' | '.join(forms)}"
        yield from _and_more(people)
    for phrases, what in ((change.vocabulary, "vocabulary phrase"), (change.hidden_terms, "hidden term")):
        if phrases is not None:
            yield count_of(len(phrases), what)
            yield from (f"  {phrase}" for phrase in phrases[:_SHOWN])
            yield from _and_more(phrases)
    if (tables := change.data_map) is not None:
        classified = sum(len(table.fields) for table in tables.values())
        yield f"{count_of(len(tables), 'table')}, with {count_of(classified, 'field')}"
        for name, table in list(tables.items())[:_SHOWN]:
            kind = table.kind if "kind" in table.model_fields_set else "kind not given"
            fields = ", ".join(f"{field}={field_class}" for field, field_class in table.fields.items())
            yield f"  {name} ({kind}) {fields}".rstrip()
        yield from _and_more(list(tables))
    settings = change.model_dump(exclude={"people", "vocabulary", "hidden_terms", "data_map"}, exclude_defaults=True)
    yield from (f"{spoken(name)}: {written_out(value)}" for name, value in settings.items())


def outcome(tenant: str, changed: Mapping[str, Any]) -> str:
    """`changed` has the audit's form, such as `{"people": {"added": 3}, "tier": {"from": ..., "to": ...}}`."""
    parts = []
    for name, difference in changed.items():
        if name == "data_map":
            description = f"{count_of(len(difference), 'table')} changed"
        elif "to" in difference:
            description = written_out(difference)
        else:
            description = ", ".join(f"{number:,} {verb}" for verb, number in difference.items())
        parts.append(f"{spoken(name)}: {description}")
    return f"Changed {tenant}. {'; '.join(parts)}." if parts else f"Nothing changed: {tenant} has all of this already."


def _and_more(entries: Sequence[object]) -> Iterator[str]:
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN:,} more"
