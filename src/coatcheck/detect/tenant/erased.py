"""Keeps erased people and identifiers masked, without keeping their values.

The directory and the learned identifiers are searched through small facts, such as "ilka is a given name". Of an erased
value only a keyed hash of each fact is kept. A search can ask whether a fact holds, but nothing can list the facts.

The wording of the facts is a stored format: with the values gone, their hashes can never be made again.
"""

from collections.abc import Callable, Container, Iterator

from coatcheck.detect.text.words import Words, spellings

_ROLES = [1 << bit for bit in range(8)]
_MOST_WORDS_CACHED = 8192
_LONGEST_WORD_CACHED = 40


class Erased:
    """`fact in erased` asks whether a fact holds. It costs one hash, however much was erased."""

    def __init__(self, fingerprints: Container[bytes], fingerprint: Callable[[str], bytes]) -> None:
        self._fingerprints = fingerprints
        self._fingerprint = fingerprint
        self._roles = _Roles(self)

    def __contains__(self, fact: str) -> bool:
        return self._fingerprint(fact) in self._fingerprints

    def roles_of(self, words: Words) -> bytes:
        """A byte for each word, with a bit for each role that `role_facts` gave it."""
        return bytes(map(self._roles.__getitem__, words.words))

    def number(self, subject: str) -> int:
        """The highest number that `number_facts` gave the subject, or 0."""
        number = 0
        while f"above {number} {subject}" in self:
            number += 1
        return number


def role_facts(word: str, roles: int) -> Iterator[str]:
    yield f"word {word}"
    yield from (f"role {role} {word}" for role in _ROLES if roles & role)


def number_facts(subject: str, number: int) -> Iterator[str]:
    return (f"above {lower} {subject}" for lower in range(number))


class _Roles(dict[str, int]):
    """A cache of each word's roles, so that common words are hashed once."""

    def __init__(self, erased: Erased) -> None:
        self._erased = erased

    def __missing__(self, word: str) -> int:
        roles = 0
        for spelling in spellings(word):
            if f"word {spelling}" in self._erased:
                roles |= sum(role for role in _ROLES if f"role {role} {spelling}" in self._erased)
        if len(self) >= _MOST_WORDS_CACHED:
            self.clear()
        if len(word) <= _LONGEST_WORD_CACHED:
            self[word] = roles
        return roles
