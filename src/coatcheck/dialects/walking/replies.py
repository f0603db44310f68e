"""Shapes for replies. Every string is restored, unless a dialect says that it is JSON, a tool call or to be `left`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from coatcheck.dialects.streams import TOOL_NOTE
from coatcheck.dialects.walking.shapes import UNRESOLVED_MARK
from coatcheck.shield.offsets import Offsets
from coatcheck.shield.restore.restorer import Restorer


class RestoreContext(NamedTuple):
    """What restoring one reply depends on."""

    restore: Restorer
    internal_tools: tuple[str, ...]
    json_output: bool
    documents: list[Offsets]


ReplyShape = Callable[[Any, RestoreContext], Any]


def restored(value: Any, context: RestoreContext) -> Any:
    if isinstance(value, str):
        return context.restore(value)
    if isinstance(value, list):
        return [restored(item, context) for item in value]
    if isinstance(value, dict):
        return {context.restore(key): restored(item, context) for key, item in value.items()}
    return value


def left(value: Any, context: RestoreContext) -> Any:
    return value


def json_text(value: Any, context: RestoreContext) -> Any:
    return context.restore(value, in_json=True) if isinstance(value, str) else restored(value, context)


def answer(value: Any, context: RestoreContext) -> Any:
    """The model's own text, which is JSON if the request asked for structured output."""
    return json_text(value, context) if context.json_output else restored(value, context)


def having(**shapes: ReplyShape) -> ReplyShape:
    """An object, or a list of them. Its fields that are not named here are restored."""
    shapes = dict.fromkeys(("id", "type", "object", "role", "model"), left) | shapes

    def visit(value: Any, context: RestoreContext) -> Any:
        if isinstance(value, dict):
            return {key: shapes.get(key, restored)(item, context) for key, item in value.items()}
        return [visit(item, context) for item in value] if isinstance(value, list) else restored(value, context)

    return visit


def for_each_object(visit: ReplyShape) -> ReplyShape:
    def visit_all(value: Any, context: RestoreContext) -> Any:
        if isinstance(value, dict):
            return visit(value, context)
        return [visit_all(item, context) for item in value] if isinstance(value, list) else restored(value, context)

    return visit_all


def of_type(shapes: Mapping[str, ReplyShape], otherwise: ReplyShape = restored) -> ReplyShape:
    """Objects whose `type` picks their shape."""
    return for_each_object(lambda value, context: shapes.get(str(value.get("type")), otherwise)(value, context))


def tool_call(shape: ReplyShape) -> ReplyShape:
    """An internal tool keeps handles. A call that holds an unresolved one is marked, so that it is not run."""

    def visit(call: dict[str, Any], context: RestoreContext) -> Any:
        named = call.get("function") or call.get("custom") or call
        name = call.get(TOOL_NOTE) or (named.get("name") if isinstance(named, dict) else None)
        call = without(call, TOOL_NOTE)
        before = len(context.restore.unresolved)
        copy = shape(call, context)
        if name in context.internal_tools:
            copy = shape(call, context._replace(restore=context.restore.keeping_handles()))
        if unresolved := context.restore.unresolved[before:]:
            copy[UNRESOLVED_MARK] = unresolved
        return copy

    return for_each_object(visit)


def without(value: dict[str, Any], note: str) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key != note} if note in value else value
