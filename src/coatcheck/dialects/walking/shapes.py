"""The walker: a dialect describes a body with these shapes, and each shape copies its part with the text edited.

Whatever a dialect does not mention is scanned, so a field that is new to us is never forwarded unread.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.records import check_record
from coatcheck.dialects.walking.walk import Shape, Walk, check_depth
from coatcheck.errors import Refusal, name_of
from coatcheck.shield.mask.template import Converted
from coatcheck.shield.text_context import TextContext

UNRESOLVED_MARK = "unresolved_handles"

# What we add to replies, which come back as history. A provider would reject them.
_OUR_NOTES = (UNRESOLVED_MARK, "anonymization", "unresolved")
_IDENTIFIER = re.compile(r"[A-Za-z0-9_.:/+=-]*")
_KEYWORD = re.compile(r"[a-z][a-z0-9_]{0,63}")
_TEXT_FILE = re.compile(
    r"(data:(?:text/(?:plain|csv|markdown|tab-separated-values)|application/json)(?:;charset=utf-8)?;base64,)(.*)",
    re.IGNORECASE | re.DOTALL,
)
_ENCODED = re.compile(r"data:[^,]{0,100};base64,|(?=.*[+/=0-9])[A-Za-z0-9+/_-]{120,}={0,2}$")
_TOKEN_RUN = 16
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def opaque(value: Any, walk: Walk) -> Any:
    """An id, a tool's name or a signature, which must pass as it is. Anything else in its place is scanned."""
    if isinstance(value, str):
        return value if _IDENTIFIER.fullmatch(value) else scanned(value, walk)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [opaque(item, walk) for item in value]
    return scanned(value, walk)


def keyword(value: Any, walk: Walk) -> Any:
    """One of the API's own words, such as a role."""
    return value if isinstance(value, str) and _KEYWORD.fullmatch(value) else scanned(value, walk)


def number(value: Any, walk: Walk) -> Any:
    """A setting, such as a seed, which may look like a value by chance."""
    return value if isinstance(value, int | float) else scanned(value, walk)


def text(context: TextContext) -> Shape:
    return lambda value, walk: walk.take(value, context) if isinstance(value, str) else scanned(value, walk)


def fields(**shapes: Shape) -> Shape:
    """An object. Its `type` is opaque, and its fields that are not named here are scanned."""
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


def later(shape: Callable[[], Shape]) -> Shape:
    """A shape that may hold itself."""

    def visit(value: Any, walk: Walk) -> Any:
        check_depth(4 * walk.depth)
        walk.depth += 1
        copy = shape()(value, walk)
        walk.depth -= 1
        return copy

    return visit


def attachment(shape: Shape) -> Shape:
    """A part that is not text. It is refused, unless the tenant allows attachments."""

    def visit(value: Any, walk: Walk) -> Any:
        if not walk.shield.policy.allow_attachments:
            raise unreadable("the request has an image, audio or file attachment")
        return shape(value, walk)

    return visit


def file(shape: Shape) -> Shape:
    """An object with `file_data`. A text file is decoded, masked and encoded again; any other is an attachment."""
    as_attachment = attachment(shape)

    def visit(part: Any, walk: Walk) -> Any:
        if not isinstance(part, dict) or part.get("file_id") or part.get("file_url"):
            return as_attachment(part, walk)
        if not (text_file := _decoded(part.get("file_data"))):
            return as_attachment(part, walk)
        prefix, content = text_file
        data = Converted(scanned(content, walk), lambda masked: prefix + base64.b64encode(masked.encode()).decode())
        return shape(part | {"file_data": None}, walk) | {"file_data": data}

    return visit


def _decoded(data: Any) -> tuple[str, str] | None:
    if not isinstance(data, str) or not (url := _TEXT_FILE.match(data)):
        return None
    try:
        content = base64.b64decode(url[2], validate=True).decode()
    except ValueError:
        return None
    # UTF-16 and PDF may pass for UTF-8, and their text would go unread.
    return None if "\0" in content or content.startswith("%PDF") else (url[1], content)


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


def untouched(value: Any, walk: Walk) -> Any:
    """The data or address of an attachment."""
    return value if isinstance(value, str) else scanned(value, walk)


def credential(value: Any, walk: Walk) -> Any:
    """Withholding it would only make the provider's call fail in an obscure way."""
    if value:
        raise Refusal("unsupported", "the request has a credential for a tool, and no secret is sent to a provider")
    return value


def dropped(value: Any, walk: Walk) -> Any:
    return []


def unreadable(cause: str) -> Refusal:
    return Refusal("unreadable_content", f"{cause}, which cannot be read as text and so cannot be masked")
