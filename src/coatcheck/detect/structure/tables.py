"""Finds the cells under a heading such as `Password` in CSV, tab-separated, Markdown and HTML tables."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import Rule, TenantHints
from coatcheck.detect.structure.fields import category_under, read_as

# The last two headings of a row, or the line that is drawn under them.
_CUE = r"""[a-z")][,;\t][a-z"][a-z0-9 ".()/-]*[,;]?\r?\n|\n(?:\| ?:?-|[+-]--)"""
_HTML_CUE = r"</th>\s*</tr>"
_CELL = {mark: re.compile(rf'"((?:[^"]|"")*+)"(?:[{mark}]|\r?$)|([^{mark}]*+)(?:[{mark}]|$)') for mark in ",;\t|"}
_RULING = re.compile(r"[ |+:=-]+\r?")
_HTML_ROW = re.compile(r"(?:\s*+</?t(?:head|body)\b[^<>]*+>){0,2}\s*+<tr\b(?:(?!<tr\b).){0,8000}?</tr>", re.I | re.S)
_HTML_HEADING = re.compile(r"<th\b[^<>]*+>(?:\s*+<\w[^<>]*+>){0,3}([^<]*+)", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t[dh]\b[^<>]*+>(?:\s*+<(?!t[dh]\b)\w[^<>]*+>){0,3}([^<]*+)", re.IGNORECASE)
_ENDS_WITH_HEADING = re.compile(_HTML_CUE, re.IGNORECASE)
_LONGEST_HEADING = 40
_LONGEST_HEADER = 2_000

_Rows = Iterator[tuple[int, list[tuple[str, int]]]]
"""The start of each row, and its cells with their offsets in it."""


def columns_of(*categories: Category) -> Rule:
    """The rule that finds the cells of these categories."""

    def read(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
        headings, rows = _html_table(text, end) if text[start] == "<" else _table(text, start, end)
        if columns := [(at, each) for at, each in enumerate(map(_category, headings)) if each and each in categories]:
            for row_start, cells in rows:
                for column, category in columns:
                    cell, offset = cells[column]
                    yield from read_as(category, cell, row_start + offset)

    return Rule(f"{_CUE}|{_HTML_CUE}", read, categories)


def _category(heading: str) -> Category | None:
    heading = heading.strip(" *\r\n\t")
    return category_under(heading) if len(heading) <= _LONGEST_HEADING else None


def _table(text: str, start: int, end: int) -> tuple[list[str], _Rows]:
    separator, end = ("|", start + 1) if text[start] == "\n" else (text[start + 1], end)
    headings = [heading for heading, _ in _cells(_header(text, end, separator), separator)]
    is_form = separator == "\t" and len(headings) == 2 and not _category(headings[1])  # its labels are on the left
    return [] if is_form else headings, _rows(text, end, separator, len(headings))


def _html_table(text: str, end: int) -> tuple[list[str], _Rows]:
    headings = _HTML_HEADING.findall(text[max(0, end - _LONGEST_HEADER) : end].lower().rpartition("<tr")[2])

    def rows(at: int) -> _Rows:
        while (row := _HTML_ROW.match(text, at)) and not _ENDS_WITH_HEADING.search(row[0]):
            cells = [(cell[1], cell.start(1)) for cell in _HTML_CELL.finditer(row[0])]
            if len(cells) == len(headings):
                yield at, cells
            at = row.end()

    return headings, rows(end)


def _header(text: str, end: int, separator: str) -> str:
    """The line that ends here if it is the first row of a table, or nothing."""
    *above, line = text[max(0, end - 3 * _LONGEST_HEADER) : end - 1].rsplit("\n", 3)
    if separator not in line or len(line) > _LONGEST_HEADER:
        return ""
    rows_above = [row for row in above[-2:] if not _RULING.fullmatch(row)]
    is_first = not rows_above or len(_cells(rows_above[-1], separator)) != len(_cells(line, separator))
    return line if is_first else ""


def _rows(text: str, start: int, separator: str, width: int) -> _Rows:
    while start < len(text):
        end = text.find("\n", start)
        row = text[start:end] if end >= 0 else text[start:]
        if not _RULING.fullmatch(row):
            if row.count(separator) > _LONGEST_HEADER or len(cells := _cells(row, separator)) != width:
                return
            yield start, cells
        start += len(row) + 1


def _cells(row: str, separator: str) -> list[tuple[str, int]]:
    """Each cell without its quotes, and where it starts."""
    cells = []
    for cell in _CELL[separator].finditer(row):
        cells.append((cell[cell.lastindex or 0], cell.start(cell.lastindex or 0)))
        if not cell[0].endswith(separator):
            break
    return cells
