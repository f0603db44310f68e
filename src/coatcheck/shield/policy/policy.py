"""A tenant's policy. A new setting is one field of `Policy`: changes, the audit and rebuilds follow its `Traits`."""

import re
from dataclasses import dataclass
from datetime import date
from enum import Enum, IntEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from coatcheck.detect.findings import Tier
from coatcheck.detect.values.phone_plans import is_region
from coatcheck.errors import CoatcheckError
from coatcheck.shield.policy.data_map import Table
from coatcheck.shield.policy.vetting import Phrase

# Tenant names become Kafka keys and parts of Redis keys.
TENANT_NAME = re.compile(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
TenantName = Annotated[str, StringConstraints(pattern=TENANT_NAME.pattern)]
Locale = Literal["en", "de", "es"]

# Every release knows these fields. Never add to them: see `Policy.to_stored`.
_ALWAYS_STORED = {
    *("tier", "locale", "phone_regions", "internal_tools", "list_originals", "allow_attachments"),
    *("embedding_provider", "embedding_model", "hidden_terms", "data_map"),
}


class Alters(IntEnum):
    """What a change to a field means for the memory index."""

    NOTHING = 0
    DOCUMENTS = 1
    """Some documents mask differently, so a new epoch begins. The old vectors serve until they are replaced."""
    QUERIES = 2
    """No old vector matches a new query, so a new generation begins as well."""


class Audit(Enum):
    IN_CLEAR = "the old and the new value"
    COUNTED = "how many entries were added and removed"
    BY_TABLE = "the old and the new value of each table that changed"


@dataclass(frozen=True)
class Traits:
    alters: Alters
    audit: Audit
    given_as: Any = None
    """The type that a change must give, if it is not the field's own. Only changes are vetted."""


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    tier: Annotated[Tier, Traits(Alters.QUERIES, Audit.IN_CLEAR)] = Tier.IDENTITIES_AND_VALUES
    locale: Annotated[Locale, Traits(Alters.QUERIES, Audit.IN_CLEAR)] = "en"
    phone_regions: Annotated[tuple[str, ...], Traits(Alters.DOCUMENTS, Audit.IN_CLEAR, given_as=list[str])] = ()
    internal_tools: Annotated[tuple[str, ...], Traits(Alters.NOTHING, Audit.IN_CLEAR, given_as=list[Phrase])] = ()
    list_originals: Annotated[bool, Traits(Alters.NOTHING, Audit.IN_CLEAR)] = True
    allow_attachments: Annotated[bool, Traits(Alters.NOTHING, Audit.IN_CLEAR)] = False
    embedding_provider: Annotated[str, Traits(Alters.QUERIES, Audit.IN_CLEAR, given_as=Phrase)] = "default"
    embedding_model: Annotated[str, Traits(Alters.QUERIES, Audit.IN_CLEAR, given_as=Phrase)] = "text-embedding-3-small"
    hidden_terms: Annotated[tuple[str, ...], Traits(Alters.DOCUMENTS, Audit.COUNTED), Field(max_length=100_000)] = ()
    data_map: Annotated[dict[str, Table], Traits(Alters.DOCUMENTS, Audit.BY_TABLE)] = {}

    @field_validator("phone_regions")
    @classmethod
    def _known_regions(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        regions = tuple(sorted({region.strip().upper() for region in regions}))
        if not all(map(is_region, regions)):
            raise ValueError("a region is a two-letter country code, such as DE or GB")
        return regions

    def to_stored(self) -> bytes:
        """Leaves out each newer field that is at its default, which therefore must never change.

        An older worker refuses a policy with a field that it does not know, as that field might mask more.
        """
        at_default = {name for name, default in Policy() if getattr(self, name) == default}
        return self.model_dump_json(exclude=at_default - _ALWAYS_STORED).encode()


def _traits_of(name: str) -> Traits:
    for each in Policy.model_fields[name].metadata:
        if isinstance(each, Traits):
            return each
    raise TypeError(f"Policy.{name} must declare its Traits")


TRAITS = {name: _traits_of(name) for name in Policy.model_fields}


def check_tenant_name(name: str) -> str:
    if not TENANT_NAME.fullmatch(name):
        raise CoatcheckError("a tenant's name is up to 64 letters, digits, dots, dashes and underscores")
    return name


def tier_at_install(day: date) -> Tier:
    """The tier of an older tenant that never chose one: the default of the day on which it was installed."""
    if day < date(2026, 9, 21):
        return Tier.OFF
    return Tier.IDENTITIES if day < date(2026, 10, 10) else Tier.IDENTITIES_AND_VALUES
