"""Request bodies made from the SDKs' own types: one for each string that a request can hold."""

import collections.abc
import types
import typing
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

import typing_extensions
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from openai.types import embedding_create_params as embeddings
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses

from coatcheck.dialects.dialect import dig

REQUEST_TYPES = {
    "chat": ("openai.chat", chat.CompletionCreateParamsNonStreaming),
    "responses": ("openai.responses", responses.ResponseCreateParamsNonStreaming),
    "embeddings": ("openai.embeddings", embeddings.EmbeddingCreateParams),
    "messages": ("anthropic.messages", messages.MessageCreateParamsNonStreaming),
    "beta": ("anthropic.messages", beta_messages.MessageCreateParamsNonStreaming),
}
SLOT = "<slot>"
_LISTS = (list, collections.abc.Iterable, collections.abc.Sequence)
_WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)


class Place(NamedTuple):
    path: tuple[str, ...]
    """Field names, each with the `type` of its object where that has one: `tool_use.name`."""
    body: Any
    """The least body that reaches the place. It has `SLOT` there, or one of the keywords that the place takes."""
    keyword: str | None = None


@cache
def places_of(name):
    """A type that stands in many places is tried in each kind of parent, not on every path to it."""
    found = {}
    for place in places(REQUEST_TYPES[name][1]):
        found.setdefault((place.path[-3:], place.keyword, role_in(place)), place)
    return list(found.values())


def role_in(place):
    return dig(place.body, "messages", 0, "role")


def places(kind, path=(), within=()):
    kind = _bare(kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is str:
        yield Place(path, SLOT)
    elif kind in (object, Any):
        yield from (Place(path, SLOT), Place((*path, "*"), {"note": [SLOT]}), Place((*path, "<key>"), {SLOT: "x"}))
    elif origin is Literal:
        yield from (Place(path, keyword, keyword) for keyword in arguments if isinstance(keyword, str))
    elif origin in (typing.Union, types.UnionType):
        for option in arguments:
            yield from places(option, path, within)
    elif _is_list(kind):
        yield from (place._replace(body=[place.body]) for place in places(arguments[0], path, within))
    elif origin is dict:
        yield Place((*path, "<key>"), {SLOT: _least(arguments[1])})
        yield from (place._replace(body={"note": place.body}) for place in places(arguments[1], (*path, "*"), within))
    elif typing_extensions.is_typeddict(kind) and kind not in within:
        least = _least(kind)
        prefix = f"{least['type']}." if "type" in least else ""
        for name, field in _fields(kind).items():
            for place in places(field, (*path, prefix + name), (*within, kind)):
                yield place._replace(body={**least, name: place.body})


def _least(kind):
    kind = _bare(kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if typing_extensions.is_typeddict(kind):
        return {
            name: _least(field)
            for name, field in _fields(kind).items()
            if name == "type" or get_origin(field) is typing.Required
        }
    if origin is Literal:
        return arguments[0]
    if origin in (typing.Union, types.UnionType):
        return _least(arguments[0])
    return [] if _is_list(kind) else {str: "x", int: 1, float: 1, bool: False}.get(kind, {})


def _is_list(kind):
    return get_origin(kind) in _LISTS or getattr(get_origin(kind), "__name__", "") == "SequenceNotStr"


def _bare(kind):
    while get_origin(kind) in _WRAPPERS or hasattr(kind, "__value__"):
        kind = get_args(kind)[0] if get_origin(kind) in _WRAPPERS else kind.__value__
    return kind


@cache
def _fields(kind):
    return typing_extensions.get_type_hints(kind, include_extras=True)
