"""One pass over a request's body, which takes out its texts and leaves a template."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from coatcheck.errors import Refusal
from coatcheck.shield.mask.template import Slot, Template
from coatcheck.shield.shield import Shield
from coatcheck.shield.text_context import PLAIN, TextContext

MAX_DEPTH = 64


@dataclass(slots=True)
class Walk:
    """The template so far, and what holds for every text in the part that is being walked."""

    template: Template
    shield: Shield
    depth: int = 0
    returned: bool = False
    names: bool = True

    def take(self, text: str, context: TextContext) -> Slot:
        if self.returned or not self.names:
            context = _inside(context, self.returned, self.names)
        return self.template.take(text, context)

    def object(
        self, value: dict[str, Any], item: Callable[[str, Any], Any], keys: TextContext = PLAIN
    ) -> dict[Slot, Any]:
        """An object whose keys are texts too. `item` is given each key and value, and walks the value."""
        return {self.take(key, keys): item(key, inner) for key, inner in value.items()}

    def as_returned(self) -> "Walk":
        """For a part that a model or a tool wrote."""
        return Walk(self.template, self.shield, self.depth, True, self.names)

    def without_names(self) -> "Walk":
        """For a part that gets no name scan."""
        return Walk(self.template, self.shield, self.depth, self.returned, False)


Shape = Callable[[Any, Walk], Any]
"""Walks one part of a body, and returns that part of the template."""


def take_texts(body: Any, shape: Shape, shield: Shield) -> Template:
    template = Template()
    template.body = shape(body, Walk(template, shield))
    return template


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Refusal("too_deep", f"the body is nested more than {MAX_DEPTH} levels deep")


@lru_cache(maxsize=256)
def _inside(context: TextContext, returned: bool, names: bool) -> TextContext:
    return context._replace(returned=returned, names=names)
