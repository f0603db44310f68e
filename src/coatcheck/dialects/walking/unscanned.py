"""Shapes for the parts of a request that cannot be scanned as they are: ids, settings, attachments, credentials."""

import base64
import re
from typing import Any

from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.walk import Shape, Walk
from coatcheck.errors import Refusal
from coatcheck.shield.mask.template import Converted

_IDENTIFIER = re.compile(r"[A-Za-z0-9_.:/+=-]*")
_KEYWORD = re.compile(r"[a-z][a-z0-9_]{0,63}")
_TEXT_FILE = re.compile(
    r"(data:(?:text/(?:plain|csv|markdown|tab-separated-values)|application/json)(?:;charset=utf-8)?;base64,)(.*)",
    re.IGNORECASE | re.DOTALL,
)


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


def untouched(value: Any, walk: Walk) -> Any:
    """The data or address of an attachment, which passes as it is."""
    return value if isinstance(value, str) else scanned(value, walk)


def credential(value: Any, walk: Walk) -> Any:
    """A tool's credential is refused. Withholding it would only make the provider's call fail in an obscure way."""
    if value:
        raise Refusal("unsupported", "the request has a credential for a tool, and no secret is sent to a provider")
    return value


def unreadable(cause: str) -> Refusal:
    return Refusal("unreadable_content", f"{cause}, which cannot be read as text and so cannot be masked")
