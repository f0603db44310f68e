"""One string of a request, with all that can be worked out from it alone."""

import re
from collections.abc import Container
from typing import NamedTuple

from coatcheck.detect.findings import Finding
from coatcheck.shield.cache import Recent
from coatcheck.shield.handles import NARROW_WITHHELD, Claim, ascii_handles_in, handles_in, with_only_real_handles
from coatcheck.shield.shield import Shield
from coatcheck.shield.text_context import TextContext

_JOINED_WORDS = re.compile(r"[^\W\d_]+(?:[._-][^\W\d_]+)*")


class Written(NamedTuple):
    findings: list[Finding]
    text: str
    claims: list[Claim]


class ScannedText:
    __slots__ = ("as_read", "ascii_handles", "carried", "context", "findings", "spelled", "text", "weight", "written")

    def __init__(self, shield: Shield, text: str, context: TextContext, as_read: str | None = None) -> None:
        self.text = text
        self.context = context
        self.spelled = _as_a_name(text) if context.speaker and as_read is None else text
        """Where the values that handles stand for are taken from."""
        self.as_read = as_read or self.spelled
        """What detection is given. All three have the same offsets."""
        self.findings = shield.find(self.as_read, context)
        self.carried = handles_in(text, narrow=context.narrow)
        self.ascii_handles = ascii_handles_in(text)
        self.written: Written | None = None
        """How it was last written out. That stands for as long as the same findings are masked."""
        self.weight = 500 + 4 * len(text) + 600 * len(self.findings) + 80 * len(self.carried + self.ascii_handles)
        """About how many bytes a cache gives to it."""


_RECENT = Recent[tuple[object, str, TextContext, str | None], ScannedText](24 * 2**20)


def read_again(shield: Shield, text: str, context: TextContext, as_read: str | None = None) -> ScannedText:
    """The very same reading for as long as the shield is unchanged, and there is room."""
    key = shield.generation, text, context, as_read
    return _RECENT.get(key) or _RECENT.put(key, reading := ScannedText(shield, text, context, as_read), reading.weight)


def read_knowing(shield: Shield, reading: ScannedText, real: Container[str]) -> ScannedText:
    """A first reading skips all bracketed handles and no ASCII one. Where that was wrong, this is a second."""
    if all(id in real for id in reading.carried) and not any(id in real for id in reading.ascii_handles):
        return reading
    as_read = with_only_real_handles(reading.text, real)
    return reading if as_read == reading.text else read_again(shield, reading.text, reading.context, as_read)


def _as_a_name(text: str) -> str:
    """`ilka_brandvold` as `Ilka Brandvold`, at the same offsets."""
    name = text.replace("_", " ").replace(".", " ").title()
    return name if _JOINED_WORDS.fullmatch(text) and len(name) == len(text) and text != NARROW_WITHHELD else text
