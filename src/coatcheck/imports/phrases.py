"""Reads a vocabulary or a list of hidden terms from plain lines, a sheet, JSON or TOML."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal

from coatcheck.imports.formats.documents import DOCUMENT_FORMATS, ONE_OF_SEVERAL_SHEETS, parse
from coatcheck.imports.formats.sheets import (
    DELIMITERS,
    FORMULA_ERROR,
    NO_DELIMITER,
    Header,
    Sheet,
    csv_rows,
    csv_sheet,
    find_header,
    object_sheet,
    tidy,
)
from coatcheck.imports.results import NoHeader, ParsedFile, Remarks, Unreadable, heading_key, validated
from coatcheck.phrasing import count_of
from coatcheck.shield.policy.changes import MAX_PHRASES, Change
from coatcheck.shield.policy.vetting import intact, vetted_term

Purpose = Literal["vocabulary", "hidden_terms"]
_Placed = Iterable[tuple[str, str]]  # each phrase after its place in the file: ("row 3", "Service Desk")

_LONGEST = 300
_PURPOSES = {"vocabulary": "vocabulary", "hiddenterms": "hidden_terms", "hiddenterm": "hidden_terms"}
_HEADINGS = {
    *_PURPOSES,
    *("term", "terms", "phrase", "phrases", "word", "words", "keyword", "keywords"),
    *("begriff", "begriffe", "wort", "worter", "vokabular", "termino", "terminos", "frase", "palabra", "vocabulario"),
}
# Used only if no heading above is present, since these could also be phrases. The earlier ones are preferred.
_WEAK_HEADINGS = ("label", "bezeichnung", "etiqueta", "displayname", "name", "nombre", "value", "wert", "valor", "text")
_LINE_END = re.compile(r"\r\n|[\r\n\u2028]")
_BULLET = re.compile(r"[-*•] ")


def read_phrases(
    text: str, format: str, purpose: Purpose, *, replace: bool = False, column: str | None = None
) -> ParsedFile:
    remarks = Remarks()
    if text.lstrip().startswith("```"):
        raise Unreadable("starts with a Markdown fence; remove the ``` lines")
    if format in DOCUMENT_FORMATS:
        placed: _Placed = _from_document(text, format, purpose, column, remarks)
    elif (header := _header(text, column)) and (format != "text" or column or len(header.cells) > 1):
        placed = _from_sheet(csv_sheet(text, header, remarks), purpose, column, remarks)
    elif column:
        raise NoHeader(f'has no column "{column}"')
    elif format == ONE_OF_SEVERAL_SHEETS:
        raise NoHeader('has no column "term"')
    else:
        remarks.notes.append("No header: every row is read")
        placed = _from_lone_column(text) if format == "csv" else _from_lines(text, remarks)
    phrases: dict[str, None] = {}
    for place, written in placed:
        phrase = _vetted(tidy(written), place, purpose)
        if any(map(str.isalnum, phrase)):
            phrases[phrase] = None
            remarks.warn_of_question_mark(phrase, place)
        if len(phrases) > MAX_PHRASES:
            raise Unreadable(f"holds more than {MAX_PHRASES:,} phrases")
    # An export that failed leaves an empty file, which must not empty the tenant's list.
    if not phrases and not (replace and text.strip() == "[]"):
        raise Unreadable("holds no phrases; to empty the list, load [] as JSON with --replace")
    return ParsedFile(validated(Change, {purpose: list(phrases), "replace": replace}), remarks)


def _vetted(phrase: str, place: str, purpose: Purpose) -> str:
    if len(phrase) > _LONGEST:
        raise Unreadable(f"{place}: is longer than {_LONGEST} characters")
    if FORMULA_ERROR.fullmatch(phrase) or phrase == "#N/A":
        raise Unreadable(f"{place}: holds a spreadsheet's error in place of a value")
    try:
        return vetted_term(phrase) if purpose == "hidden_terms" else intact(phrase)
    except ValueError as fault:
        raise Unreadable(f"{place}: {fault}") from None


def _header(text: str, column: str | None) -> Header | None:
    for headings in ({heading_key(column)},) if column else (_HEADINGS, set(_WEAK_HEADINGS)):
        if (header := find_header(text, partial(_is_among, headings))) is None:
            continue
        # "Term" may be just a phrase in the list. It is a heading if the rows above are narrower, or end in a blank.
        titles = [row for row in header.above if any(row) and not row[0].lower().startswith(("sep=", "#"))]
        narrower = all(sum(map(bool, row)) < sum(map(bool, header.cells)) for row in titles)
        if narrower or (len(titles) <= 3 and not any(header.above[-1]) and headings is _HEADINGS):
            return header
    return None


def _is_among(headings: set[str], heading: str) -> bool:
    return heading_key(heading) in headings


def _from_sheet(sheet: Sheet, purpose: Purpose, chosen: str | None, remarks: Remarks) -> _Placed:
    keys = [heading_key(heading) for heading in sheet.headings]
    if chosen:
        columns = sheet.columns_called(chosen)
    else:
        columns = [at for at, key in enumerate(keys) if key in _HEADINGS and _PURPOSES.get(key, purpose) == purpose]
        columns = columns or [keys.index(key) for key in _WEAK_HEADINGS if key in keys][:1]
    if not columns:
        raise Unreadable(f"has no column for the {purpose.replace('_', ' ')}; pick one with --column")
    # A guess gets a warning: the heading may have been meant as a phrase, and another column may hold more phrases.
    if len(keys) > len(columns) or keys[columns[0]] in _WEAK_HEADINGS:
        said = remarks.notes if chosen else remarks.warnings
        said.append(f"Only the cells under {', '.join(map(sheet.label, columns))} are read.")
    sheet.note_unread(columns, remarks)
    return ((place, line) for place, cells in sheet.rows for at in columns for line in cells.get(at, "").splitlines())


def _from_lone_column(text: str) -> _Placed:
    first = text.lstrip().partition("\n")[0].rstrip("\r ")
    padding = first[-1] if first.endswith(tuple(DELIMITERS)) else NO_DELIMITER
    delimited = [mark for mark in DELIMITERS if mark in first and not first.startswith('"')]
    rows = list(csv_rows(text, padding))
    for number, cells in rows:
        # A comma in only some rows is part of their phrases. A comma in every row separates columns.
        if any(cells[1:]) or (number == rows[0][0] and any(all(m in row[0] for _, row in rows) for m in delimited)):
            raise Unreadable(
                f'row {number}: has several cells, but no header says which to read; head one "term", or use --column'
            )
    return ((f"row {number}", line) for number, cells in rows for line in cells[0].splitlines())


def _from_lines(text: str, remarks: Remarks) -> _Placed:
    lines = [(number, line.strip()) for number, line in enumerate(_LINE_END.split(text), 1) if line.strip()]
    # `# note` is a comment, but `#support` is a phrase.
    listed = [(number, line) for number, line in lines if not line.startswith("# ")]
    if len(listed) < len(lines):
        remarks.notes.append(f"Skipped: {count_of(len(lines) - len(listed), 'comment')}")
    for number, line in listed:
        if "\t" in line:
            raise Unreadable(f'line {number}: holds a tab; write one phrase a line, or head a column "term"')
        quoted = len(line) > 2 and line[0] == line[-1] == '"' and line.count('"') == 2
        yield f"line {number}", line[1:-1] if quoted else line[2:] if _BULLET.match(line) else line


def _from_document(text: str, format: str, purpose: Purpose, column: str | None, remarks: Remarks) -> _Placed:
    items = [item for _, value in parse(text, format) for item in _items(value, purpose, remarks)]
    placed = [(f"item {number}", item) for number, item in enumerate(items, 1) if item is not None]
    if any(isinstance(item, dict) for item in items):
        return _from_sheet(object_sheet(placed), purpose, column, remarks)
    for place, item in placed:
        if isinstance(item, bool) or not isinstance(item, str | int):
            raise Unreadable(f"{place}: is not text")
    return ((place, str(item)) for place, item in placed)


def _items(value: Any, purpose: Purpose, remarks: Remarks) -> Iterator[Any]:
    """The items of a list, or of all the lists in an object such as `{"teams": [...], "products": [...]}`."""
    if not isinstance(value, dict):
        yield from value if isinstance(value, list) else [value]
        return
    groups = {name: member for name, member in value.items() if isinstance(member, list | dict)}
    if not groups:
        yield value
        return
    named = [name for name in groups if _PURPOSES.get(heading_key(name)) == purpose]
    read = named or [name for name in groups if heading_key(name) not in (*_PURPOSES, "people", "datamap")]
    if len(read) < len(value):
        remarks.warnings.append(f"Not read: {count_of(len(value) - len(read), 'other value')} beside the lists.")
    for name in read:
        yield from _items(groups[name], purpose, remarks)
