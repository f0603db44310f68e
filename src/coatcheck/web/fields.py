"""A tenant's data map, laid out for reading."""

from collections.abc import Iterable
from typing import NamedTuple

from coatcheck.detect.findings import Tier
from coatcheck.shield.policy.data_map import DataMap
from coatcheck.shield.policy.policy import Policy
from coatcheck.web.wording import CLASSES

MOST_TABLES = 100

# One spelling of each. Their classes come from the data map itself, so the page cannot disagree with it.
_USUAL_ASSET_FIELDS = (
    *("purchase_cost", "owner", "assigned_to", "support_group", "managed_by_group"),
    *("ip_address", "mac_address", "serial_number", "asset_tag", "manufacturer", "model", "status"),
)


class Row(NamedTuple):
    fields: list[str]
    title: str
    treatment: str


class TableView(NamedTuple):
    name: str
    kind: str
    rows: list[Row]


def own_tables(policy: Policy) -> list[TableView]:
    shown = dict(sorted(policy.data_map.items())[:MOST_TABLES])
    data_map = DataMap(shown)
    return [
        TableView(name, table.kind, _rows(data_map, name, table.fields, policy.tier)) for name, table in shown.items()
    ]


def asset_defaults(tier: Tier) -> list[Row]:
    return _rows(DataMap({}), "asset", _USUAL_ASSET_FIELDS, tier)


def _rows(data_map: DataMap, table: str, fields: Iterable[str], tier: Tier) -> list[Row]:
    classes = {field: data_map.classify(table, field)[1] for field in fields}
    return [
        Row(named, words.title, words.on_off if tier is Tier.OFF and words.on_off else words.treatment)
        for field_class, words in CLASSES.items()
        if (named := [field for field in classes if classes[field] is field_class])
    ]
