"""Finds the names of a directory's people in a text."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.lexicon import Kind, listed_kind
from coatcheck.detect.names.shape import is_in_address
from coatcheck.detect.tenant.directory import (
    AMBIGUOUS,
    DISTINCTIVE,
    FAMILY,
    GIVEN,
    INNER,
    Directory,
    any_with,
    sole_owner,
)
from coatcheck.detect.tenant.vocabulary import Vocabulary
from coatcheck.detect.text.words import Words, is_ordinary, spellings

_GIVEN, _FAMILY = any_with(GIVEN), any_with(FAMILY)
_MOST_UNLISTED = 2  # words between a given and a family name that are in nobody's name
_GIVEN_FIRST = re.compile(b"%b(?=%b{0,10}?(?s:.){0,%d}?%b)" % (_GIVEN, any_with(INNER), _MOST_UNLISTED, _FAMILY))
_FAMILY_FIRST = re.compile(b"%b(?=%b)" % (_FAMILY, _GIVEN))
_DISTINCTIVE = re.compile(any_with(DISTINCTIVE))
may_hold_names = re.compile(b"|".join(each.pattern for each in (_DISTINCTIVE, _GIVEN_FIRST, _FAMILY_FIRST))).search

_JOINER = re.compile(r"[-_+'’]?|\s[\s>]*| ?-\s*")
_AFTER_INITIAL = re.compile(r"\.(?:-|[\s>]*)")
_COMMA = re.compile(r"[ \\]?,[\s>]*|,\+")  # LDAP puts a backslash before it
_NICKNAME = re.compile(r" [\"“„'(]\w+[\"”“')] ")
_RUN_TOGETHER = re.compile(r"[^\s,._+-]++[._+-][^\s,]++")
_LONGEST_ABBREVIATION = 2
_MOST_WORDS = 12

_Match = tuple[int, int, str | None]
"""The indexes of a name's first and last word, and its owner, or None if nobody has exactly this name."""


class NameSearch:
    """One search of one text. `roles` has a byte for each word; `dotted` also finds "ilka.brandvold"."""

    __slots__ = ("_directory", "_dotted", "_roles", "_words")

    def __init__(self, directory: Directory, words: Words, roles: bytes, *, dotted: bool) -> None:
        self._directory, self._words, self._roles, self._dotted = directory, words, roles, dotted

    def find(self, vocabulary: Vocabulary) -> list[Finding]:
        """In no order, and perhaps overlapping."""
        words, roles = self._words, self._roles
        matches = list(self._given_first())
        covered = {index for first, last, owner in matches if owner is not None for index in range(first, last + 1)}
        for place in _FAMILY_FIRST.finditer(roles):
            # In "Ilka Brandvold, Tomas Okwuosa" there is no Tomas Brandvold.
            if not ((last := place.start()) in covered and last + 1 in covered) and (name := self._family_first(last)):
                matches.append(name)
        findings = []
        for first, last, owner in matches:
            covered.update(range(first, last + 1))
            if not _is_part_of_address(words.text, words.start(first), words.end(last)):
                findings.append(self._finding(first, last, owner))
        for place in _DISTINCTIVE.finditer(roles):
            if (index := place.start()) not in covered and (part := self._lone_part(index, vocabulary)):
                findings.append(part)
        return findings

    def _given_first(self) -> Iterator[_Match]:
        roles = self._roles
        for place in _GIVEN_FIRST.finditer(roles):
            first = place.start()
            lasts, unlisted = [], 0
            for last in range(first + 1, min(len(roles), first + _MOST_WORDS)):
                if roles[last] & FAMILY and last - first < (most := self._most_words(first, last)) + 2 and most:
                    lasts.append(last)
                unlisted += not roles[last] & INNER
                if unlisted > _MOST_UNLISTED:
                    break
            for last in reversed(lasts):
                if name := self._forwards(first, last):
                    yield name
                    break

    def _most_words(self, given: int, family: int) -> int:
        """How long a directory name that starts and ends with these words may be; 0 if there is none."""
        most_words, pair = self._directory.most_words, f"{self._words.words[given]} {self._words.words[family]}"
        if pair.isascii():
            return most_words(pair) or (most_words(pair[:-1]) if pair[-1] == "s" else 0)
        return max(most_words(key) or most_words(key.removesuffix("s")) for key in spellings(pair))

    def _forwards(self, first: int, last: int) -> _Match | None:
        words = self._words
        if not self._is_joined(first, last):
            has_nickname = _NICKNAME.fullmatch(words.text, words.end(first), words.start(last))
            return (first, last, None) if has_nickname else None
        name = list(range(first, last + 1))
        if owners := self._owners(name):
            return first, last, sole_owner(owners) or AMBIGUOUS
        unlisted = [index for index in name[1:-1] if not self._may_be_middle_name(index)]
        is_repeated = not {words.words[first], words.words[last]}.isdisjoint(words.words[first + 1 : last])
        return (first, last, None) if self._stands_out(first, last) and not unlisted and not is_repeated else None

    def _family_first(self, family: int) -> _Match | None:
        words, given = self._words, family + 1
        if not (most := self._most_words(given, family)):
            return None
        has_comma = _COMMA.fullmatch(words.gap_before(given))
        if has_comma and is_in_address(words.text, words.start(given), words.end(given)):
            return None  # two cells of a CSV row
        if not has_comma and not (self._is_joined(family, given) and self._stands_out(family, given)):
            return None
        for length in range(most + 1, 1, -1):
            for first in range(max(0, given - length + 1), min(given, len(words.words) - length + 1)):
                last = first + length - 1
                if last > given and len(words.words[last]) == 1 and not self._is_dotted_initial(last):
                    continue
                owners = self._owners([*range(given, last + 1), *range(first, given)])
                if owners and self._is_joined(first, family) and self._is_joined(given, last):
                    return first, last, sole_owner(owners) or AMBIGUOUS
        return (family, given, None) if self._stands_out(family, given) else None

    def _owners(self, name: list[int]) -> set[str]:
        """ "Ilka M. Berg" is the directory's Ilka Berg, but not its Ilka Sofia Berg."""
        directory, parts = self._directory, [self._words.words[index] for index in name]
        if owners := directory.name_owners(" ".join(parts)):
            return owners
        for skip in range(1, len(name) - 1):
            if not self._is_initial(name[skip]):
                break
            if directory.is_whole_name(form := " ".join([parts[0], *parts[skip + 1 :]])):
                return directory.name_owners(form)
        return owners

    def _is_joined(self, first: int, last: int) -> bool:
        words = self._words
        for index in range(first + 1, last + 1):
            if (gap := words.gap_before(index)) == " " or (gap == "." and self._dotted):
                continue
            if gap in ("'", "’") and words.words[index] == "s":
                return False
            is_abbreviated = len(words.words[index - 1]) <= _LONGEST_ABBREVIATION and _AFTER_INITIAL.fullmatch(gap)
            if not (_JOINER.fullmatch(gap) or (is_abbreviated and (index - 1 > first or self._is_initial(first)))):
                return False
        return True

    def _is_capitalised(self, index: int) -> bool:
        return self._words.text[self._words.start(index)].isupper()

    def _is_dotted_initial(self, index: int) -> bool:
        return len(self._words.words[index]) == 1 and self._words.text.startswith(".", self._words.end(index))

    def _is_initial(self, index: int) -> bool:
        word = self._words.words[index]
        is_letter = len(word) == 1 and word.islower()
        return is_letter and (word not in "aeiouy" or self._is_capitalised(index) or self._is_dotted_initial(index))

    def _may_be_middle_name(self, index: int) -> bool:
        word = self._words.words[index]
        if self._roles[index] & (GIVEN | INNER) or self._is_initial(index):
            return True
        return word.isalpha() and listed_kind(word) not in (Kind.FUNCTION, Kind.ORDINARY, Kind.FAMILY_OR_ORDINARY)

    def _stands_out(self, first: int, last: int) -> bool:
        """False for ordinary words in lower case: "long will" is prose, even if the directory has a Will Long."""
        if self._is_capitalised(first) and self._is_capitalised(last):
            return True
        words = self._words.words
        return not (is_ordinary(words[first]) and is_ordinary(words[last]))

    def _finding(self, first: int, last: int, owner: str | None) -> Finding:
        words, text = self._words, self._words.text
        start, end = words.start(first), words.end(last)
        if self._is_dotted_initial(last) and words.words[last].islower():
            end += 1
        # Hans-Peter Müller is not Peter Müller.
        if first and text[start - 1] == "-" and words.gap_before(first) == "-" and " " in text[start:end]:
            start, owner = words.start(first - 1), None
        goes_on = last + 1 < len(words.words) and text[end : end + 1] == "-" and words.gap_before(last + 1) == "-"
        if goes_on and " " in text[start:end]:
            end, owner = words.end(last + 1), None
        # In a path or a link, "maren_quistorp" must come back as written, and so needs a handle of its own.
        if _RUN_TOGETHER.fullmatch(text, start, end):
            owner = None
        return Finding(start, end, Category.PERSON, owner or None)

    def _is_thing(self, start: int, end: int, vocabulary: Vocabulary) -> bool:
        text = self._words.text
        return is_ordinary(text[start:end]) or bool(vocabulary and " " in vocabulary.phrase_at(text, start))

    def _lone_part(self, index: int, vocabulary: Vocabulary) -> Finding | None:
        text, word = self._words.text, self._words.words[index]
        start = self._words.start(index)
        end = start + len(word)
        if text[start].islower():
            if len(word) < 3 or not self._directory.is_whole_name(word) or is_ordinary(word):
                return None
        elif self._is_thing(start, end, vocabulary) and not self._directory.is_whole_name(word):
            return None
        return None if _is_part_of_address(text, start, end) else Finding(start, end, Category.PERSON)


def _is_part_of_address(text: str, start: int, end: int) -> bool:
    """An address is masked whole or not at all. A name that merely touches one is still a name."""
    return is_in_address(text, start, end) and len(text[start:end].replace(",", " ").split()) == 1
