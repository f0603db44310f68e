"""Tells which format a file has, and parses JSON and TOML."""

import json
import re
import tomllib
from typing import Any

from coatcheck.imports.results import Unreadable

DOCUMENT_FORMATS = ("json", "toml")
ONE_OF_SEVERAL_SHEETS = "sheet"
"""The format of one sheet among several: CSV that is skipped unless it has a known header, as it may be just notes."""
_SUFFIXES = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".toml": "toml", ".csv": "csv", ".tsv": "csv"}
_JSON_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+(?:["{\]]|\[\s*+["{]))')
_TOML_START = re.compile(
    r"""(?:\s++|\#.*+|\[[\w."' \[-]++\]\]?)*+(?:"[^"\n]*+"|[\w."'-]++)[ \t]*+=[ \t]*+(?:["'\[{\d]|true|false)"""
)
_NOT_SPACE = re.compile(r"\S")


def format_of(text: str, suffix: str) -> str:
    """`json`, `toml`, `csv` or `text`. Without a known suffix, as on standard input, the first lines decide."""
    if suffix.lower() in _SUFFIXES:
        return _SUFFIXES[suffix.lower()]
    if _TOML_START.match(text):
        return "toml"
    return "json" if _JSON_START.match(text) else "text"


def parse(text: str, format: str) -> list[tuple[int, Any]]:
    """Each top-level value and its first line. JSON Lines has several, as do an API's pages saved in one file."""
    try:
        return [(1, _toml(text))] if format == "toml" else _json_values(text)
    except RecursionError:
        raise Unreadable("is nested too deeply") from None


def parse_one(text: str, format: str) -> Any:
    values = parse(text, format)
    if len(values) > 1:
        raise Unreadable(f"line {values[1][0]}: a second JSON value starts; the file must hold one")
    return values[0][1]


def _toml(text: str) -> Any:
    try:
        return tomllib.loads(text, parse_float=str)
    except ValueError as error:
        # Only the position is taken from the parser's message, which may quote a key.
        line = re.search(r"\(at (line \d+, column \d+)\)$", str(error))
        repeated = str(error).startswith(("Cannot overwrite", "Cannot declare", "Duplicate"))
        place = line[1] if line else f"line {len(text.splitlines())}"
        raise Unreadable(f"{place}: not valid TOML{': a name is given twice' if repeated else ''}") from None


def _json_values(text: str) -> list[tuple[int, Any]]:
    # Numbers stay as they are written: an id must not be rounded.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_unique)
    values, line, counted, end = [], 1, 0, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            raise Unreadable(f"line {error.lineno}, column {error.colno}: not valid JSON: {cause}") from None
        except KeyError:
            raise Unreadable(f"line {line} or later: an object has the same name twice") from None
        values.append((line, value))
    if not values:
        raise Unreadable("is empty")
    return values


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise KeyError
    return members
