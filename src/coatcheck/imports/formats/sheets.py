"""A table of rows under headings, built from CSV or from a list of JSON or TOML objects."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from coatcheck.imports.results import Remarks, Unreadable, heading_key
from coatcheck.phrasing import count_of
from coatcheck.shield.policy.vetting import LOST_LETTER, has_lost_letters

MAX_COLUMNS = 1000
DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
"""For a file with one column, whose cells may contain commas. No real file has this character."""
ITEM_SEPARATOR = "\x1e"
"""Joins the items of a JSON or TOML list, so that the list fits in one cell."""
FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|NUM!|SPILL!|WERT!|BEZUG!|¡VALOR!|¡REF!)")
_HEADER_WITHIN_ROWS = 30
_HEADER_WITHIN_CHARACTERS = 100_000
_MAX_DEPTH = 6
_STATED_DELIMITER = re.compile(r'"?sep=(.)', re.IGNORECASE)
_DATA_LIKE = re.compile(r"\w@\w|^[\d\s.,+/:-]+$")
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
)
_FORMATTING = re.compile(r"</?(?:b|i|u|em|strong|span|p|div|font)(?: \w+=[^<>]*)?>|\*\*([^*]+)\*\*")
_ENTITY = re.compile(r"&#?\w{2,8};")
_LETTER = re.compile(r"[^\W\d_]")
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?total(?:s|es| general| users| employees| records)?|sum|count|suma|recuento|anzahl"
    r"|(?:gesamt|zwischen)?(?:summe|ergebnis)|(?:ins)?gesamt)[\W\d]*",
    re.IGNORECASE,
)
_AS_TEXT = re.compile(r'^="(.*)"$|^\'(?=[\d=+@-])')


class SheetRow(NamedTuple):
    place: str
    cells: dict[int, str]
    """By column number. Empty cells are left out."""


@dataclass(repr=False)
class Sheet:
    headings: list[str]
    rows: list[SheetRow]

    def label(self, column: int) -> str:
        """How messages name a column: by its heading, or by its number if the heading may be someone's data."""
        heading = tidy(self.headings[column])
        return f'"{heading}"' if 0 < len(heading) <= 60 and not _DATA_LIKE.search(heading) else f"no. {column + 1}"

    def sample(self, column: int) -> list[str]:
        return list(islice((row.cells[column] for row in self.rows if column in row.cells), 200))

    def columns_called(self, heading: str) -> list[int]:
        columns = [at for at, written in enumerate(self.headings) if heading_key(written) == heading_key(heading)]
        if not columns:
            raise Unreadable(f'has no column "{heading}"')
        return columns

    def note_unread(self, read: Iterable[int], remarks: Remarks) -> None:
        if unread := sorted(set(range(len(self.headings))).difference(read)):
            remarks.notes.append(f"Not read: {', '.join(map(self.label, unread))}")


class Header(NamedTuple):
    matches: int  # how many of its cells are known headings
    delimiter: str
    cells: list[str]
    above: list[list[str]]
    lines_above: int


def tidy(cell: str) -> str:
    """Strips padding, invisible characters and markup: `<b>Ilka</b>` gives `Ilka`, and Excel's `="007"` `007`."""
    if "<" in cell or "**" in cell:
        cell = _FORMATTING.sub(r"\1", cell)
    if "&" in cell:
        cell = _ENTITY.sub(lambda entity: html.unescape(entity[0]), cell)
    cell = " ".join(unicodedata.normalize("NFC", cell if cell.isprintable() else _INVISIBLE.sub("", cell)).split())
    return _AS_TEXT.sub(r"\1", cell) if cell.startswith(("=", "'")) else cell


def find_header(text: str, is_known: Callable[[str], object]) -> Header | None:
    """Tries each delimiter on the first rows, and picks the row with the most known headings; in a tie, the first."""
    stated = _STATED_DELIMITER.match(text)
    headers = (
        header
        for delimiter in (stated[1] if stated else DELIMITERS)
        for header in _possible_headers(text[:_HEADER_WITHIN_CHARACTERS], delimiter, is_known)
    )
    best = max(headers, key=lambda it: (it.matches, len(it.cells) > 1, -len(it.above), len(it.cells)), default=None)
    return best._replace(delimiter=NO_DELIMITER) if best and len(best.cells) == 1 else best


def _possible_headers(start: str, delimiter: str, is_known: Callable[[str], object]) -> Iterator[Header]:
    reader = csv.reader(io.StringIO(start, newline=None), delimiter=delimiter, skipinitialspace=True)
    above: list[list[str]] = []
    lines = 0
    with suppress(csv.Error):
        for row in islice(reader, _HEADER_WITHIN_ROWS):
            cells = [tidy(cell) for cell in row]
            matches = len({cell for cell in cells if is_known(cell)})
            if matches and not any(_DATA_LIKE.search(cell) for cell in cells if matches < 3 or "@" in cell):
                yield Header(matches, delimiter, cells, above.copy(), lines)
            above.append(cells)
            lines = reader.line_num


def csv_rows(text: str, delimiter: str, *, skip_lines: int = 0, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, numbered as a spreadsheet shows them."""
    # Strict parsing keeps an unclosed quote from swallowing later rows. It rejects spaces after a quote, so they go.
    text = re.sub(rf'" ++(?=[{re.escape(delimiter)}\r\n]|\Z)', '"', text)
    lines = islice(io.StringIO(text, newline=None), skip_lines, None)
    number = first - 1
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
    except csv.Error:
        raise Unreadable(f"row {number + 1}: a quote is not closed or not doubled, or a cell is far too long") from None


def csv_sheet(text: str, header: Header, remarks: Remarks) -> Sheet:
    width = max(column for column, heading in enumerate(header.cells) if heading) + 1
    _check_width(width)
    for column, heading in enumerate(header.cells, 1):
        if has_lost_letters(heading):
            raise Unreadable(f"row {len(header.above) + 1}: heading no. {column} {LOST_LETTER}")
    titles = [(number, row) for number, row in enumerate(header.above, 1) if any(row)]
    for number, row in titles:
        if sum(map(bool, row)) >= max(width, 3) and any(map(_DATA_LIKE.search, row)):
            raise Unreadable(f"row {number}: holds data, but the header comes later, in row {len(header.above) + 1}")
    if titles:
        remarks.notes.append(f"Skipped: {count_of(len(titles), 'row')} above the header")
    (_, written), *body = csv_rows(text, header.delimiter, skip_lines=header.lines_above, first=len(header.above) + 1)
    # Extra empty cells are harmless if every row has them. If only some rows do, their cells have shifted.
    widest = max(len(header.cells), min((len(cells) for _, cells in body), default=0))
    rows = []
    for number, cells in body:
        if not width <= len(cells) <= widest or any(cells[width:]):
            hint = "; quote a cell that holds the delimiter, and give each column a heading" * (len(cells) > width)
            raise Unreadable(f"row {number}: has {count_of(len(cells), 'cell')}, but the header has {width}{hint}")
        # Where several exports were pasted together, the header comes again among the rows.
        if cells[1:] != written[1:] or tidy(cells[0]) != header.cells[0]:
            rows.append(SheetRow(f"row {number}", {column: cell for column, cell in enumerate(cells) if cell}))
    return Sheet(header.cells[:width], rows)


def without_totals(sheet: Sheet, remarks: Remarks) -> Sheet:
    """Drops rows such as `Total,12,`, which reports have at their end or after each group."""
    rows = [row for row in sheet.rows if not _is_total(row)]
    if len(rows) < len(sheet.rows):
        remarks.notes.append(f"Skipped: {count_of(len(sheet.rows) - len(rows), 'row')} of totals")
    return Sheet(sheet.headings, rows)


def _is_total(row: SheetRow) -> bool:
    worded = list(islice(filter(_LETTER.search, row.cells.values()), 2))
    return len(worded) == 1 and bool(_TOTAL.fullmatch(tidy(worded[0])))


def object_sheet(objects: Sequence[tuple[str, Any]]) -> Sheet:
    """Makes a row of each (place, object). A nested value's heading is its path: `name.givenName`."""
    columns: dict[str, int] = {}
    rows = []
    for place, members in objects:
        if not isinstance(members, dict):
            raise Unreadable(f"{place}: is not an object with named values")
        cells: dict[int, list[str]] = {}
        for heading, value in _leaves(members, "", _MAX_DEPTH):
            cells.setdefault(columns.setdefault(heading, len(columns)), []).append(value)
        _check_width(len(columns))
        rows.append(SheetRow(place, {column: ITEM_SEPARATOR.join(values) for column, values in cells.items()}))
    return Sheet(list(columns), rows)


def _leaves(members: dict[str, Any], path: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, member in members.items():
        for value in member if isinstance(member, list) else (member,):
            if isinstance(value, dict | list) and depth:
                yield from _leaves(value if isinstance(value, dict) else {"value": value}, f"{path}{name}.", depth - 1)
            elif value is not None and not isinstance(value, bool | dict | list) and (text := str(value).strip()):
                yield path + name, text


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Unreadable(f"has more than {MAX_COLUMNS:,} columns")
