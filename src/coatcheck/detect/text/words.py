"""Splits a normalized text into words that compare equal whatever their case and accents: "José" is "jose"."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import cycle, filterfalse

from coatcheck.detect.names.lexicon import Kind, listed_kind
from coatcheck.detect.text.windowed_search import WINDOW

# These scripts put no space between words, or none before an ending, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_has_unspaced = re.compile(f"[{_UNSPACED}]").search
_WORD = re.compile(f"[{_UNSPACED}]|[^ {_UNSPACED}]+")
_BEYOND_LATIN_1 = re.compile(r"[^\x00-\xff]+")
_STROKED = dict(zip("łđðħıŧς", "lddhitσ", strict=True))
# Letters that ASCII spells in two ways. The outline keeps them, so that it stays as long as the text.
_TWO_WAYS = (
    ("ä", "a", "ae"),
    ("ö", "o", "oe"),
    ("ü", "u", "ue"),
    ("ø", "o", "oe"),
    ("å", "a", "aa"),
    ("ß", "ss", "ss"),
    ("æ", "ae", "ae"),
    ("œ", "oe", "oe"),
    ("þ", "th", "th"),
)
_KEPT = "".join(letter for letter, _, _ in _TWO_WAYS)


def _outline_of(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    lower = character.lower()[0]
    if lower in _KEPT or _has_unspaced(lower):
        return lower
    base = unicodedata.normalize("NFD", lower)[0]
    return _STROKED.get(base, base)


_LATIN_1 = "".join(_outline_of(chr(code)) for code in range(256)).encode("latin-1")


class _Outlines(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __missing__(self, code: int) -> str:
        outlined = _outline_of(chr(code))
        if code <= 0xFFFF:  # keeps the table small
            self[code] = outlined
        return outlined


_ALL_SCRIPTS = _Outlines()


def outline(text: str) -> str:
    """`José_Müller, 42` becomes `jose müller  42`. It is as long as the text, so offsets stay the same."""
    encoded = text.encode("latin-1", "replace")
    narrow = encoded.translate(_LATIN_1).decode("latin-1")
    if text.isascii():
        return narrow
    pieces: list[str] = []
    done = position = 0
    while (position := encoded.find(b"?", position)) >= 0:  # far quicker than a pattern's own search
        if run := _BEYOND_LATIN_1.match(text, position):
            if not (outlined := run[0].translate(_ALL_SCRIPTS)).isspace():
                pieces += (narrow[done:position], outlined)
                done = run.end()
            position = run.end()
        else:
            position += 1
    return "".join(pieces) + narrow[done:]


def spellings(outlined: str) -> tuple[str, ...]:
    """Two words are the same if they share a spelling; "müller" has "muller" and "mueller"."""
    if outlined.isascii():
        return (outlined,)
    short = long = outlined
    for letter, bare, spelled_out in _TWO_WAYS:
        if letter in outlined:
            short, long = short.replace(letter, bare), long.replace(letter, spelled_out)
    return (short,) if short == long else (short, long)


def is_ordinary(word: str) -> bool:
    """Whether the shipped lists know this word as something other than a name."""
    return (kind := listed_kind(word)) is not None and kind < Kind.UNKNOWN


def _split_in_windows(outlined: str) -> list[str]:
    """One `split` of megabytes would hold the GIL for over 100 ms."""
    words: list[str] = []
    start = 0
    while (end := outlined.find(" ", start + WINDOW)) >= 0:
        words += outlined[start:end].split()
        start = end
    words += outlined[start:].split()
    return words


class Words:
    """`words` are the words of the text's `outline`. Their offsets are worked out on demand, as few are needed."""

    __slots__ = ("_outline", "_placed", "_starts", "text", "words")

    def __init__(self, text: str) -> None:
        self.text = text
        outlined = outline(text)
        self._outline = f" {outlined} "
        self._placed = (-1, -1)
        if outlined.isascii() or b"?" not in outlined.encode("latin-1", "replace") or not _has_unspaced(outlined):
            self.words = outlined.split() if len(text) <= WINDOW else _split_in_windows(outlined)
            self._starts: dict[int, int] = {}
        else:
            self.words = _WORD.findall(outlined)
            self._starts = dict(enumerate(word.start() for word in _WORD.finditer(outlined)))

    def respellings(self) -> Iterable[tuple[str, str]]:
        """Each word that is not ASCII, paired with each of its `spellings`: ("müller", "mueller")."""
        if self._outline.isascii():
            return []
        unusual = list(filterfalse(str.isascii, self.words))
        return zip(cycle(unusual), " ".join(spellings(" ".join(unusual))).split())

    def start(self, index: int) -> int:
        """The word's offset in the text. The search starts from the word that was asked for last."""
        if (start := self._starts.get(index)) is None:
            placed, start = self._placed
            word = self.words[index]
            if index > placed:
                for _ in range(self.words[placed + 1 : index + 1].count(word)):
                    start = self._outline.index(f" {word} ", start + 1)
            else:
                for _ in range(self.words[index:placed].count(word)):
                    start = self._outline.rindex(f" {word} ", 0, start + 1)
            self._placed, self._starts[index] = (index, start), start
        return start

    def end(self, index: int) -> int:
        return self.start(index) + len(self.words[index])

    def gap_before(self, index: int) -> str:
        """What stands in the text between this word and the one before."""
        return self.text[self.end(index - 1) if index else 0 : self.start(index)]

    def keys(self, first: int, stop: int) -> tuple[str, ...]:
        return spellings(" ".join(self.words[first:stop]))
