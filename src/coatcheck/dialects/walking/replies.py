"""The walker for replies. Every string is restored; a dialect says which are JSON, tool calls or to be left."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from coatcheck.dialects.streams import TOOL_NOTE
from coatcheck.dialects.walking.shapes import UNRESOLVED_MARK
from coatcheck.shield.offsets import Offsets
from coatcheck.shield.restore.restorer import Restorer
from coatcheck.shield.text_context import TextContext

JSON = TextContext(json=True)


class RestoreContext(NamedTuple):
    """What restoring one reply depends on."""

    restore: Restorer
    internal_tools: tuple[str, ...]
    json_output: bool
    documents: list[Offsets]


ReplyShape = Callable[[Any, RestoreContext], Any]


def restored(value: Any, back: RestoreContext) -> Any:
    if isinstance(value, str):
        return back.restore(value)
    if isinstance(value, list):
        return [restored(item, back) for item in value]
    if isinstance(value, dict):
        return {back.restore(key): restored(item, back) for key, item in value.items()}
    return value


def left(value: Any, back: RestoreContext) -> Any:
    return value


def json_text(value: Any, back: RestoreContext) -> Any:
    return back.restore(value, JSON) if isinstance(value, str) else restored(value, back)


def answer(value: Any, back: RestoreContext) -> Any:
    """The model's own text, which is JSON if the request asked for structured output."""
    return json_text(value, back) if back.json_output else restored(value, back)


def having(**shapes: ReplyShape) -> ReplyShape:
    """An object, or a list of them."""
    shapes = dict.fromkeys(("id", "type", "object", "role", "model"), left) | shapes

    def visit(value: Any, back: RestoreContext) -> Any:
        if isinstance(value, dict):
            return {key: shapes.get(key, restored)(item, back) for key, item in value.items()}
        return [visit(item, back) for item in value] if isinstance(value, list) else restored(value, back)

    return visit


def for_each_object(visit: ReplyShape) -> ReplyShape:
    def visit_all(value: Any, back: RestoreContext) -> Any:
        if isinstance(value, dict):
            return visit(value, back)
        return [visit_all(item, back) for item in value] if isinstance(value, list) else restored(value, back)

    return visit_all


def of_type(shapes: Mapping[str, ReplyShape], otherwise: ReplyShape = restored) -> ReplyShape:
    """Objects whose `type` picks their shape."""
    return for_each_object(lambda value, back: shapes.get(str(value.get("type")), otherwise)(value, back))


def tool_call(shape: ReplyShape) -> ReplyShape:
    """An internal tool keeps handles. A call that holds an unresolved one is marked, so that it is not run."""

    def visit(call: dict[str, Any], back: RestoreContext) -> Any:
        named = call.get("function") or call.get("custom") or call
        name = call.get(TOOL_NOTE) or (named.get("name") if isinstance(named, dict) else None)
        call = without(call, TOOL_NOTE)
        before = len(back.restore.unresolved)
        copy = shape(call, back)
        if name in back.internal_tools:
            copy = shape(call, back._replace(restore=back.restore.keeping_handles()))
        if unresolved := back.restore.unresolved[before:]:
            copy[UNRESOLVED_MARK] = unresolved
        return copy

    return for_each_object(visit)


def without(value: dict[str, Any], note: str) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key != note} if note in value else value
