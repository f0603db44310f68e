"""Reads a list of tenants from an earlier installation. Each one's install date decides its tier."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from coatcheck.detect.categories import Tier
from coatcheck.imports.formats.documents import DOCUMENT_FORMATS, parse
from coatcheck.imports.formats.sheets import Sheet, csv_sheet, find_header, object_sheet, tidy
from coatcheck.imports.results import NoHeader, Remarks, Unreadable, heading_key
from coatcheck.shield.policy.policy import TENANT_NAME, tier_at_install

_COLUMNS = {
    heading_key(heading): column
    for column, headings in {
        "tenant": "tenant, name, tenant name, tenant id, mandant",
        "installed": "installed, installed on, installed at, install date, installation date, installiert, instalado",
        "tier": "tier, masking tier, stufe, nivel",
    }.items()
    for heading in headings.split(",")
}
_TIERS = {heading_key(tier): tier for tier in Tier}
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-./])(\d{1,2})\2(\d{2,4}|\d)(?:[ T,].*)?")
_WORDED_DATES = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %b %y", "%Y%m%d")


def read_tenants(text: str, format: str) -> dict[str, Tier]:
    """Each tenant's tier: the one in its row, or else the tier that was the default on its install date."""
    sheet = _sheet(text, format)
    columns = {at: _COLUMNS.get(heading_key(heading.rpartition(".")[2])) for at, heading in enumerate(sheet.headings)}
    # A misspelt `tier` column would silently leave a tenant on a weaker tier.
    for at, column in columns.items():
        holds_tiers = any(heading_key(row.cells.get(at, "")) in _TIERS for row in sheet.rows)
        if (column is None and holds_tiers) or (column and list(columns.values()).count(column) > 1):
            raise Unreadable(f"column {sheet.label(at)}: the columns are tenant, installed and tier, once each")
    tiers: dict[str, Tier] = {}
    for place, cells in sheet.rows:
        row = {columns[at]: tidy(cell) for at, cell in cells.items()}
        if not TENANT_NAME.fullmatch(name := row.get("tenant", "")):
            raise Unreadable(f"{place}: a tenant's name is up to 64 letters, digits, dots, dashes and underscores")
        tier = _tier(row, place)
        if tiers.setdefault(name, tier) != tier:
            raise Unreadable(f"{place}: this tenant stands in an earlier row too, with another tier")
    if not tiers:
        raise Unreadable("has no tenants")
    return tiers


def _sheet(text: str, format: str) -> Sheet:
    if format in DOCUMENT_FORMATS:
        return object_sheet([(f"tenant {number}", each) for number, each in enumerate(_objects(text, format), 1)])
    if (header := find_header(text, lambda heading: heading_key(heading) in _COLUMNS)) is None:
        raise NoHeader("has no header row with the columns tenant and installed")
    return csv_sheet(text, header, Remarks())


def _objects(text: str, format: str) -> Iterator[object]:
    for _, value in parse(text, format):
        value = value.get("tenants", value) if isinstance(value, dict) else value
        yield from value if isinstance(value, list) else [value]


def _tier(row: dict[str | None, str], place: str) -> Tier:
    if written := row.get("tier"):
        if heading_key(written) not in _TIERS:
            raise Unreadable(f"{place}: the tier is not one of {', '.join(Tier)}")
        return _TIERS[heading_key(written)]
    tiers = {tier_at_install(day) for day in _possible_dates(row.get("installed", "")) if day.year >= 2000}
    if len(tiers) != 1:
        cause = "could be day/month or month/day, and the tier depends on it" if tiers else "is missing or not a date"
        raise Unreadable(f"{place}: the install date {cause}; write it as 2026-09-21")
    return tiers.pop()


def _possible_dates(written: str) -> Iterator[date]:
    """Every date that a cell may mean: `03/04/2026` is 3 April or 4 March, but `03.04.2026` is only 3 April."""
    if numeric := _NUMERIC_DATE.fullmatch(written):
        first, separator, second, third = numeric.groups()
        year = third if len(third) == 4 else f"20{third}"
        orders = [(first, second, third)] if len(first) == 4 else [(year, second, first)]
        if len(first) < 4 and separator != ".":
            orders.append((year, first, second))
        if len(first) == len(third) == 2 and separator != ".":
            orders.append((f"20{first}", second, third))
        for order in orders:
            with suppress(ValueError):
                yield date(*map(int, order))
    for form in _WORDED_DATES:
        with suppress(ValueError):
            yield datetime.strptime(" ".join(re.split(r"[\s,.-]+", written)), form).date()
