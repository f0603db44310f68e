"""Walks JSON of any form, and gives each text the label that it stands under: its key, or its column's heading."""

import re
from typing import Any

from coatcheck.detect.structure.fields import category_under
from coatcheck.dialects.walking.embedded import LOOKS_LIKE_JSON, embedded_json
from coatcheck.dialects.walking.records import is_record, may_hold_a_record, walk_record
from coatcheck.dialects.walking.walk import Walk, check_depth
from coatcheck.errors import Refusal
from coatcheck.shield.mask.template import Converted
from coatcheck.shield.text_context import NARROW, PLAIN, TextContext

# In a JSON schema, the names of properties may not hold brackets.
_NARROW_LABELS = ("properties", "required")
# These keys are no label. It is `password` in `{"password": {"default": …}}` and `{"name": "password", "value": …}`.
_VALUE_KEYS = frozenset({"value", "Value", "values", "default", "const", "example", "examples"})
_NAME_KEYS = ("name", "Name", "key", "Key", "field", "label")
_HEADER_KEYS, _ROWS_KEYS = ("columns", "headers", "header"), ("rows", "data", "values")
_OPENS_AS_DATA = re.compile(r"""\ufeff?\s*+(?:\[\s*+)?\{\s*+["']""")
_HEADING = re.compile(r"[^\W\d](?:[^\W\d]|[ .-]){0,39}")


def scanned(value: Any, walk: Walk, label: str = "", depth: int = 0) -> Any:
    """Takes every string, key and whole number of three digits or more, also in JSON inside a string."""
    if isinstance(value, str):
        if LOOKS_LIKE_JSON.match(value) and (edited := _embedded(value, walk, label, depth)) is not None:
            return edited
        if "record" in value and _OPENS_AS_DATA.match(value) and may_hold_a_record(value):
            return Converted([_json_line(line, walk, label, depth) for line in value.split("\n")], "\n".join)
        return walk.take(value, TextContext(label, label in _NARROW_LABELS) if label else PLAIN)
    return _not_text(value, walk, label, depth)


def _embedded(text: str, walk: Walk, label: str, depth: int) -> Converted | None:
    return embedded_json(text, lambda parsed: scanned(parsed, walk, label, depth + 1))


def _json_line(line: str, walk: Walk, label: str, depth: int) -> Converted | str:
    """Scanning a record as text would let its classified fields through."""
    if (edited := _embedded(line, walk, label, depth) if line.strip() else line) is None:
        raise Refusal("invalid_record", "a text that holds records must be whole JSON, or JSON Lines")
    return edited


def _not_text(value: Any, walk: Walk, label: str, depth: int) -> Any:
    check_depth(depth)
    if isinstance(value, list):
        if len(value) > 1 and _is_header(value[0]):
            return [scanned(value[0], walk, label, depth + 1), *_rows(value[1:], value[0], walk, label, depth)]
        return [scanned(item, walk, label, depth + 1) for item in value]
    if isinstance(value, dict):
        if is_record(value):
            return walk_record(value, walk, scanned, depth)

        def inner(key: str, item: Any) -> Any:
            if key in _ROWS_KEYS and isinstance(item, list) and (header := _header_among(value)):
                return _rows(item, header, walk, _label(key, value, label), depth + 1)
            return scanned(item, walk, _label(key, value, label), depth + 1)

        return walk.object(value, inner, NARROW if label in _NARROW_LABELS else PLAIN)
    if isinstance(value, int | float) and abs(value) >= 100 and value % 1 == 0:
        digits = str(int(value))
        return Converted(walk.take(digits, TextContext(label)), lambda masked: value if masked == digits else masked)
    return value


def _is_header(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(cell, str) and _HEADING.fullmatch(cell) for cell in row)


def _header_among(siblings: dict[str, Any]) -> list[str]:
    header: list[Any] = next((siblings[key] for key in _HEADER_KEYS if isinstance(siblings.get(key), list)), [])
    return [cell if isinstance(cell, str) else "" for cell in header]


def _rows(rows: list[Any], header: list[str], walk: Walk, label: str, depth: int) -> list[Any]:
    """A cell's label is its heading. Under a heading that names no kind of value, the outer `label` may apply."""
    header = [heading if category_under(heading) or not category_under(label) else label for heading in header]
    return [
        [scanned(cell, walk, heading, depth + 2) for heading, cell in zip(header, row, strict=True)]
        if isinstance(row, list) and len(row) == len(header)
        else scanned(row, walk, label, depth + 1)
        for row in rows
    ]


def _label(key: str, siblings: dict[str, Any], outer_label: str) -> str:
    if key not in _VALUE_KEYS:
        return outer_label if key.isdigit() else key  # pandas writes a column as {"0": …, "1": …}
    names = (name for key in _NAME_KEYS if isinstance(name := siblings.get(key), str) and len(name) < 60)
    return next(names, outer_label)
