"""Finds names without the usual capital, as in chat and in forms: "john smith", "JOHN SMITH", "Jean DUPONT"."""

import re
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from coatcheck.detect.findings import Finding
from coatcheck.detect.names.lexicon import Kind, built_lines, kind_of, look_up
from coatcheck.detect.names.shape import LOWER, PARTICLE, UPPER, add_name
from coatcheck.detect.tenant.vocabulary import Vocabulary

_AS_SPACES = bytes.maketrans(b"\t\r\n.,;:!?()'\"", b" " * 13)
# Not in a host name, a path, a key or a call.
_LETTER = f"[{UPPER}{LOWER}]"
_ENDS_AS_PROSE = r"(?![0-9_@/\\=(\x1a-]|[.:][\w\x1a]|[\"']:)"
_STANDS_FREE = re.compile(rf"(?<!{_LETTER})(?<![\w\x1a][.:']){_LETTER}++{_ENDS_AS_PROSE}")
_NEXT_WORD = re.compile(
    rf" (?:(?i:{PARTICLE}) ){{0,2}}((?:[odOD]['’])?{_LETTER}{{3,}}+(?:-{_LETTER}++)?){_ENDS_AS_PROSE}"
)
_CAPITALS_BEFORE = re.compile(rf"(?<![\w.@/-])(?P<name>([{UPPER}]{{4,30}})(?: (?i:{PARTICLE})){{0,2}}),? \Z")
_PROSE_AFTER = re.compile(r"[.,!?]|'s| [^\W\d_]")
_LABEL_BEFORE = re.compile(r"(?:[:=] ?[\"']?|\b(?:user|username|login|account) |-\w )\Z", re.IGNORECASE)
_MOST_FURTHER_WORDS = 3
_LIKELY = -1.5
_COMPACT = Implementation.ContiguousNFA


@cache
def _automaton() -> BytesAhoCorasick:
    names = [name.lower() for name in built_lines("distinct_names") if kind_of(name) >= Kind.FAMILY]
    spellings = [*names, *(name.upper() for name in names if len(name) > 3)]
    return BytesAhoCorasick([f" {name} ".encode("latin-1") for name in spellings], implementation=_COMPACT)


def find_uncased_names(text: str, vocabulary: Vocabulary) -> list[Finding]:
    """A finding never starts at an ordinary word: it is all of "john smith", but only the end of "mark smith"."""
    found: list[Finding] = []
    done = 0
    spaced = f" {text} ".encode("latin-1", "replace").translate(_AS_SPACES)
    for _, start, end in _automaton().find_matches_as_indexes(spaced, overlapping=True):
        first = _STANDS_FREE.match(text, start) if start >= done else None
        if first and first.end() == end - 2 and not vocabulary.phrase_at(text, start):
            done = end_of_name(text, first.end(), is_lower_case=first[0].islower())
            if done > first.end() or not first[0].islower() or _is_in_prose(text, start, done):
                if first[0].isupper():
                    add_capitals_before(found, text, start, vocabulary)
                add_name(found, text, start, done)
    return found


def add_capitals_before(found: list[Finding], text: str, start: int, vocabulary: Vocabulary) -> None:
    """Adds a family name in capitals that comes first, as in "DUPONT Jean"."""
    capitals = _CAPITALS_BEFORE.search(text, max(0, start - 40), start)
    if capitals and kind_of(capitals[2]) >= Kind.UNKNOWN and not vocabulary.phrase_at(text, capitals.start()):
        add_name(found, text, *capitals.span("name"))


def _is_in_prose(text: str, start: int, end: int) -> bool:
    """One name in lower case after a label or an option, or at the end of a command, is a username."""
    return bool(_PROSE_AFTER.match(text, end)) and not _LABEL_BEFORE.search(text, max(0, start - 12), start)


def end_of_name(text: str, end: int, *, is_lower_case: bool) -> int:
    """Where the name ends, with the further words of it that follow in lower case, or in capitals."""
    for _ in range(_MOST_FURTHER_WORDS):
        word = _NEXT_WORD.match(text, end)
        if not word or not (word[1].islower() if is_lower_case else word[1].isupper()):
            break
        known = look_up(word[1])
        if is_lower_case:
            is_name = known.kind >= Kind.UNKNOWN or (known.kind > Kind.ORDINARY and known.odds >= _LIKELY)
        else:
            is_name = known.kind > Kind.ORDINARY and (len(word[1]) > 3 or known.kind >= Kind.FAMILY)
        if not is_name:
            break
        end = word.end()
    return end
