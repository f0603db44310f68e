"""What every shape of the request walker has in hand."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from coatcheck.errors import Refusal
from coatcheck.shield.shield import Shield
from coatcheck.shield.text_context import PLAIN, Edit, TextContext

MAX_DEPTH = 64


class Walk:
    """One pass over one body."""

    __slots__ = ("_returned", "depth", "edit", "shield")

    def __init__(self, edit: Edit, shield: Shield, depth: int = 0) -> None:
        self.edit = edit
        self.shield = shield
        self.depth = depth
        self._returned: Edit | None = None

    def returned(self) -> "Walk":
        """A walk through what a model or a tool wrote."""
        if self._returned is None:
            edit = self.edit
            self._returned = lambda text, context: edit(text, _as_returned(context))
        return Walk(self._returned, self.shield, self.depth)

    def without_names(self) -> "Walk":
        return Walk(lambda text, context: self.edit(text, context._replace(names=False)), self.shield, self.depth)

    def object(
        self, value: dict[str, Any], item: Callable[[str, Any], Any], keys: TextContext = PLAIN
    ) -> dict[str, Any]:
        """A copy with its keys edited, and `item` applied to each key and value."""
        copy = {self.edit(key, keys): item(key, inner) for key, inner in value.items()}
        if len(copy) < len(value):
            raise Refusal("ambiguous_keys", "two keys of one object would be masked alike")
        return copy


Shape = Callable[[Any, Walk], Any]
"""Copies one part of a body, with its text edited."""


@lru_cache(maxsize=256)
def _as_returned(context: TextContext) -> TextContext:
    return context._replace(returned=True)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Refusal("too_deep", f"the body is nested more than {MAX_DEPTH} levels deep")
