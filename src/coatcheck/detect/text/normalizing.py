"""Normalizes a text for detection, and maps findings back to the text as it was written.

`lena%40ｅxample.org` becomes `lena@example.org`. Escapes are decoded, accents composed, invisible characters and
terminal colours dropped, and look-alikes replaced. Each handle becomes one `BLANK`, so that no rule matches in it.
"""

import html
import re
import unicodedata
from array import array
from binascii import a2b_qp
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from io import StringIO
from typing import NamedTuple
from urllib.parse import unquote

from coatcheck.detect.findings import Finding
from coatcheck.detect.text.handle_form import SKIPPED
from coatcheck.detect.text.windowed_search import WINDOW, matches, matches_from

BLANK = "\x1a"
"""Stands in for a whole handle. It is neither a letter, a digit nor white space."""

# The last branch matches a Windows path, so that the `\n` in it is not decoded.
_ESCAPE = re.compile(
    r"\\\\{0,3}(?:u[dD][89abAB]\w\w\\{1,4}u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|[nrt\"/_@])"
    r"|\\\\?x(?:[cd][0-9a-f]\\\\?x[89ab][0-9a-f]|e[0-9a-f](?:\\\\?x[89ab][0-9a-f]){2}|[a-f][0-9a-f])"
    r"|%[c-dC-D]\w%[89abAB]\w|%[eE]\w(?:%[89abAB]\w){2}|%[fF]0(?:%[89abAB]\w){3}|%(?:25)?(?:[2-7][0-9a-fA-F]|0[9aAdD])"
    r"|&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"
    r"|:(?<=\b[A-Z]:)(?P<slash>\\\\?)(?![nrtu\"\\])(?:[^\s\"\\]{1,80}+(?P=slash)(?![\"\\])){1,40}+",  # C:\Users\nina
    re.ASCII,
)
_ESCAPE_OPENERS = ("\\", "%", "&", ":\\")
_QUOTED_PRINTABLE = re.compile(r"=(?:\r?\n|3D|20|[CD][0-9A-F]=[89AB][0-9A-F]|E[0-9A-F](?:=[89AB][0-9A-F]){2})")
_SIGNS_OF_QUOTED_PRINTABLE = re.compile(r"=(?:C3=[89AB]|3D\"|20\r?\n|E2=80)")
_COLOUR = re.compile(r"(?:\x1b|\\\\?(?:x1[bB]|033|e))\[[0-9;]{0,40}[mK]")
_HEX_UNIT = re.compile("u([0-9a-fA-F]{4})")
_SHORT_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Everything but ASCII and the letters and punctuation that are known to need no care.
_UNUSUAL_CHARACTER = re.compile(r"[^\x00-\x7f¡-¬®-³¶-¸º-»¿-ıĴ-ľŁ-ňŊ-žΆ-ώЀ-ҁ‘-„•…€⟦⟧、。ぁ-ゖァ-ヺ一-鿿가-힣]")
_UNUSUAL = re.compile(_UNUSUAL_CHARACTER.pattern + "[\u0300-\u036f]{0,30}")
_ASCII = bytes(range(128))
_LOOK_ALIKES = {
    look_alike: usual
    for usual, look_alikes in {"-": "‐‑‒–−﹣", "'": "´ʼ", "\n": "\x85\u2028\u2029", "☎": "☎☏✆📞📱📠"}.items()
    for look_alike in look_alikes
}
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u180b-\u180d\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


_Replacement = tuple[int, int, str]


class _Shifts(NamedTuple):
    """Where the replacements of one pass changed the text's length."""

    starts: "array[int]"  # for each replacement: its start in the result
    rest: "array[int]"  # three numbers for each: its end in the result, and its start and end in the source


class NormalizedText:
    """`text` is the normalized form. `locate` turns offsets in it into offsets in the source."""

    __slots__ = ("_passes", "has_decoded", "text")

    def __init__(self, source: str, *, keep_escapes: bool = False, keep_handles: bool = False) -> None:
        self.text = source
        self._passes: list[_Shifts] = []
        if not keep_handles and "⟦" in source:
            self._apply((*handle.span(), BLANK) for handle in matches(SKIPPED, source))
        if "=" in source and ("quoted-printable" in source or any(matches(_SIGNS_OF_QUOTED_PRINTABLE, source))):
            self._apply(_decoded_mail(self.text))
        escaped = self.text
        if not keep_escapes and ("\\" in source or "%" in source or "&" in source):
            self._apply(_decoded_escapes(self.text))
        self.has_decoded = self.text is not escaped
        if "\x1b" in self.text or "\\" in self.text:
            self._apply((*colour.span(), "") for colour in matches_from(("\x1b", "\\"), _COLOUR, self.text))
        if not self.text.isascii() and (unusual := _unusual_in(self.text)):
            self._apply(_folded_characters(self.text, unusual))

    def _apply(self, replacements: Iterator[_Replacement]) -> None:
        # Arrays and one buffer, because joining or freeing millions of objects would hold the GIL for long.
        edited, shifts = StringIO(newline=""), _Shifts(array("q"), array("q"))
        done = shift = 0
        for start, end, replacement in replacements:
            edited.write(self.text[done:start] + replacement)
            if end - start != 1 or len(replacement) != 1:
                shifts.starts.append(start + shift)
                shifts.rest.extend((start + shift + len(replacement), start, end))
                shift += len(replacement) - (end - start)
            done = end
        if done:
            self.text = edited.getvalue() + self.text[done:]
        if shifts.starts:
            self._passes.append(shifts)

    def locate(self, findings: list[Finding]) -> list[Finding]:
        for shifts in reversed(self._passes):
            findings = [
                found.moved(_origin(shifts, found.start)[0], _origin(shifts, found.end - 1)[1]) for found in findings
            ]
        return findings


def has_inner_escape(text: str, finding: Finding) -> bool:
    """Whether something like an escape stands in the value, but not at its start: `two%20words`."""
    escape = _ESCAPE.search(text, finding.start, finding.end)
    return escape is not None and escape.start() > finding.start and text[finding.start] != BLANK


def _origin(shifts: _Shifts, position: int) -> tuple[int, int]:
    """The span of the source that the character at `position` came from."""
    if index := bisect_right(shifts.starts, position):
        result_end, source_start, source_end = shifts.rest[3 * index - 3 : 3 * index]
        if position < result_end:
            return source_start, source_end
        position += source_end - result_end
    return position, position + 1


def _decoded_escapes(text: str) -> Iterator[_Replacement]:
    for match in matches_from(_ESCAPE_OPENERS, _ESCAPE, text):
        escape = match[0]
        if escape[0] == ":":
            continue
        if escape[0] == "%":
            decoded = unquote(escape.replace("%25", "%") if len(escape) == 5 else escape)
        elif escape[0] == "&":
            decoded = html.unescape(escape.replace("&amp;", "&") if escape.count(";") == 2 else escape)
        elif units := _HEX_UNIT.findall(escape):
            decoded = bytes.fromhex("".join(units)).decode("utf-16-be", "replace")
        elif "x" in escape:  # Python's repr of a string has one for a character, and that of bytes has several
            raw = bytes.fromhex(escape.replace("\\", "").replace("x", ""))
            decoded = raw.decode("latin-1" if len(raw) == 1 else "utf-8", "replace")
        else:
            decoded = _SHORT_ESCAPES.get(escape[-1], escape[-1])
        if len(decoded) == 1:
            yield *match.span(), decoded


def _decoded_mail(text: str) -> Iterator[_Replacement]:
    for match in matches(_QUOTED_PRINTABLE, text):
        yield *match.span(), a2b_qp(match[0]).decode(errors="replace")


def _unusual_in(text: str) -> set[str]:
    """Looks only at what is not ASCII, which is far quicker than a search of the whole text."""
    unusual: set[str] = set()
    for at in range(0, len(text), WINDOW):
        window = text[at : at + WINDOW]
        beyond_ascii = window.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
        unusual.update(_UNUSUAL_CHARACTER.findall(beyond_ascii))
    return unusual


def _folded_characters(text: str, unusual: set[str]) -> Iterator[_Replacement]:
    done = 0
    for match in matches_from(unusual, _UNUSUAL, text):
        start, end = match.span()
        if start > done and unicodedata.combining(text[start]) and text[start - 1].isalpha():
            start -= 1
        written = text[start:end]
        if (folded := _fold(written)) != written:
            yield start, end, folded
            done = end


def _fold(characters: str) -> str:
    """The usual spelling: composed, narrow, with ASCII digits and dashes and nothing invisible."""
    return unicodedata.normalize("NFKC", "".join(map(_fold_character, characters)))


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    if "─" <= character <= "╬":
        return "|" if character in "│┃║" else "-" if character in "─━═" else "+"
    kind = unicodedata.category(character)
    if kind == "Cf" or _INVISIBLE.match(character):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind in ("Cs", "No") or (kind == "So" and not unicodedata.decomposition(character).startswith("<circle>")):
        # Folding "™" or "²" would glue letters or digits to the word before.
        return "\ufffd"
    return character
