"""Rules, and the one vectorised pass that proposes the places where Python needs to look."""

import copy
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple, Self

import hyperscan

from coatcheck.detect.findings import Finding
from coatcheck.detect.tenant.vocabulary import Vocabulary


class TenantHints(NamedTuple):
    """What a tenant adds to the shipped knowledge."""

    regions: tuple[str, ...]
    vocabulary: Vocabulary


Reader = Callable[[str, int, int, TenantHints], Iterable[Finding]]
"""Given a text and the start and end of a cue in it, says what is really there. Must read a bounded stretch."""


class Rule(NamedTuple):
    """A loose cue proposes, and a reader decides.

    Cues see the text without accents, with `-` for `_`, and with `?` for anything beyond Latin-1. So `\\b` holds
    in `DB_PASSWORD` and next to CJK, and offsets are code points. They ignore case unless they say `(?-i)`.
    """

    cue: str
    read: Reader
    is_fallback: bool = False
    """Its reader is spared a cue that is the tail of what an earlier rule has found."""


def rule(cue: str, *, is_fallback: bool = False) -> Callable[[Reader], Rule]:
    return lambda read: Rule(cue, read, is_fallback)


def any_of(words: str) -> str:
    """A pattern for any of these white-space-separated patterns, in which `~` is an optional word break."""
    return f"(?:{'|'.join(words.split())})".replace("~", "[ .-]?")


_DEEP = 100
_SHORTEST_KEY = 16
"""Only a key is made of letters alone, so a shorter word, as most JSON keys are, needs no pass."""
_SKELETON = bytes(ord(unicodedata.normalize("NFD", chr(code))[0]) for code in range(256)).translate(
    bytes.maketrans(b"_\xdf", b"-s")
)


def skeleton(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(_SKELETON)


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = dict(enumerate(rules))
        self._database = hyperscan.Database()
        self._database.compile(
            [rule.cue.encode() for rule in rules],
            ids=list(range(len(rules))),
            flags=hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SOM_LEFTMOST,
        )
        self._per_thread = threading.local()

    def only(self, wanted: Container[Rule]) -> Self:
        """Some of the rules, on the same compiled cues."""
        subset = copy.copy(self)
        subset._rules = {index: rule for index, rule in self._rules.items() if rule in wanted}
        return subset

    def find(self, text: str, local: TenantHints) -> list[Finding]:
        """What all rules find, in no order and perhaps overlapping."""
        if (len(text) < _SHORTEST_KEY and text.isalpha()) or not (proposed := self._cues(text)):
            return []
        findings: list[Finding] = []
        start_of: dict[int, int] = {}
        for index in sorted(proposed.keys() & self._rules.keys()):
            _, read, is_fallback = self._rules[index]
            covered = 0
            for start, end in proposed[index].items():
                # A cue deep inside its own rule's last finding adds nothing, and a flood of them would be quadratic.
                if end + _DEEP <= covered or (is_fallback and start_of.get(end, end) <= start):
                    continue
                for finding in read(text, start, end, local):
                    findings.append(finding)
                    start_of[finding.end] = finding.start
                    if finding.start <= end + 2:
                        covered = finding.end
        return findings

    def _cues(self, text: str) -> dict[int, dict[int, int]]:
        """For each rule, the end of the longest cue at each start."""
        cues: dict[int, dict[int, int]] = defaultdict(dict)
        try:
            scratch = self._per_thread.scratch
        except AttributeError:
            scratch = self._per_thread.scratch = hyperscan.Scratch(self._database)
        self._database.scan(skeleton(text), _note, 0, cues, scratch)
        return cues


def _note(index: int, start: int, end: int, _flags: int, cues: Any) -> None:
    cues[index][start] = end
