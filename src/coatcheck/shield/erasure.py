"""Erasure: which stored values match the one to erase, and the fingerprints that keep it masked afterwards."""

import re
import unicodedata
from collections.abc import Iterable

from coatcheck.detect.findings import Category
from coatcheck.detect.tenant.directory import Directory, Person
from coatcheck.detect.tenant.terms import ErasedTerms
from coatcheck.detect.text.canonical import canonical
from coatcheck.shield.handles import Handle, Mint, person_identity, value_identity

_WORD = re.compile(r"[^\W_]+")
_PROBES = 16
_FINGERPRINT_BYTES = 8


class Target:
    """What to erase: values in any spelling, and for a person the parts of their names that no colleague shares."""

    def __init__(self, values: Iterable[str], names: Iterable[str] = (), colleagues: Iterable[Person] = ()) -> None:
        self._values = [value for value in values if value.strip()]
        self._spellings = {(kind, _spelling(kind, value)) for value in self._values for kind in Category}
        self._words = [words for value in self._values if (words := _words(value))]
        self._names = [_words(name) for name in names]
        ours = frozenset[str]().union(*self._names)
        self._shared = [words for other in colleagues for name in other.names if ours & (words := _words(name))]

    def is_value(self, category: Category, stored: str) -> bool:
        if (category, _spelling(category, stored)) in self._spellings:
            return True
        if category not in (Category.PERSON, Category.REFERENCE):
            return False
        words = _words(stored)
        is_part = any(words <= name for name in self._names) and not any(words <= name for name in self._shared)
        return words in self._words or (bool(words) and is_part)

    def handle_ids(self, mint: Mint, person_id: str | None) -> set[str]:
        """The handles that it would get, whether or not it has got them yet."""
        kinds = [kind for kind in Category if kind is not Category.SECRET]
        identities = [
            (kind, value_identity(kind, value))
            for value in self._values
            for kind in kinds
            if not _has_letters_of_no_phone(kind, value)
        ]
        identities += [(kind, person_identity(person_id)) for kind in kinds if person_id]
        return {mint.handle(kind, identity).id for kind, identity in identities}

    def is_in(self, text: str) -> bool:
        folded = _folded(text)
        return any(_folded(value) in folded for value in self._values)

    def is_shared_with(self, person: Person) -> bool:
        forms = [(Category.PERSON, person.names), (Category.USER, person.usernames), (Category.EMAIL, person.emails)]
        return any(self.is_value(category, form) for category, spellings in forms for form in spellings)


def owners_of(mint: Mint, person: Person) -> set[bytes]:
    """The `Handle.owner` of each handle that this person may have been given, also after collisions."""
    passed: set[Handle] = set()
    for _ in range(_PROBES):
        passed.add(mint.handle(Category.PERSON, person_identity(person.id), passed))
    return {handle.owner for handle in passed}


def fingerprints_of(mint: Mint, erased: Person | str) -> set[bytes]:
    """Keyed hashes by which a `Shield` goes on masking an erased directory person or learned identifier.

    Two erasures may share a fingerprint, so a tenant keeps the union, and never takes one out.
    """
    if isinstance(erased, str):
        facts = ErasedTerms.facts(erased)
    else:
        directory = Directory()
        directory.add([erased])
        facts = directory.facts()
    return {fingerprint(mint, fact) for fact in facts}


def fingerprint(mint: Mint, fact: str) -> bytes:
    return mint.digest(f"erased\0{fact}")[:_FINGERPRINT_BYTES]


def _spelling(category: Category, value: str) -> str:
    return _folded(value if _has_letters_of_no_phone(category, value) else canonical(category, value))


def _has_letters_of_no_phone(category: Category, value: str) -> bool:
    """A phone number's canonical form drops letters, so it would take "E-48213977" for the number 48213977."""
    return category is Category.PHONE and bool(re.search("[a-wyz]", value.lower().replace("ext", "x")))


def _folded(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return " ".join(re.sub("[\u0300-\u036f]", "", decomposed).split())


def _words(name: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_folded(name)))
