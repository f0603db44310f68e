"""What a written name looks like: its letters, its words, and what may stand between them."""

import re
from string import ascii_uppercase

from coatcheck.detect.findings import Category, Finding


def _letters(cased: str) -> str:
    return "".join(filter(getattr(str, cased), filter(str.isalpha, map(chr, range(0x2D30)))))


UPPER, LOWER = _letters("isupper"), _letters("islower").replace("º", "") + "\u0300-\u036f"
_ARTICLES = ("der", "den", "vom", "zur", "la", "las", "los", "le", "el", "al", "bin")
_PARTICLES = ("van", "von", "de", "del", "della", "di", "da", "dos", "du", "zu", "ten", "ter", "ibn", *_ARTICLES)
PARTICLE = f"(?:{'|'.join(_PARTICLES)})"

_MORE_PARTS = rf"(?:(?:['’]?[{UPPER}]|-[^\W\d_])[{LOWER}]{{1,40}}+){{0,4}}(?![{UPPER}{LOWER}0-9])"
# The look-behind comes late, so that the engine skips to the next capital and leaves an acronym at once.
WORD_OR_INITIAL = re.compile(
    rf"([{UPPER}][{LOWER}.'’](?<![{UPPER}{LOWER}0-9]..)(?:"
    rf"(?<![.'’])[{LOWER}]{{0,40}}+(?:(?![{UPPER}{LOWER}0-9'’-])|{_MORE_PARTS})"
    rf"|(?<=\.)(?:-[{UPPER}]\.)?"
    rf"|(?<=['’])[^\W\d_][{LOWER}]{{2,40}}+{_MORE_PARTS}))"
)

LOOSE_JOINS = frozenset(f" {article} " for article in _ARTICLES)
"""These are grammar far more often than they are part of a name."""
JOINS = frozenset(
    [
        *("", " ", "_", "+", " d'", " d’", " al-", " el-"),
        *(f" {letter} " for letter in ascii_uppercase),
        *(f" {particle} " for particle in _PARTICLES),
        *(f" {particle} {other} " for particle in _PARTICLES for other in _PARTICLES),
    ]
)
"""All that may stand between two words of one name."""

# Only cased letters: scripts without case often put no space before an address, or before a mention.
_REST_OF_ADDRESS = re.compile(rf"[{UPPER}{LOWER}0-9_.+-]{{0,64}}@[{UPPER}{LOWER}0-9]")
_END_OF_MAILBOX = re.compile(f"[{UPPER}{LOWER}0-9]@")


def is_in_address(text: str, start: int, end: int) -> bool:
    if text[start - 1 : start] == "@" and _END_OF_MAILBOX.match(text[start - 2 : start]):
        return True
    return "@" in text[end : end + 65] and bool(_REST_OF_ADDRESS.match(text, end))


def add_name(found: list[Finding], text: str, start: int, end: int) -> None:
    """Appends a name, or extends the last one if only a space lies between them."""
    if found and found[-1].end + 1 == start and text[start - 1] == " ":
        start = found.pop().start
    found.append(Finding(start, end, Category.PERSON))
