"""What a rule is, and how all rules search a text in one pass.

A rule is a cue and a reader. The cue is a loose pattern, such as `@`; Hyperscan finds the cues of all rules at once.
The reader is a function that looks at the text around one cue, and decides whether a value stands there.
"""

import copy
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import hyperscan

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.tenant.vocabulary import Vocabulary


class TenantHints(NamedTuple):
    """What readers know about the tenant: its phone regions, and its phrases that are not people."""

    regions: tuple[str, ...]
    vocabulary: Vocabulary


Reader = Callable[[str, int, int, TenantHints], Iterable[Finding]]
"""Takes a text and the start and end of a cue in it. To keep time linear, it reads only a bounded part of the text."""


class Rule(NamedTuple):
    cue: str
    """Searched for in the text's `skeleton`. It ignores case unless it says `(?-i)`."""
    read: Reader
    categories: tuple[Category, ...]
    """What it may find. It runs only on the tiers that mask one of these."""
    is_fallback: bool = False
    """Skips a cue that ends an earlier rule's finding: the digits at the end of an IBAN need no second look."""


RULES_BY_MODULE: dict[str, list[Rule]] = defaultdict(list)


def rule(cue: str, *categories: Category, is_fallback: bool = False) -> Callable[[Reader], Rule]:
    """Makes a reader one of its module's rules. `rulebook.py` lists the modules whose rules run."""

    def register(read: Reader) -> Rule:
        RULES_BY_MODULE[read.__module__].append(made := Rule(cue, read, categories, is_fallback))
        return made

    return register


def any_of(words: str) -> str:
    """A pattern for any of these white-space-separated patterns, in which `~` is an optional word break."""
    return f"(?:{'|'.join(words.split())})".replace("~", "[ .-]?")


_DEEP_INSIDE = 100
_SHORTEST_KEY = 16
"""No rule finds anything in a shorter text of letters alone, so most JSON keys need no search."""
_SKELETON = bytes(ord(unicodedata.normalize("NFD", chr(code))[0]) for code in range(256)).translate(
    bytes.maketrans(b"_\xdf", b"-s")
)


def skeleton(text: str) -> bytes:
    """One byte for each character, without accents: `DB_Contraseña 密码` becomes `DB-Contrasena ??`.

    So a match has the same offsets as in the text, and `\\b` holds at an underscore and next to Chinese.
    """
    return text.encode("latin-1", "replace").translate(_SKELETON)


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = dict(enumerate(rules))
        self._categories = frozenset(Category)
        self._database = hyperscan.Database()
        self._database.compile(
            [rule.cue.encode() for rule in rules],
            ids=list(range(len(rules))),
            flags=hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SOM_LEFTMOST,
        )
        self._per_thread = threading.local()

    def only(self, categories: frozenset[Category], among: Sequence[Rule]) -> Self:
        """Those of the rules `among` that find these categories. The cues are not compiled again."""
        subset = copy.copy(self)
        wanted = [rule for rule in among if categories.intersection(rule.categories)]
        subset._rules = {index: rule for index, rule in self._rules.items() if rule in wanted}
        subset._categories = categories
        return subset

    def find(self, text: str, hints: TenantHints) -> list[Finding]:
        """What all rules find, in no order and perhaps overlapping."""
        if (len(text) < _SHORTEST_KEY and text.isalpha()) or not (cues := self._cues(text)):
            return []
        findings: list[Finding] = []
        start_of: dict[int, int] = {}
        for index in sorted(cues.keys() & self._rules.keys()):
            rule, covered = self._rules[index], 0
            for start, end in cues[index].items():
                # A cue deep inside its own rule's last finding adds nothing, and a flood of them would be quadratic.
                if end + _DEEP_INSIDE <= covered or (rule.is_fallback and start_of.get(end, end) <= start):
                    continue
                for finding in rule.read(text, start, end, hints):
                    findings.append(finding)
                    start_of[finding.end] = finding.start
                    if finding.start <= end + 2:
                        covered = finding.end
        return [finding for finding in findings if finding.category in self._categories]

    def _cues(self, text: str) -> dict[int, dict[int, int]]:
        """For each rule, the end of the longest cue at each start."""
        cues: dict[int, dict[int, int]] = defaultdict(dict)
        try:
            scratch = self._per_thread.scratch
        except AttributeError:
            scratch = self._per_thread.scratch = hyperscan.Scratch(self._database)
        self._database.scan(skeleton(text), _note_cue, 0, cues, scratch)
        return cues


def _note_cue(index: int, start: int, end: int, _flags: int, cues: Any) -> None:
    cues[index][start] = end
