"""Scans each text of a request by itself, and remembers the results for a chat's next turn."""

import re
from collections.abc import Collection, Container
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
    __slots__ = ("as_read", "ascii_handles", "context", "findings", "handles", "source", "text", "weight", "written")

    def __init__(self, text: str, context: TextContext, source: str, as_read: str, findings: list[Finding]) -> None:
        self.text, self.context, self.findings = text, context, findings
        self.source = source
        """What the values are cut from: `text`, or `Ilka Brandvold` for the speaker `ilka_brandvold`."""
        self.as_read = as_read
        """What detection was given: `source`, unless a handle had to be marked. All three have the same offsets."""
        self.handles = handles_in(text, narrow=context.narrow)
        self.ascii_handles = ascii_handles_in(text)
        self.written: Written | None = None
        """How it was last masked. That is used again for as long as the findings stay the same."""
        self.weight = 500 + 4 * len(text) + 600 * len(findings) + 80 * len(self.handles + self.ascii_handles)
        """About how many bytes it takes in a cache."""


_SCANS = Recent[tuple[object, ...], ScannedText](24 * 2**20)


def scan_texts(shield: Shield, texts: Collection[tuple[str, TextContext]]) -> list[ScannedText]:
    """A text that this shield has scanned lately gets the very same result. The others are scanned as one batch."""
    scans = [_SCANS.get((shield.cache_key, each)) for each in texts]
    new = [(at, *each) for at, each in enumerate(texts) if not scans[at]]
    batch = [(_as_a_name(text) if context.speaker else text, context) for _, text, context in new]
    for (at, text, context), (source, _), findings in zip(new, batch, shield.find_all(batch), strict=True):
        scans[at] = scan = ScannedText(text, context, source, source, findings)
        # A lone text is seldom seen again. A chat's turns, its system text and its tools come with every request.
        if len(texts) > 1:
            _SCANS.put((shield.cache_key, (text, context)), scan, scan.weight)
    return list(filter(None, scans))


def rescan_if_misread(shield: Shield, scan: ScannedText, real: Container[str]) -> ScannedText:
    """The first scan skips `⟦Phone#017612345678⟧` and reads `Phone_017612345678`, before either is looked up.

    If the former proves not to be a `real` handle, or the latter to be one, the text is scanned again.
    """
    if not (scan.handles or scan.ascii_handles):
        return scan
    guessed_right = all(id in real for id in scan.handles) and not any(id in real for id in scan.ascii_handles)
    if guessed_right or (as_read := with_only_real_handles(scan.text, real)) == scan.text:
        return scan
    if (again := _SCANS.get(key := (shield.cache_key, scan.text, scan.context, as_read))) is None:
        again = ScannedText(scan.text, scan.context, scan.text, as_read, shield.find(as_read, scan.context))
        _SCANS.put(key, again, again.weight)
    return again


def _as_a_name(text: str) -> str:
    name = text.replace("_", " ").replace(".", " ").title()
    return name if _JOINED_WORDS.fullmatch(text) and len(name) == len(text) and text != NARROW_WITHHELD else text
