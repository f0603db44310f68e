"""A copy of a body with its texts taken out, and slots where the masked texts will go.

body      {"role": "user", "content": "Mail jo@example.org"}
template  {"role": "user", "content": Slot(0)}
texts     ["Mail jo@example.org"]
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from coatcheck.detect.secrets.answers import is_secret_answer
from coatcheck.errors import Refusal
from coatcheck.shield.text_context import TextContext


class Slot(int):
    """Stands for the text of this number. It may be a value, or a key of an object."""

    __slots__ = ()


class Converted(NamedTuple):
    """A part that the body holds in another form, such as JSON inside a string. It is filled, then converted back."""

    part: Any
    convert: Callable[[Any], Any]


class Template:
    def __init__(self) -> None:
        self.body: Any = None
        self.slots: dict[tuple[str, TextContext], Slot] = {}
        """The texts in the order of their numbers. Equal texts in equal contexts share a slot."""
        self._question = ""

    def take(self, text: str, context: TextContext) -> Slot:
        """Texts must be taken in reading order: "4711" is a secret if "What is your PIN?" came before it."""
        is_from_user = not (context.narrow or context.returned)
        if is_from_user and not context.label and is_secret_answer(self._question, text):
            context = context._replace(secret_answer=True)
        # A speaker's name or a setting may stand between a question and its answer, and is passed over.
        if is_from_user or " " in text or text.endswith((":", "?")):
            self._question = text
        return self.slots.setdefault((text, context), Slot(len(self.slots)))

    def filled(self, texts: Sequence[str]) -> Any:
        """A new body with one of `texts` in each slot. The template can be filled again."""
        return _filled(self.body, texts)


def _filled(part: Any, texts: Sequence[str]) -> Any:
    kind = type(part)
    if kind is Slot:
        return texts[part]
    if kind is dict:
        copy = {}
        for key, item in part.items():
            copy[texts[key] if type(key) is Slot else key] = item if type(item) is str else _filled(item, texts)
        if len(copy) < len(part):
            raise Refusal("ambiguous_keys", "two keys of one object would be masked alike")
        return copy
    if kind is list:
        return [_filled(item, texts) for item in part]
    return part.convert(_filled(part.part, texts)) if kind is Converted else part
