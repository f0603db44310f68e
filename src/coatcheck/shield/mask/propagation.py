"""What one string of a request gives away about another.

There are two searches: for echoes of the values that were found, then for values that we restored. What either finds
in a string depends only on the clues that stand in it. So when a chat comes again, only its new strings are searched,
and the old ones that hold a clue which has come or gone.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.repeats import Repeats, spellings_of
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.shield.cache import Recent
from coatcheck.shield.mask.restored_values import RestoredValues, Value, drop_run_ons, meanings_of, telling
from coatcheck.shield.mask.scanned_text import ScannedText
from coatcheck.shield.shield import Shield

Carried = list[tuple[str, Category]]
_Echoes = dict[tuple[str, Category], str]
"""Spellings to look for, each with its category, and a value that it comes from."""

_WORTH_KEEPING = 8
_SHORT = 8_000
"""Below this length, a plain search for each clue costs less than an automaton of them all."""


@dataclass(slots=True, eq=False)
class _String:
    reading: ScannedText
    echoes: _Echoes
    """What it gives away."""
    echoed: list[Finding] | None = None
    """Its findings after the first search."""
    restorable: list[Value] | None = None
    """What a reply to it may be restored with."""
    final: list[Finding] | None = None
    """Its findings after the second search, if it has had that."""
    _plain: bytes | None = None

    @property
    def plain(self) -> bytes:
        if self._plain is None:
            self._plain = _encoded(NormalizedText(self.reading.as_read).text)
        return self._plain


@dataclass(slots=True)
class _Request:
    strings: dict[ScannedText, _String] = field(default_factory=dict)
    echoes: Set[tuple[str, Hashable]] = frozenset()
    meanings: Set[tuple[str, Hashable]] = frozenset()


# Each under the last string that it brought along, which the chat's next turn will hold too.
_EARLIER = Recent[ScannedText, _Request](24 * 2**20)


def spread(shield: Shield, readings: list[ScannedText], carried: Carried) -> list[list[Finding]]:
    """The findings of each reading, in the light of the others and of the values behind carried handles."""
    key, request = _EARLIER.take(reversed(readings)) or (readings[0], _Request())
    earlier = request.strings
    strings = [earlier.get(reading) or _string(key := reading) for reading in readings]
    _find_echoes(shield, request, strings, carried)
    _find_returned(shield, request, strings, carried)
    if len(readings) >= _WORTH_KEEPING:
        request.strings = dict(zip(readings, strings, strict=True))
        _EARLIER.put(key, request, sum(reading.weight for reading in readings) + 600 * len(carried))
    return [string.final or string.echoed or [] for string in strings]


def _string(reading: ScannedText) -> _String:
    text, context = reading.as_read, reading.context
    # Of a record's fields only people spread from here. `repeated_fields` looks for the others.
    values = (
        (text[start:end], category)
        for start, end, category, _ in reading.findings
        if not context.signed and (category is Category.PERSON or not context.whole)
    )
    return _String(reading, _echoes_of(values))


def _echoes_of(values: Iterable[tuple[str, Category]]) -> _Echoes:
    return {
        (spelling, category): value
        for value, category in dict.fromkeys(values)
        for spelling in spellings_of(NormalizedText(value).text, category)
    }


def _find_echoes(shield: Shield, request: _Request, strings: list[_String], carried: Carried) -> None:
    echoes = _echoes_of(pair for pair in carried if pair[1] is Category.PERSON)
    for string in strings:
        echoes |= string.echoes
    for string in _touched([s for s in strings if s.echoed is not None], request.echoes, echoes.keys()):
        string.echoed = None
    request.echoes = echoes.keys()

    due = [string for string in strings if string.echoed is None]
    for string in due:
        string.echoed, string.restorable, string.final = string.reading.findings, None, None
    due = [string for string in due if not string.reading.context.whole and len(string.echoes) < len(echoes)]
    may_stand = _may_stand_in(due)
    clues = [clue for clue in echoes if may_stand(clue[0])]
    if not clues or not (due := _with_foreign_clues(due, clues)):
        return
    # Sorted, so that the order of the strings has no say in which category a spelling gets.
    values = sorted({(clue[1], echoes[clue]) for clue in clues})
    search = Repeats((NormalizedText(value).text, category) for category, value in values)
    for string in due:
        own, context = string.reading.findings, string.reading.context
        wider = shield.detector.with_echoes(string.reading.as_read, [] if context.signed else own, search)
        string.echoed = wider or own if context.names else _without_new_names(wider, own)


def _with_foreign_clues(strings: list[_String], clues: list[tuple[str, Category]]) -> list[_String]:
    """The detector has already looked for the echoes of a string's own values."""
    by_spelling: dict[str, list[tuple[str, Category]]] = {}
    for clue in clues:
        by_spelling.setdefault(clue[0], []).append(clue)
    alike, search = list(by_spelling.values()), _search_for(by_spelling)
    return [
        string
        for string in strings
        if any(clue not in string.echoes for index, _, _ in search(string.plain) for clue in alike[index])
    ]


def _without_new_names(wider: list[Finding], own: list[Finding]) -> list[Finding]:
    return [
        finding
        for finding in wider
        if finding.category is not Category.PERSON or any(f.start < finding.end and finding.start < f.end for f in own)
    ]


def _find_returned(shield: Shield, request: _Request, strings: list[_String], carried: Carried) -> None:
    returned = [string for string in strings if string.reading.context.returned and not string.reading.context.whole]
    if not returned:
        return
    for string in strings:
        if string.restorable is None:
            string.restorable = telling(_restorable(shield, string))
    behind_handles = telling(_with_owner(shield, *pair) for pair in carried)
    meanings = meanings_of(chain(*(string.restorable or () for string in strings), behind_handles))
    given = (value for string in strings if not string.reading.context.returned for value in string.restorable or ())
    drop_run_ons(meanings, chain(given, behind_handles))
    for string in _touched([s for s in returned if s.final is not None], request.meanings, meanings.items()):
        string.final = None
    request.meanings = meanings.items()

    due = [string for string in returned if string.final is None]
    may_stand = _may_stand_in(due)
    returning = RestoredValues({value: meaning for value, meaning in meanings.items() if may_stand(value)})
    for string in due:
        string.final = returning.added_to(string.reading.as_read, string.echoed or [])


def _restorable(shield: Shield, string: _String) -> Iterator[Value]:
    context = string.reading.context
    for start, end, category, person_id in () if context.signed or context.narrow else string.echoed or ():
        yield string.reading.as_read[start:end], category, person_id
        if person_id and (current := shield.directory.current(person_id, category)):
            yield current, category, person_id


def _with_owner(shield: Shield, value: str, category: Category) -> Value:
    person_id = shield.directory.identify(value)
    return value, category, person_id if person_id and shield.directory.current(person_id, category) == value else None


def _touched(
    strings: Collection[_String], before: Set[tuple[str, Hashable]], now: Set[tuple[str, Hashable]]
) -> list[_String]:
    """Those that hold a clue which has come, gone or changed its meaning."""
    if not strings or not (changed := {clue for clue, _ in before ^ now}):
        return []
    search = _search_for(changed)
    return [string for string in strings if search(string.plain)]


def _search_for(clues: Iterable[str]) -> Callable[[bytes], list[tuple[int, int, int]]]:
    patterns = list(map(_encoded, clues))
    automaton = BytesAhoCorasick(patterns, MatchKind.LeftmostLongest, implementation=Implementation.NoncontiguousNFA)
    return automaton.find_matches_as_indexes


def _may_stand_in(strings: list[_String]) -> Callable[[str], bool]:
    if sum(len(string.plain) for string in strings) > _SHORT:
        return bool
    return b"\n".join(string.plain for string in strings).decode(errors="surrogatepass").__contains__


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
