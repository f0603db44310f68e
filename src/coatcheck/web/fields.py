"""Lays out a tenant's data map for the page: each table's fields, grouped by how they are masked."""

from collections.abc import Iterable
from typing import NamedTuple

from coatcheck.detect.categories import Tier
from coatcheck.shield.policy.data_map import DataMap
from coatcheck.shield.policy.policy import Policy
from coatcheck.web.wording import CLASSES

MAX_TABLES = 100

# Only examples of field names. Their classes are looked up as a request's would be, so the page cannot be wrong.
_USUAL_ASSET_FIELDS = (
    *("purchase_cost", "owner", "assigned_to", "support_group", "managed_by_group"),
    *("ip_address", "mac_address", "serial_number", "asset_tag", "manufacturer", "model", "status"),
)


class FieldGroup(NamedTuple):
    fields: list[str]
    title: str
    treatment: str


class TableView(NamedTuple):
    name: str
    kind: str
    rows: list[FieldGroup]


def own_tables(policy: Policy) -> list[TableView]:
    shown = dict(sorted(policy.data_map.items())[:MAX_TABLES])
    data_map = DataMap(shown)
    return [
        TableView(name, table.kind, _rows(data_map, name, table.fields, policy.tier)) for name, table in shown.items()
    ]


def asset_defaults(tier: Tier) -> list[FieldGroup]:
    return _rows(DataMap({}), "asset", _USUAL_ASSET_FIELDS, tier)


def _rows(data_map: DataMap, table: str, fields: Iterable[str], tier: Tier) -> list[FieldGroup]:
    classes = {field: data_map.classify(table, field)[1] for field in fields}
    return [
        FieldGroup(
            names, words.title, words.treatment if not words.needs or tier.masks(words.needs) else words.otherwise
        )
        for field_class, words in CLASSES.items()
        if (names := [field for field in classes if classes[field] is field_class])
    ]
