"""Masks, in every text of a request, the values that were found in one of them.

There are two searches. The first is for repeats: after "Maren Quistorp", a lone "Quistorp" elsewhere is a name too.
The second, only in what a model or a tool wrote, is for values that we restored (see `restored_values`).

What a search finds in a text depends only on the clues, the strings searched for, that stand in that text. So for a
chat's next turn only the new texts are searched, and the old ones that hold a clue which has come or gone.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.repeats import Repeats, spellings_of
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.shield.cache import Recent
from coatcheck.shield.handles import category_of
from coatcheck.shield.mask.restored_values import RestoredValues, Value, drop_run_ons, meanings_of, worth_finding
from coatcheck.shield.mask.scanned_text import ScannedText
from coatcheck.shield.shield import Shield

_Carried = list[tuple[str, Category]]
_Clues = dict[tuple[str, Category], str]
"""Spellings to look for, and the values that they come from: `{("Quistorp", PERSON): "Maren Quistorp"}`."""

_FEWEST_TEXTS_TO_CACHE = 8
_SHORT = 8_000
"""Below this length, a plain search for each clue costs less than an automaton of them all."""


@dataclass(slots=True, eq=False)
class _Text:
    """One text's progress through the searches. None stands for a step that is still to do, or to do again."""

    scan: ScannedText
    clues: _Clues
    with_repeats: list[Finding] | None = None
    restorable: list[Value] | None = None
    """Its values, which a reply may have been restored with."""
    with_restored: list[Finding] | None = None
    _normalized: bytes | None = None

    @property
    def normalized(self) -> bytes:
        if self._normalized is None:
            self._normalized = _encoded(NormalizedText(self.scan.as_read).text)
        return self._normalized


@dataclass(slots=True)
class _Chat:
    """A chat's texts as its last turn left them, and what the two searches looked for."""

    texts: dict[ScannedText, _Text] = field(default_factory=dict)
    clues: Set[tuple[str, Hashable]] = frozenset()
    meanings: Set[tuple[str, Hashable]] = frozenset()


# A chat has no id, so its key is its newest text. The next turn holds that text too, and finds the chat by it.
_CHATS = Recent[ScannedText, _Chat](24 * 2**20)


def propagate(shield: Shield, scans: list[ScannedText], handles: Mapping[str, str]) -> list[list[Finding]]:
    """The findings of each text, given the other texts and the values behind the `handles` that the request holds."""
    if not (scans and handles) and not (len(scans) > 1 and any(scan.findings for scan in scans)):
        return [scan.findings for scan in scans]
    carried = [(value, Category(category_of(id))) for id, value in handles.items()]
    newest, chat = _CHATS.take(reversed(scans)) or (scans[0], _Chat())
    texts = [chat.texts.get(scan) or _new_text(newest := scan) for scan in scans]
    _find_repeats(shield, chat, texts, carried)
    _find_restored(shield, chat, texts, carried)
    if len(scans) >= _FEWEST_TEXTS_TO_CACHE:
        chat.texts = dict(zip(scans, texts, strict=True))
        _CHATS.put(newest, chat, sum(scan.weight for scan in scans) + 600 * len(carried))
    return [text.with_restored or text.with_repeats or [] for text in texts]


def _new_text(scan: ScannedText) -> _Text:
    if not scan.findings or scan.context.signed:
        return _Text(scan, {})
    # Of a record's fields, only people give clues here. `repeated_fields` looks for the others.
    findings = [found for found in scan.findings if found.category is Category.PERSON or not scan.context.whole]
    return _Text(scan, _clues_of((scan.as_read[found.start : found.end], found.category) for found in findings))


def _clues_of(values: Iterable[tuple[str, Category]]) -> _Clues:
    return {
        (spelling, category): value
        for value, category in dict.fromkeys(values)
        for spelling in spellings_of(NormalizedText(value).text, category)
    }


def _find_repeats(shield: Shield, chat: _Chat, texts: list[_Text], carried: _Carried) -> None:
    clues = _clues_of((value, category) for value, category in carried if category is Category.PERSON)
    for text in texts:
        clues |= text.clues
    for text in _outdated([text for text in texts if text.with_repeats is not None], chat.clues, clues.keys()):
        text.with_repeats = None
    chat.clues = clues.keys()

    due = [text for text in texts if text.with_repeats is None]
    for text in due:
        text.with_repeats, text.restorable, text.with_restored = text.scan.findings, None, None
    due = [text for text in due if not text.scan.context.whole and len(text.clues) < len(clues)]
    may_stand = _may_stand_in(due)
    present = [(spelling, category) for spelling, category in clues if may_stand(spelling)]
    if not present or not (due := _with_others_clues(due, present)):
        return
    # Sorted, so that the order of the texts does not decide which category a spelling gets.
    values = sorted({(category, clues[spelling, category]) for spelling, category in present})
    search = Repeats((NormalizedText(value).text, category) for category, value in values)
    for text in due:
        own, context = text.scan.findings, text.scan.context
        wider = shield.detector.with_repeats(text.scan.as_read, [] if context.signed else own, search)
        text.with_repeats = wider or own if context.names else _without_new_names(wider, own)


def _with_others_clues(texts: list[_Text], clues: list[tuple[str, Category]]) -> list[_Text]:
    """The texts that hold a clue from another text. The detector has already looked for a text's own."""
    by_spelling: dict[str, list[tuple[str, Category]]] = {}
    for clue in clues:
        by_spelling.setdefault(clue[0], []).append(clue)
    alike, search = list(by_spelling.values()), _search_for(by_spelling)
    return [
        text
        for text in texts
        if any(clue not in text.clues for index, _, _ in search(text.normalized) for clue in alike[index])
    ]


def _without_new_names(wider: list[Finding], own: list[Finding]) -> list[Finding]:
    def overlaps_own(found: Finding) -> bool:
        return any(each.start < found.end and found.start < each.end for each in own)

    return [found for found in wider if found.category is not Category.PERSON or overlaps_own(found)]


def _find_restored(shield: Shield, chat: _Chat, texts: list[_Text], carried: _Carried) -> None:
    if not (returned := [text for text in texts if text.scan.context.returned and not text.scan.context.whole]):
        return
    for text in texts:
        if text.restorable is None:
            text.restorable = worth_finding(_restorable(shield, text))
    behind_handles = worth_finding(_with_person_id(shield, *pair) for pair in carried)
    meanings = meanings_of(chain(*(text.restorable or () for text in texts), behind_handles))
    from_caller = (value for text in texts if not text.scan.context.returned for value in text.restorable or ())
    drop_run_ons(meanings, chain(from_caller, behind_handles))
    searched = [text for text in returned if text.with_restored is not None]
    for text in _outdated(searched, chat.meanings, meanings.items()):
        text.with_restored = None
    chat.meanings = meanings.items()

    due = [text for text in returned if text.with_restored is None]
    may_stand = _may_stand_in(due)
    search = RestoredValues({value: meaning for value, meaning in meanings.items() if may_stand(value)})
    for text in due:
        text.with_restored = search.added_to(text.scan.as_read, text.with_repeats or [])


def _restorable(shield: Shield, text: _Text) -> Iterator[Value]:
    for found in () if text.scan.context.signed or text.scan.context.narrow else text.with_repeats or ():
        yield text.scan.as_read[found.start : found.end], found.category, found.person_id
        if found.person_id and (current := shield.directory.current(found.person_id, found.category)):
            yield current, found.category, found.person_id


def _with_person_id(shield: Shield, value: str, category: Category) -> Value:
    person_id = shield.directory.identify(value)
    return value, category, person_id if person_id and shield.directory.current(person_id, category) == value else None


def _outdated(
    texts: Collection[_Text], before: Set[tuple[str, Hashable]], now: Set[tuple[str, Hashable]]
) -> list[_Text]:
    """The texts that hold a clue which has come, gone or changed its meaning since they were searched."""
    if not texts or not (changed := {clue for clue, _ in before ^ now}):
        return []
    search = _search_for(changed)
    return [text for text in texts if search(text.normalized)]


def _search_for(clues: Iterable[str]) -> Callable[[bytes], list[tuple[int, int, int]]]:
    patterns = list(map(_encoded, clues))
    automaton = BytesAhoCorasick(patterns, MatchKind.LeftmostLongest, implementation=Implementation.NoncontiguousNFA)
    return automaton.find_matches_as_indexes


def _may_stand_in(texts: list[_Text]) -> Callable[[str], bool]:
    """A test that rules out the clues which stand in none of the texts. For long texts it rules out nothing."""
    if sum(len(text.normalized) for text in texts) > _SHORT:
        return bool
    return b"\n".join(text.normalized for text in texts).decode(errors="surrogatepass").__contains__


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
