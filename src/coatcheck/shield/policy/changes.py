"""A change to what a tenant masks, and how it combines with what is there."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from coatcheck.detect.findings import Tier
from coatcheck.errors import Refusal, explain
from coatcheck.shield.policy.data_map import Table, simple_name
from coatcheck.shield.policy.policy import TRAITS, Alters, Audit, Policy
from coatcheck.shield.policy.vetting import LOST_LETTER, Name, Phrase, Term, has_lost_letters

MAX_PEOPLE = 500_000
MAX_PHRASES = 100_000
MAX_FORMS = 50

_Names = Annotated[tuple[Name, ...], Field(max_length=MAX_FORMS)]
_Forms = Annotated[tuple[Phrase, ...], Field(max_length=MAX_FORMS)]
_Phrases = Annotated[list[Phrase], Field(max_length=MAX_PHRASES)]


def _vetted_table(table: Table) -> Table:
    for number, field in enumerate(table.fields, 1):
        if has_lost_letters(field):
            raise ValueError(f"field no. {number} {LOST_LETTER}")
    return table


class PersonEntry(BaseModel):
    """Someone in the directory. In each list the first is the current one, and the rest are aliases."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True)

    id: Phrase
    names: _Names = ()
    usernames: _Forms = ()
    emails: _Forms = ()

    @model_validator(mode="after")
    def _something_to_mask(self) -> "PersonEntry":
        if not (self.names or self.usernames or self.emails):
            raise ValueError("a person needs a name, a username or an address")
        return self

    def after(self, earlier: "PersonEntry") -> "PersonEntry":
        """This entry with the earlier one's forms as aliases: old tickets go on naming people as they were."""
        forms = ("names", "usernames", "emails")
        return self.model_copy(update={f: _united(getattr(self, f), getattr(earlier, f)) for f in forms})


class _Lists(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    people: list[PersonEntry] = Field(default=[], max_length=MAX_PEOPLE)
    vocabulary: _Phrases | None = Field(default=None, description="Phrases that are not people.")
    hidden_terms: Annotated[list[Term], Field(max_length=MAX_PHRASES)] | None = None
    data_map: dict[Phrase, Annotated[Table, AfterValidator(_vetted_table)]] | None = None
    replace: bool = Field(default=False, description="Replace the three above; by default they are added to.")


# Every other field of the policy is a setting, which a change replaces whole. The tier has a topic of its own.
_SETTINGS: dict[str, Any] = {
    name: (cast(Any, TRAITS[name].given_as or field.annotation) | None, None)
    for name, field in Policy.model_fields.items()
    if name != "tier" and name not in _Lists.model_fields
}


class Change(create_model("Settings", **_SETTINGS), _Lists):  # type: ignore[misc]
    """What is left out stays as it is. People are only ever added or updated, so one who left stays masked."""

    if TYPE_CHECKING:  # type checkers cannot see the settings

        def __init__(self, **fields: Any) -> None: ...

    def policy_after(self, policy: Policy, tier: Tier | None = None) -> Policy:
        changed = self.model_dump(include=set(Policy.model_fields), exclude_none=True) | {"tier": tier or policy.tier}
        if self.hidden_terms is not None:
            changed["hidden_terms"] = _united(() if self.replace else policy.hidden_terms, self.hidden_terms)
        if self.data_map is not None:
            changed["data_map"] = _merged({} if self.replace else policy.data_map, self.data_map)
        try:
            return Policy.model_validate(dict(policy) | changed)
        except ValidationError as error:
            raise Refusal("invalid_change", explain(error)) from None

    def vocabulary_after(self, vocabulary: tuple[str, ...]) -> tuple[str, ...]:
        if self.vocabulary is None:
            return vocabulary
        phrases = _united(() if self.replace else vocabulary, self.vocabulary)
        if len(phrases) > MAX_PHRASES:
            raise Refusal("invalid_change", f"vocabulary: a tenant has at most {MAX_PHRASES:,} phrases")
        return phrases


def altered_by(changed: Iterable[str]) -> Alters:
    """The most that a change to these fields alters. People and vocabulary, which are no fields, alter documents."""
    each = (TRAITS[name].alters if name in TRAITS else Alters.DOCUMENTS for name in changed)
    return max(each, default=Alters.NOTHING)


def differences(before: Policy, after: Policy) -> dict[str, Any]:
    """What the audit says of a change: `{"locale": {"from": "en", "to": "de"}, "hidden_terms": {"added": 1, ...}}`."""
    old, new = before.model_dump(mode="json"), after.model_dump(mode="json")
    describe = {Audit.IN_CLEAR: _in_clear, Audit.COUNTED: counted, Audit.BY_TABLE: _by_table}
    return {name: describe[TRAITS[name].audit](old[name], new[name]) for name in old if old[name] != new[name]}


def counted(before: Any, after: Any) -> dict[str, Any]:
    old, new = set(before), set(after)
    return {"added": len(new - old), "removed": len(old - new)}


def _in_clear(before: Any, after: Any) -> dict[str, Any]:
    return {"from": before, "to": after}


def _by_table(before: Any, after: Any) -> dict[str, Any]:
    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    return {name: _in_clear(before.get(name), after.get(name)) for name in changed[:200]}


def _united(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def _merged(tables: dict[str, Table], changes: dict[str, Table]) -> dict[str, Table]:
    merged = {simple_name(name): (name, table) for name, table in tables.items()}
    for name, table in changes.items():
        _, old = merged.get(simple_name(name), (name, table))
        named_again = set(map(simple_name, table.fields))
        kept = {field: kind for field, kind in old.fields.items() if simple_name(field) not in named_again}
        kind = table.kind if "kind" in table.model_fields_set else old.kind
        merged[simple_name(name)] = name, Table(kind=kind, fields=kept | table.fields)
    return dict(merged.values())
