"""Finds names among the capitalised words: runs of them by their shape, and lone ones by a learned score.

For speed, built-in functions split the text and look the words up. Python code sees only the likely ones.
"""

import re
from itertools import accumulate, repeat

from coatcheck.detect.findings import Finding
from coatcheck.detect.names import score
from coatcheck.detect.names.lexicon import (
    CAPITALISED_PARTICLE,
    CHANCE,
    INITIAL,
    NEVER_A_NAME,
    NO_CHANCE,
    Kind,
    LexiconEntry,
    as_thing,
    entries,
    entry,
    guess,
    look_up,
    word_list,
)
from coatcheck.detect.names.shape import JOINS, LOOSE_JOINS, WORD_OR_INITIAL, add_name, is_in_address
from coatcheck.detect.names.uncased import add_capitals_before, end_of_name, find_uncased_names
from coatcheck.detect.tenant.vocabulary import Vocabulary
from coatcheck.detect.text.windowed_search import split

_ANY_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_NOT_LISTED = entry(Kind.UNKNOWN, 0.0, "not yet guessed")
_MOSTLY_A_WORD = -2.0
# Plain numbers, because reading an enum's member is slow in the loops below.
_FUNCTION, _ORDINARY, _FAMILY_OR_ORDINARY, _GIVEN_OR_ORDINARY, _UNKNOWN, _FAMILY, _GIVEN = map(int, Kind)


def kind_in_text(text: str, start: int, end: int, vocabulary: Vocabulary) -> Kind:
    """How like a name this word is, given the tenant's vocabulary."""
    return _for_tenant(look_up(text[start:end]), text, start, vocabulary).kind


def _for_tenant(word: LexiconEntry, text: str, start: int, vocabulary: Vocabulary) -> LexiconEntry:
    if word is not NEVER_A_NAME and word is not INITIAL and (phrase := vocabulary.phrase_at(text, start)):
        return NEVER_A_NAME if " " in phrase else as_thing(word)
    return word


def parts_of(name: str) -> list[str]:
    """The words of a name that would give the person away when they stand alone."""
    words, grammar = _ANY_WORD.findall(name), word_list("function_words")
    return [word for word in words if len(word) > 2 and not word.islower() and word.lower() not in grammar]


def find_names(text: str, vocabulary: Vocabulary) -> list[Finding]:
    """In no order, and perhaps overlapping."""
    found = find_uncased_names(text, vocabulary)
    pieces = split(WORD_OR_INITIAL, text)
    words = pieces[1::2]
    known = list(map(entries().get, words, repeat(_NOT_LISTED)))
    candidates = [at for at, word in enumerate(known) if word.is_candidate]
    if not candidates:
        return found
    for at in candidates:
        if known[at] is _NOT_LISTED:
            known[at] = guess(words[at])
    # Word number `at` lies between edges[2 * at] and edges[2 * at + 1], and between gaps[at] and gaps[at + 1].
    edges, gaps = list(accumulate(map(len, pieces))), pieces[::2]
    gaps[0] = gaps[-1] = "\n"
    if vocabulary:
        for at in vocabulary.mentions_among(words):
            known[at] = _for_tenant(known[at], text, edges[2 * at], vocabulary)

    stop = 0
    for at in candidates:
        if at < stop or not (word := known[at]).is_candidate:
            continue
        first, stop = at, at + 1
        if word.rank > _ORDINARY and (gaps[stop] in JOINS or (gaps[at] in JOINS and known[at - 1].rank > _ORDINARY)):
            first, stop = _run_around(at, words, known, gaps)
            if stop - first > 1 and (name := _name_by_shape(first, stop, known)):
                add_name(found, text, edges[2 * name[0]], edges[2 * name[1] - 1])
                continue
        for lone in range(first, stop):
            word = known[lone]
            if word.odds < CHANCE:
                continue
            start, end = edges[2 * lone], edges[2 * lone + 1]
            is_known_name = word.rank >= _FAMILY and end - start > 2
            if (is_known_name or score.is_likely_name(text, start, end, lone, known, gaps)) and not is_in_address(
                text, start, end
            ):
                if word.rank == _GIVEN:
                    if text[end + 1 : end + 3].isupper():
                        end = end_of_name(text, end, is_lower_case=False)
                    if gaps[lone] == ", " and _may_be_family_name(known[lone - 1]):
                        add_name(found, text, edges[2 * lone - 2], edges[2 * lone - 1])
                    elif gaps[lone][-4:].isupper() or (not lone and text[:start][-4:].isupper()):
                        add_capitals_before(found, text, start, vocabulary)
                add_name(found, text, start, end)
    return found


def _run_around(at: int, words: list[str], known: list[LexiconEntry], gaps: list[str]) -> tuple[int, int]:
    """The range of adjacent words that could form one name with word number `at`."""
    first, stop = at, at + 1
    while known[first - 1].rank > _ORDINARY and not known[first - 1].is_candidate and gaps[first] in JOINS:
        if len(gaps[first]) > 3:
            break
        first -= 1
    while (gap := gaps[stop]) in JOINS:
        left, word = known[stop - 1], known[stop]
        if word.rank > _ORDINARY:
            # A particle ties a name to a name, but "Koch der Firma" is grammar.
            goes_on = len(gap) < 4 or (
                (left.rank > _FAMILY_OR_ORDINARY or left is INITIAL or known[first].rank == _GIVEN)
                and (word.rank >= _UNKNOWN or gap not in LOOSE_JOINS)
            )
        elif word is CAPITALISED_PARTICLE:
            goes_on = gap == " " == gaps[stop + 1] and known[first].rank > _FAMILY_OR_ORDINARY
        else:
            # After a given name, even "Drucker" is a family name. Spanish names have two, but not "Quistorps Laptop".
            goes_on = (
                known[first].rank == _GIVEN
                and word.rank == _ORDINARY != left.rank
                and stop - first < 4
                and not (stop - first > 1 and words[stop - 1][-1] == "s" and word.odds < CHANCE)
                and (len(gap) == 1 or (gap not in LOOSE_JOINS and word.odds > NO_CHANCE))
            )
        if not goes_on:
            break
        stop += 1
    return first, stop


def _name_by_shape(first: int, stop: int, known: list[LexiconEntry]) -> tuple[int, int] | None:
    """The run without trailing particles and stray initials, if two or more words remain and not all are ordinary."""
    while stop - first > 1 and (
        known[stop - 1] is CAPITALISED_PARTICLE
        or (known[stop - 1] is INITIAL and (known[stop - 2] is INITIAL or known[stop - 2].rank == _UNKNOWN))
    ):
        stop -= 1
    if stop - first < 2:
        return None
    head = known[first]
    if (head.rank > _FAMILY_OR_ORDINARY and head.rank != _GIVEN_OR_ORDINARY) or head is INITIAL:
        return first, stop
    # In "Coach Andy Ibbott", a whole name follows a word that is seldom a name.
    if stop - first > 2 and head.odds <= _MOSTLY_A_WORD and known[first + 1].rank == _GIVEN:
        return first + (head.rank == _FAMILY_OR_ORDINARY), stop
    ranks = [word.rank for word in known[first:stop]]
    return (first, stop) if max(ranks) >= _UNKNOWN or _GIVEN_OR_ORDINARY in ranks[:-1] else None


def _may_be_family_name(word: LexiconEntry) -> bool:
    """For a word before a comma and a given name, as in "Quistorp, Maren"."""
    return word.rank in (_UNKNOWN, _FAMILY_OR_ORDINARY) and word is not INITIAL
