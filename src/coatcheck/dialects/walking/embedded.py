"""Masks JSON inside a string, such as a tool's arguments or its result, without changing its layout."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from coatcheck.shield.mask.template import Converted

LOOKS_LIKE_JSON = re.compile(r'\ufeff?\s*+(?:\{\s*"|\[\s*(?:[\[{"\d-]|null|true|false)|"[\[{])')
ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F]\w\w)|u\w{4}|.)")
SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s\[\]{}:,"]+')


def embedded_json(text: str, walk_parsed: Callable[[Any], Any]) -> Converted | None:
    """The template for a string that holds JSON, or None if it holds something else."""
    text = without_half_characters(text.removeprefix("\ufeff"))
    try:
        parsed = json.loads(text, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError):
        return None
    return Converted(walk_parsed(parsed), partial(_rewritten, text, parsed))


def _rewritten(text: str, parsed: Any, masked: Any) -> str:
    """Only the scalars that changed are written anew. All else keeps its bytes, as prompt caches need."""
    if masked == parsed:
        return text
    try:
        changes = iter(list(_side_by_side(parsed, masked)))
    except ValueError:  # a record has lost its `type`
        return json.dumps(masked, ensure_ascii=False)

    def rewrite(scalar: re.Match[str]) -> str:
        before, after = next(changes)
        return scalar[0] if before is after or before == after else json.dumps(after, ensure_ascii=False)

    return SCALAR.sub(rewrite, text)


def without_half_characters(text: str) -> str:
    """Replaces half an emoji, where a tool has cut off its output: `\\ud83d` becomes `\\ufffd`, of the same length."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return ESCAPE.sub(lambda escape: "\\ufffd" if escape["half"] else escape[0], text)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    parsed = dict(pairs)
    if len(parsed) < len(pairs):
        raise ValueError("parsing would hide a value from the scan")
    return parsed


def _side_by_side(before: Any, after: Any) -> Iterator[tuple[Any, Any]]:
    """The keys and values of both, in pairs and in the order of the text."""
    if not isinstance(before, dict | list | tuple):
        yield before, after
        return
    if type(before) is not type(after):
        raise ValueError("another structure")
    for pair in zip(*(side.items() if isinstance(side, dict) else side for side in (before, after)), strict=True):
        yield from _side_by_side(*pair)
