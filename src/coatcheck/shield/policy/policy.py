"""What a tenant's administrator has decided."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from coatcheck.detect.findings import Tier
from coatcheck.detect.values.phone_plans import is_region
from coatcheck.errors import CoatcheckError
from coatcheck.shield.policy.data_map import Table

# Tenant names become Kafka keys and parts of Redis keys.
TENANT_NAME = re.compile(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
TenantName = Annotated[str, StringConstraints(pattern=TENANT_NAME.pattern)]
Locale = Literal["en", "de", "es"]


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    tier: Tier = Tier.IDENTITIES_AND_VALUES
    locale: Locale = "en"
    phone_regions: tuple[str, ...] = ()
    internal_tools: tuple[str, ...] = ()
    list_originals: bool = True
    allow_attachments: bool = False
    embedding_provider: str = "default"
    embedding_model: str = "text-embedding-3-small"
    hidden_terms: tuple[str, ...] = Field(default=(), max_length=100_000)
    data_map: dict[str, Table] = {}

    @field_validator("phone_regions")
    @classmethod
    def _known_regions(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        regions = tuple(sorted({region.strip().upper() for region in regions}))
        if not all(map(is_region, regions)):
            raise ValueError("a region is a two-letter country code, such as DE or GB")
        return regions


def check_tenant_name(name: str) -> str:
    if not TENANT_NAME.fullmatch(name):
        raise CoatcheckError("a tenant's name is up to 64 letters, digits, dots, dashes and underscores")
    return name


def tier_at_install(day: date) -> Tier:
    """The tier of an older tenant that never chose one: the default of the day on which it was installed."""
    if day < date(2026, 9, 21):
        return Tier.OFF
    return Tier.IDENTITIES if day < date(2026, 10, 10) else Tier.IDENTITIES_AND_VALUES
