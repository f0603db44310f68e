"""Reads a data map from a sheet with a row for each field, or from a document with a section for each table."""

import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from coatcheck.errors import name_of
from coatcheck.imports.formats.documents import DOCUMENT_FORMATS, parse_one
from coatcheck.imports.formats.sheets import Sheet, csv_sheet, find_header, object_sheet, tidy, without_totals
from coatcheck.imports.results import NoHeader, ParsedFile, Remarks, Unreadable, heading_key, validated
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.data_map import FieldClass, TableKind, simple_name
from coatcheck.shield.policy.vetting import LOST_LETTER, has_lost_letters

Choice = TypeVar("Choice", bound=StrEnum)

_HEADINGS = {
    heading_key(heading): part
    for part, headings in {
        "table": "table table_name tabelle tabellenname tabla nombre_de_tabla",
        "kind": "kind table_kind table_type art tabellenart tabellentyp tipo_de_tabla",
        "field": "field field_name column column_name element feld feldname spalte campo columna nombre_de_campo",
        "class": "class field_class classification klasse feldklasse klassifizierung clase clasificacion",
    }.items()
    for heading in headings.split()
}
_LONGEST_NAME = 200
"""A record's table and field names are cut to this length for the look-up, so a longer name could never match."""


class _Declaration(NamedTuple):
    place: str
    table: str
    kind: Any = ""
    field: str = ""
    field_class: Any = ""


def read_data_map(text: str, format: str, *, replace: bool = False) -> ParsedFile:
    remarks = Remarks()
    if format in DOCUMENT_FORMATS:
        lines = _from_document(parse_one(text, format), remarks)
    elif header := find_header(text, lambda heading: heading_key(heading) in _HEADINGS):
        lines = _from_sheet(without_totals(csv_sheet(text, header, remarks), remarks), remarks)
    else:
        raise NoHeader("has no header among its first rows; add one, such as table,kind,field,class")
    tables = _tables(lines, remarks)
    if not tables and not (replace and text.strip() == "{}"):
        raise Unreadable("holds no tables; to empty the map, load {} as JSON with --replace")
    return ParsedFile(validated(Change, {"data_map": tables, "replace": replace}), remarks)


def _tables(lines: Iterator[_Declaration], remarks: Remarks) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    spellings: dict[str, str] = {}
    declared: dict[tuple[str, str], tuple[str, StrEnum]] = {}

    def is_new(line: _Declaration, field: str, choice: StrEnum) -> bool:
        key = simple_name(line.table), simple_name(field)
        new = key not in declared
        place, earlier = declared.setdefault(key, (line.place, choice))
        if earlier is not choice:
            what = "field another class" if field else "table another kind"
            raise Unreadable(f"{line.place}: gives a {what} than {place} does")
        return new

    for written in lines:
        line = written._replace(table=_normalized(written.table), field=_normalized(written.field))
        for name in (line.table, line.field):
            if has_lost_letters(name):
                raise Unreadable(f"{line.place}: a name {LOST_LETTER}")
            remarks.warn_of_question_mark(name, line.place)
        if not simple_name(line.table):
            raise Unreadable(f"{line.place}: names no table")
        if max(len(line.table), len(line.field)) > _LONGEST_NAME:
            raise Unreadable(f"{line.place}: a name is longer than {_LONGEST_NAME} characters")
        table = tables.setdefault(spellings.setdefault(simple_name(line.table), line.table), {"fields": {}})
        # A kind that is not given stays unset, so that the tenant's table keeps the one it has.
        if line.kind != "" and is_new(line, "", kind := _choice(TableKind, line.kind, line.place, "table kind")):
            table["kind"] = kind
        if simple_name(line.field):
            field_class = _choice(FieldClass, line.field_class, line.place, "field class")
            if is_new(line, line.field, field_class):
                table["fields"][line.field] = field_class
        elif line.field_class != "":
            raise Unreadable(f"{line.place}: has a class, but names no field")
    return tables


def _normalized(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name))


def _choice(choices: type[Choice], written: Any, place: str, what: str) -> Choice:
    for choice in choices:
        if isinstance(written, str) and heading_key(written) == heading_key(choice):
            return choice
    raise Unreadable(f"{place}: {'unknown' if written else 'no'} {what}; the choices are {', '.join(choices)}")


def _from_sheet(sheet: Sheet, remarks: Remarks) -> Iterator[_Declaration]:
    columns: dict[str, int] = {}
    for column, heading in enumerate(sheet.headings):
        if (part := _HEADINGS.get(heading_key(heading))) and columns.setdefault(part, column) != column:
            raise Unreadable(f"columns {sheet.label(columns[part])} and {sheet.label(column)} both give the {part}")
    needed = ("table", "kind") if columns.keys() == {"table", "kind"} else ("table", "field", "class")
    if missing := [part for part in needed if part not in columns]:
        raise Unreadable(f'has no column "{missing[0]}"; the columns are table, kind, field and class')
    remarks.notes += [f"Column {sheet.label(column)}: {part}" for part, column in columns.items()]
    if unread := [sheet.label(column) for column in range(len(sheet.headings)) if column not in columns.values()]:
        remarks.warnings.append(f"Not read: {', '.join(unread)}. The columns are table, kind, field and class.")
    for place, cells in sheet.rows:
        parts = (tidy(cells.get(columns.get(part, -1), "")) for part in ("table", "kind", "field", "class"))
        yield _Declaration(place, *(part if heading_key(part) or has_lost_letters(part) else "" for part in parts))


def _from_document(document: Any, remarks: Remarks) -> Iterator[_Declaration]:
    if isinstance(document, dict) and (wrapper := next((it for it in ("data_map", "tables") if it in document), None)):
        if len(document) > 1:
            remarks.warnings.append(f"Only {wrapper} is read. The file holds other values too.")
        document = document[wrapper]
    if isinstance(document, list):
        yield from _from_sheet(object_sheet([(f"item {at}", row) for at, row in enumerate(document, 1)]), remarks)
        return
    if not isinstance(document, dict):
        raise Unreadable("holds no tables")
    for number, (name, table) in enumerate(document.items(), 1):
        place = _place("table", number, name)
        if not isinstance(table, dict) or table.keys() - {"kind", "fields"}:
            raise Unreadable(f'{place}: a table has a "kind" and "fields", and nothing else')
        if not isinstance(fields := table.get("fields") or {}, dict):
            raise Unreadable(f'{place}: "fields" gives each field\'s name with its class')
        yield _Declaration(place, name, "" if table.get("kind") is None else table["kind"])
        for at, (field, field_class) in enumerate(fields.items(), 1):
            yield _Declaration(f"{place}, {_place('field', at, field)}", name, "", field, field_class)


def _place(what: str, number: int, name: str) -> str:
    return f"{what} {name}" if name_of(name) == name else f"{what} no. {number}"
