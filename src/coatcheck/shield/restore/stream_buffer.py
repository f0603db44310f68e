"""Holds back the end of a streamed text while it may be half a handle, so that each piece can be restored alone."""

import re
from collections.abc import Collection

import regex

from coatcheck.detect.text.handle_form import CATEGORY_OF_LABEL
from coatcheck.shield.restore.handle_variants import ANY_FORM, forms_in

_LONGEST_FORM = 96
# No text holds a lone surrogate, so this has only partial matches: forms that run up to the end of the text.
_FORM_UNDER_WAY = regex.compile(f"(?:{ANY_FORM.pattern})\ud800", ANY_FORM.flags)
_HEX = re.compile("[0-9a-fA-F]+")


class StreamBuffer:
    """For one text in a stream, such as a tool call's arguments. Fed "Ask ⟦Per", it gives "Ask " and holds "⟦Per"."""

    def __init__(self, hashes: Collection[str]) -> None:
        self._hashes = hashes
        self._last_sent = ""
        self._forms: list[tuple[int, str]] = []
        self._length = 0
        self.held = ""

    def feed(self, piece: str) -> str:
        """What may be sent on now. Only a possible piece of a handle stays behind."""
        text = self._last_sent + self.held + piece
        start = len(self._last_sent)
        cut = self._cut(text, start)
        self._last_sent, self.held = text[max(cut - 2, 0) : cut], text[cut:]
        return self._sent(text[start:cut])

    def flush(self) -> str:
        held, self.held = self.held, ""
        return self._sent(held)

    def forms(self) -> list[tuple[int, str]]:
        """What looks like a handle in the text so far, and where."""
        return self._forms + forms_in(self.held, self._length)

    def _sent(self, text: str) -> str:
        self._forms += forms_in(text, self._length)
        self._length += len(text)
        return text

    def _cut(self, text: str, start: int) -> int:
        if text.endswith("⟧"):
            return len(text)
        at = max(start, len(text) - _LONGEST_FORM)
        while (form := _FORM_UNDER_WAY.search(text, at, partial=True)) and form.start() < len(text):
            at = form.start() + 1
            if self._may_be_ours(text[form.start() :]) and not _inside_a_form(text, start, form.start()):
                return form.start()
        return len(text)

    def _may_be_ours(self, tail: str) -> bool:
        """Many words and numbers begin like some bare hash. Few begin like one of this request's."""
        if not _HEX.fullmatch(tail):
            return True
        is_hash = any(digits.startswith(tail.lower()) for digits in self._hashes)
        return is_hash or any(label.startswith(tail) for label in CATEGORY_OF_LABEL)


def _inside_a_form(text: str, start: int, at: int) -> bool:
    forms = ANY_FORM.finditer(text, max(start, at - _LONGEST_FORM))
    return any(form.start() < at < form.end() for form in forms)
