"""Prints text, tables and JSON, with control characters escaped so that users' text cannot drive the terminal."""

import json
import re
from collections.abc import Iterable, Sequence

# Control characters, and those that reorder the text around them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text.replace("\r\n", "\n"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns, which read well and also suit `grep` and `awk`."""
    lines = [[heading.upper() for heading in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, column)), 48) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_json(value: object) -> None:
    print(printable(json.dumps(value, indent=2, ensure_ascii=False, default=str)))


def _cell(value: object) -> str:
    return "-" if value is None else printable(str(value)).replace("\n", "\\n").replace("\t", "\\t")
