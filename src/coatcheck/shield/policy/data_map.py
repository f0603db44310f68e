"""The data map: what a tenant's tables hold."""

import re
from enum import StrEnum
from functools import lru_cache

from pydantic import BaseModel, ConfigDict, field_validator

_NOT_PART_OF_A_NAME = re.compile(r"[\W_]+")


class TableKind(StrEnum):
    WORK = "work"
    CONFIGURATION = "configuration"
    ASSET = "asset"


class FieldClass(StrEnum):
    TEXT = "text"
    """Scanned, as is every field that the map does not know."""
    SHORT = "short"
    """A label or title. In a configuration record it skips the name scan."""
    PRODUCT = "product"
    """A manufacturer, model or status, which skips the name scan in any record: "Hewlett Packard"."""
    PERSON = "person"
    """Points at a person, by id, name, username or address."""
    CLASSIFIED = "classified"
    """Masked whole. A value that looks like an identifier is also masked wherever else it appears."""
    IDENTIFIER = "identifier"
    """Classified, and its values are identifiers whatever they look like."""
    REFERENCE = "reference"
    IP = "ip"
    MAC = "mac"
    SERIAL = "serial"
    ASSET_TAG = "asset_tag"
    WITHHELD = "withheld"


@lru_cache(maxsize=4096)
def simple_name(name: str) -> str:
    """`Serial Number`, `serial_number` and `serialNumber` are one field."""
    return _NOT_PART_OF_A_NAME.sub("", name).casefold()


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    kind: TableKind = TableKind.WORK
    fields: dict[str, FieldClass] = {}

    @field_validator("fields")
    @classmethod
    def _one_class_each(cls, fields: dict[str, FieldClass]) -> dict[str, FieldClass]:
        if len({(simple_name(name), kind) for name, kind in fields.items()}) > len(set(map(simple_name, fields))):
            raise ValueError("two spellings of one field have different classes")
        return fields


_ASSET_FIELDS = {
    simple_name(name): field_class
    for field_class, names in {
        FieldClass.IP: "ip ip_address ip_addresses ipv4 ipv6 ipv4_address ipv6_address",
        FieldClass.MAC: "mac mac_address mac_addresses",
        FieldClass.SERIAL: "serial serial_number serial_no",
        FieldClass.ASSET_TAG: "asset_tag",
        FieldClass.REFERENCE: "owner owned_by assigned_to managed_by support_group managed_by_group",
        FieldClass.PRODUCT: "manufacturer model model_name model_id model_category status install_status state os",
        FieldClass.WITHHELD: "cost purchase_cost purchase_price",
    }.items()
    for name in names.split()
}
_ASSET_TABLE = re.compile(r"assets?|hardware|alm(asset|hardware)|cmdbci\w*")


class DataMap:
    """A tenant's tables, ready for look-up, over the defaults for assets."""

    def __init__(self, tables: dict[str, Table]) -> None:
        self._tables = {
            simple_name(name): (table.kind, {simple_name(field): kind for field, kind in table.fields.items()})
            for name, table in tables.items()
        }

    def classify(self, table: str, field: str) -> tuple[TableKind, FieldClass]:
        table, field = simple_name(table[:200]), simple_name(field[:200])
        default_kind = TableKind.ASSET if _ASSET_TABLE.fullmatch(table) else TableKind.WORK
        kind, classes = self._tables.get(table, (default_kind, {}))
        # Classifying one field of `asset` must not take the defaults from the others.
        defaults = _ASSET_FIELDS if TableKind.ASSET in (kind, default_kind) else {}
        return kind, classes.get(field) or defaults.get(field, FieldClass.TEXT)
