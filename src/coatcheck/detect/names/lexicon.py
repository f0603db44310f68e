"""The shipped word lists, and what they say about one capitalised word."""

import gzip
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib import resources
from itertools import repeat

_DATA = resources.files("coatcheck.detect") / "data"
_INNER_CAPITAL = re.compile(r"(?!Ma?c|D[aeiu]|L[ae]|Van|Fitz|.['’])(.+?[a-z]|[A-Z]+)[A-Z][a-z]")
_IRISH_OR_ITALIAN = re.compile(r"[OD]['’][A-Z]")
_BEYOND_LATIN = "\u0250"
SHORTEST_NOUN = 9
"""A shorter word is not taken for a noun by its ending."""
CHANCE = -2.5
"""No context makes a name of a word with lower odds."""
NO_CHANCE = -6.0


class Kind(IntEnum):
    """What a word is known as, from least to most like a name."""

    FUNCTION = 0
    """Never part of a name: "The", "Hello", "Monday", "Microsoft", an honorific."""
    ORDINARY = 1
    FAMILY_OR_ORDINARY = 2
    GIVEN_OR_ORDINARY = 3
    UNKNOWN = 4
    FAMILY = 5
    GIVEN = 6


@dataclass(frozen=True, slots=True, eq=False)
class LexiconEntry:
    kind: Kind
    rank: int
    """The kind as a plain number, which compares faster."""
    odds: float
    """The log odds that the word is a person's name where it stands capitalised."""
    sort: str
    """What it is most like: "given", "family", "place", "brand", "word", "unlisted", "initial" or "particle"."""
    traits: str  # kind and sort together, as a feature for the score
    is_candidate: bool


@cache
def entry(kind: Kind, odds: float, sort: str) -> LexiconEntry:
    """Words that are alike share one entry."""
    is_candidate = odds >= CHANCE or kind >= Kind.GIVEN_OR_ORDINARY or sort == "initial"
    return LexiconEntry(kind, int(kind), odds, sort, f"{kind.name.lower()}:{sort}", is_candidate)


NEVER_A_NAME = entry(Kind.FUNCTION, NO_CHANCE, "word")
CAPITALISED_PARTICLE = entry(Kind.FUNCTION, NO_CHANCE, "particle")
INITIAL = entry(Kind.FAMILY_OR_ORDINARY, NO_CHANCE, "initial")
_NOUN = entry(Kind.ORDINARY, NO_CHANCE, "word")
_BRAND = entry(Kind.ORDINARY, NO_CHANCE, "brand")
_STRANGE = entry(Kind.UNKNOWN, NO_CHANCE, "unlisted")
_PLAINLY_A_NAME = entry(Kind.FAMILY, 1.0, "family")
_GUESSES = {halves: entry(Kind.UNKNOWN, halves / 2, "unlisted") for halves in range(-8, 3)}


@cache
def word_list(name: str) -> frozenset[str]:
    """Loads one of the short lists of lower-case words in `data/`, which are edited in place."""
    lines = (_DATA / f"{name}.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def built_lines(name: str) -> list[str]:
    """Loads one of the compressed files in `data/`, which `scripts/` builds."""
    return gzip.decompress((_DATA / f"{name}.txt.gz").read_bytes()).decode().splitlines()


@cache
def built_weights(name: str) -> dict[str, float]:
    """Each line holds a weight and the features that have it."""
    weights: dict[str, float] = {}
    for line in built_lines(name):
        weight, *features = line.split(" ")
        weights.update(zip(features, repeat(float(weight))))
    return weights


@cache
def _noun_endings() -> frozenset[str]:
    return frozenset(built_lines("noun_endings"))


@cache
def entries() -> dict[str, LexiconEntry]:
    """Every listed word, spelled with its capital. Frequent words come first, so they lie close in memory."""
    known: dict[str, LexiconEntry] = {}
    for line in built_lines("lexicon"):
        _, kind, odds, sort, *words = line.split(" ")
        known.update(zip(words, repeat(entry(Kind[kind], float(odds), sort))))
    for word in map(str.capitalize, word_list("things")):
        known[word] = as_thing(known.get(word, _BRAND))
    for word in word_list("function_words") | word_list("not_people"):
        known[word.capitalize()] = NEVER_A_NAME
    known.update(
        dict.fromkeys(("De", "Del", "Der", "Den", "La", "Las", "Los", "Von", "El", "Al"), CAPITALISED_PARTICLE)
    )
    # Grammar in one language and a common name in another.
    known.update(dict.fromkeys(("Do", "Hay", "Le", "Lo", "Man", "Su", "Tu"), _NOUN))
    known["Allen"] = entry(Kind.GIVEN_OR_ORDINARY, 0.0, "family")
    return known


def listed_kind(word: str) -> Kind | None:
    """For a word in any letter case, without guessing."""
    known = entries().get(word.capitalize())
    return known.kind if known else None


def as_thing(known: LexiconEntry) -> LexiconEntry:
    """A product called "Iris" is no person, but must not unmask Iris Quistorp."""
    kind = {Kind.GIVEN: Kind.GIVEN_OR_ORDINARY, Kind.FAMILY: Kind.FAMILY_OR_ORDINARY, Kind.UNKNOWN: Kind.ORDINARY}
    return entry(kind.get(known.kind, known.kind), NO_CHANCE, "brand")


def kind_of(word: str) -> Kind:
    return look_up(word).kind


def look_up(word: str) -> LexiconEntry:
    """The word's entry in any letter case, or a guess."""
    return entries().get(word) or guess(word)


def guess(word: str) -> LexiconEntry:
    """An entry for a word that is not listed as it is written."""
    if word[1:2] == "." and len(word) in (2, 5):
        return INITIAL
    if "-" in word:
        return entries().get(word.capitalize()) or _hyphenated([look_up(part) for part in word.split("-")])
    if (capitalised := word.capitalize()) != word:
        if known := entries().get(capitalised):
            return known
        if _IRISH_OR_ITALIAN.match(word):
            return _PLAINLY_A_NAME
        if run_together := _INNER_CAPITAL.match(word):
            return _STRANGE if entries().get(run_together[1], _NOUN).kind is Kind.GIVEN else _BRAND
        word = capitalised
    if len(word) >= SHORTEST_NOUN and not _noun_endings().isdisjoint((word[-4:], word[-5:], word[-6:])):
        return _NOUN
    if word >= _BEYOND_LATIN:
        return _STRANGE
    halves = round(2 * sum(map(built_weights("spelling").get, spelling_features(word), repeat(0.0))))
    return _GUESSES.get(halves) or _GUESSES[-8 if halves < 0 else 2]


def spelling_features(word: str) -> tuple[str, ...]:
    """An unlisted word's length, beginnings and endings. The capital letter tells a beginning from an ending."""
    return "long" * (len(word) > 9) + "*", word[:2], word[:4], word[-2:], word[-3:], word[-4:]


def _hyphenated(parts: list[LexiconEntry]) -> LexiconEntry:
    first, last = parts[0], parts[-1]
    if any(part.rank <= Kind.ORDINARY for part in parts):
        # Meyer-Lüdenscheid, but not Meyer-Bericht.
        names = [part for part in parts if part.rank >= Kind.FAMILY]
        is_double_name = names and all(part.sort not in ("word", "brand") for part in parts)
        return _GUESSES[-2] if is_double_name else _STRANGE if (first.kind, last.kind) == _GIVEN_AND_WORD else _NOUN
    odds = round(first.odds + last.odds) / 2
    if first.rank >= Kind.FAMILY and last.rank >= Kind.UNKNOWN:
        return entry(first.kind, max(odds, 0.0), first.sort)
    return entry(Kind.UNKNOWN, odds, "unlisted")


_GIVEN_AND_WORD = Kind.GIVEN, Kind.ORDINARY
