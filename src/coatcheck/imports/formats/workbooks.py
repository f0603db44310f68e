"""Converts an Excel workbook's sheets to CSV, so that importers need to know only CSV."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, time
from typing import Any, TypeVar

from coatcheck.imports.formats.documents import ONE_OF_SEVERAL_SHEETS
from coatcheck.imports.formats.unsupported import refuse_other_archives
from coatcheck.imports.results import MAX_FILE_BYTES, NoHeader, Unreadable

MAX_CELLS = 2_000_000
"""Includes the empty cells before a row's last value: a tiny file can put one value in a very distant column."""
# Parsing time depends on the number of XML elements, which a size limit hardly bounds: `<a/>` is four bytes.
_MAX_ELEMENTS = 2_000_000
_MAX_ELEMENTS_IN_OTHER_PARTS = 300_000
_LARGE_PARTS = ("xl/worksheets/", "xl/sharedStrings", "xl/calcChain", "xl/pivotCache/", "xl/media/")
_TOO_LARGE = "is too large a workbook; save it as CSV"
_EXACT_BELOW = 10**15
"""Excel keeps 15 digits of a number."""

T = TypeVar("T")
_Rows = list[list[str]]


class _Budget:
    """Limits the total size of the sheets as CSV. A small file can grow huge, as many cells can share one long text."""

    def __init__(self) -> None:
        self._cells, self._characters = MAX_CELLS, MAX_FILE_BYTES

    def spend(self, *, cells: int = 0, characters: int = 0) -> None:
        self._cells -= cells
        self._characters -= characters
        if self._cells < 0 or self._characters < 0:
            raise Unreadable(_TOO_LARGE)


def is_workbook(content: bytes) -> bool:
    """True for any ZIP archive. `read_workbook` refuses those that are not workbooks, and says what they are."""
    return content.startswith(b"PK\x03\x04")


def read_workbook(content: bytes, reader: Callable[[str, str], T], warn: Callable[[str], None]) -> T:
    """Calls `reader(text, format)` on each visible sheet. Exactly one sheet must have a header that it knows."""
    sheets = _sheets_as_csv(content)
    if not sheets:
        raise Unreadable("is empty")
    if len(sheets) == 1:
        return reader(sheets.popitem()[1], "csv")
    read: dict[int, T] = {}
    for number, text in sheets.items():
        try:
            read[number] = reader(text, ONE_OF_SEVERAL_SHEETS)
        except NoHeader:
            continue
        except Unreadable as fault:
            raise Unreadable(f"sheet {number}: {fault}") from None
    if len(read) != 1:
        cause = "more than one has" if read else "none has"
        raise Unreadable(f"has several sheets, and {cause} a known header; hide all but the one to load")
    number, result = read.popitem()
    warn(f"Only sheet {number} is read: the others have no known header.")
    return result


def _sheets_as_csv(content: bytes) -> dict[int, str]:
    """The visible sheets that are not empty, by their place among the tabs."""
    try:
        # openpyxl warns of every feature that it drops, and may quote a cell.
        with warnings.catch_warnings(action="ignore"):
            archive, budget = _unpacked(content), _Budget()
            sheets = zip(_visible_sheets(archive, results=False), _visible_sheets(archive, results=True), strict=True)
            return {
                number: _as_csv(rows, budget)
                for number, (written, computed) in enumerate(sheets, 1)
                if (rows := _rows(written, computed, budget))
            }
    except Unreadable:
        raise
    except Exception:  # openpyxl has no error class for a damaged file
        raise Unreadable("is damaged, or not a workbook; open it, and save it again as .xlsx or CSV") from None


def _as_csv(rows: _Rows, budget: _Budget) -> str:
    """Keeps empty rows, so that errors give Excel's row numbers. Drops empty columns on the left."""
    width = max(map(len, rows))
    budget.spend(characters=width * len(rows))
    margin = min(next(column for column, cell in enumerate(row) if cell) for row in rows if row)
    text = io.StringIO()
    csv.writer(text).writerows((row + [""] * (width - len(row)))[margin:] for row in rows)
    return text.getvalue()


def _unpacked(content: bytes) -> io.BytesIO:
    """An uncompressed copy, made within limits. openpyxl would inflate a ZIP bomb whole, whatever size it states."""
    unpacked, elements, other_elements = io.BytesIO(), 0, 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(unpacked, "w") as copy:
        refuse_other_archives(archive.namelist())
        if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
            raise Unreadable(_TOO_LARGE)
        for part in archive.infolist():
            # With other methods, which Office does not use, zipfile inflates more than it is asked for.
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(part) as packed:
                data = packed.read(part.file_size)
            found = data.count(b"<") - data.count(b"</")
            elements += found
            other_elements += 0 if part.filename.startswith(_LARGE_PARTS) else found
            if elements > _MAX_ELEMENTS or other_elements > _MAX_ELEMENTS_IN_OTHER_PARTS:
                raise Unreadable(_TOO_LARGE)
            copy.writestr(part.filename, data)
    return unpacked


def _visible_sheets(archive: io.BytesIO, *, results: bool) -> Iterator[Any]:
    import openpyxl  # slow to import, and most files are not workbooks

    workbook = openpyxl.load_workbook(archive, read_only=True, data_only=results, keep_links=False)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            # Some programs state a size that is too small, and the rows beyond it would be dropped.
            sheet.reset_dimensions()
            yield sheet


def _rows(with_formulas: Any, with_results: Any, budget: _Budget) -> _Rows:
    """Without the empty cells that end a row, and the empty rows that end the sheet."""
    rows: _Rows = []
    results = enumerate(with_results.iter_rows(), 1)  # parsed only as far as there are formulas
    for number, row in enumerate(with_formulas.iter_rows(), 1):
        if any(cell.data_type == "f" for cell in row):
            row = _checked_results(row, next(found for at, found in results if at == number))
        texts = [_text(cell) for cell in row]
        budget.spend(cells=len(texts) or 1, characters=sum(map(len, texts)))
        while texts and not texts[-1]:
            texts.pop()
        rows.append(texts)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _checked_results(row: Any, results: Any) -> Any:
    for cell, result in zip(row, results, strict=True):
        # A saved result that is empty text also has the value None, but its type is not "n".
        if cell.data_type == "f" and result.value is None and result.data_type == "n":
            raise Unreadable(f"cell {cell.coordinate}: a formula has no saved result; open the workbook, and save it")
    return results


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, int | float) and abs(value) >= _EXACT_BELOW:
        return f"{value:.5E}"
    if isinstance(value, int | float) and value == int(value):
        # With the format 00000, the sheet shows 00042, and so does its CSV.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    # openpyxl leaves Excel's escape for a carriage return in the text.
    return str(value).replace("_x000D_", "").strip()
