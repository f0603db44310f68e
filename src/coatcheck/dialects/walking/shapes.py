"""Shapes, with which a dialect describes its requests: `fields(model=opaque, messages=each(message))`.

Whatever a dialect does not mention is scanned, so a field that is new to us is never forwarded unread.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.records import check_record
from coatcheck.dialects.walking.unscanned import keyword, opaque, unreadable
from coatcheck.dialects.walking.walk import Shape, Walk, check_depth
from coatcheck.errors import Refusal, name_of
from coatcheck.shield.mask.template import Converted
from coatcheck.shield.text_context import TextContext

UNRESOLVED_MARK = "unresolved_handles"

# We add these keys to replies. When a reply comes back as history they are dropped, or the provider would reject it.
_OUR_NOTES = (UNRESOLVED_MARK, "anonymization", "unresolved")
_ENCODED = re.compile(r"data:[^,]{0,100};base64,|(?=[^+/=0-9\n]*+[+/=0-9])[A-Za-z0-9+/_-]{120,}+={0,2}$")
_TOKEN_RUN = 16
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def text(context: TextContext) -> Shape:
    return lambda value, walk: walk.take(value, context) if isinstance(value, str) else scanned(value, walk)


def fields(**shapes: Shape) -> Shape:
    """An object. Its `type` is a keyword, and its fields that are not named here are scanned."""
    shapes = {"type": keyword} | shapes

    def visit(value: Any, walk: Walk) -> Any:
        if not isinstance(value, dict):
            return _unlisted(value, walk)
        copy, unlisted = {}, {}
        for key, item in value.items():
            if shape := shapes.get(key):
                copy[key] = None if item is None else shape(item, walk)
            elif key not in _OUR_NOTES:
                unlisted[key] = item
        if unlisted:
            copy |= _unlisted(unlisted, walk)
        return copy

    return visit


def id_or(shape: Shape) -> Shape:
    return lambda value, walk: opaque(value, walk) if isinstance(value, str | list) else shape(value, walk)


def _unlisted(value: Any, walk: Walk) -> Any:
    copy = scanned(value, walk)
    if not walk.shield.policy.allow_attachments and _holds_encoded_data(value):
        raise unreadable("a field holds base64 or token numbers")
    return copy


def _holds_encoded_data(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_encoded_data, value.values()))
    if isinstance(value, list):
        are_tokens = len(value) >= _TOKEN_RUN and all(isinstance(item, int) for item in value)
        return are_tokens or any(map(_holds_encoded_data, value))
    return isinstance(value, str) and _ENCODED.match(value) is not None


def each(shape: Shape) -> Shape:
    """A list of `shape`, or one alone."""
    return lambda value, walk: [shape(item, walk) for item in value] if isinstance(value, list) else shape(value, walk)


def by_type(what: str, shapes: Mapping[str | None, Shape]) -> Shape:
    """Plain text, or an object whose `type` picks its shape. Other types cannot be read, and are refused."""

    def visit(value: Any, walk: Walk) -> Any:
        if isinstance(value, str):
            return scanned(value, walk)
        if not isinstance(value, dict):
            raise unreadable(f"a {what} is neither text nor an object")
        kind = value.get("type")
        if isinstance(kind, str | None) and (shape := shapes.get(kind)):
            return shape(value, walk)
        raise Refusal("unknown_part", f"a {what} has the unknown type {name_of(kind)}, so it cannot be masked")

    return visit


def by_role(otherwise: Shape, **shapes: Shape) -> Shape:
    """A message whose `role` picks its shape."""

    def visit(message: Any, walk: Walk) -> Any:
        if not isinstance(message, dict):
            raise Refusal("invalid_request", "field body.messages: should be a list of objects")
        return shapes.get(str(message.get("role")), otherwise)(message, walk)

    return visit


def later(shape: Callable[[], Shape]) -> Shape:
    """A shape that is defined further down, so that it can hold itself."""

    def visit(value: Any, walk: Walk) -> Any:
        check_depth(4 * walk.depth)
        walk.depth += 1
        copy = shape()(value, walk)
        walk.depth -= 1
        return copy

    return visit


def record_text(record: dict[str, Any], walk: Walk) -> Converted:
    check_record(record)
    return Converted(scanned(record, walk), _compact_json)


def record_part(text_type: str) -> Shape:
    """A record in the place of a text part. The provider gets a part of `text_type`."""

    def visit(part: dict[str, Any], walk: Walk) -> Any:
        record = dict(part)
        cached = {"cache_control": scanned(record.pop("cache_control"), walk)} if "cache_control" in record else {}
        return {"type": text_type, "text": record_text(record, walk), **cached}

    return visit


def returned(shape: Shape) -> Shape:
    """What a model or a tool wrote, which may hold values that we restored."""
    return lambda value, walk: shape(value, walk.as_returned())
