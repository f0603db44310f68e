"""A tenant's people, indexed by every way of writing their names, usernames and addresses."""

import copy
import re
import string
import threading
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import compress, count, repeat
from typing import NamedTuple, Self

from coatcheck.detect.findings import Category
from coatcheck.detect.tenant.erased import Erased, number_facts, role_facts
from coatcheck.detect.text.normalizing import NormalizedText
from coatcheck.detect.text.words import Words, is_ordinary, outline, spellings

AMBIGUOUS = ""
"""In place of a person's id, for a name or account that several people share or that an erased person had."""

# The roles that a word may have, as bits. A search looks closer only where the roles of adjacent words fit together.
# "Ilka Maria Brandvold" is GIVEN, INNER, FAMILY. A DISTINCTIVE word gives a person away even alone.
# The fingerprints of erased people hold these numbers, so they must not change.
GIVEN, FAMILY, INNER, DISTINCTIVE, USERNAME, USERNAME_START, USERNAME_REST = (1 << bit for bit in range(7))

ANY_USERNAME = "@"
"""Asks `Directory.most_words` about usernames."""

_CURRENT_CATEGORIES = (Category.PERSON, Category.USER, Category.EMAIL)
_ALPHANUMERIC = re.compile(r"[^\W_]+")
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\"[^\"]*\"|“[^”]*”|\s[-|/]\s.*")
_TITLES = re.compile(r"^(?:(?:mrs?|ms|mx|dra?|prof|herr|sra?|dipl|ing|med)\b[-. ]+)+(?=\S+\s+\S)", re.IGNORECASE)
_SUFFIX = re.compile(r",? (?:[js]n?r|ii|iii|iv|ph\.? ?d|m\.?d|mba|esq)\.?$", re.IGNORECASE)
_MOST_WORDS = 12


class _Certainty(Enum):
    """How surely a way of writing a name means this person."""

    PARTIAL = auto()
    """Gives them away, but may well be someone else's name: "Anna Müller" for Anna Müller-Schmidt."""
    SHORTENED = auto()
    """Without middle names, or with their initials."""
    WHOLE = auto()


class Person(NamedTuple):
    """The first name, username and address are current; the others are aliases."""

    id: str
    names: tuple[str, ...] = ()
    usernames: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()


class Directory:
    """It only grows, so a person who left or was renamed stays masked. One thread may add while others search."""

    __slots__ = ("_accounts", "_adding", "_current", "_erased", "_lengths", "_names", "_roles", "_shortened_names")

    def __init__(self) -> None:
        self._adding = threading.Lock()
        self._current: dict[str, tuple[str | None, ...]] = {}
        # Each of these three maps one way of writing a name or account (a form) to its owner's id.
        self._names: dict[str, str] = {}
        self._shortened_names: dict[str, str] = {}
        self._accounts: dict[str, str] = {}
        # With one key that is no string, a dict keeps hashes in its entries: a quarter faster at this size.
        self._roles: dict[str | None, int] = {None: 0}
        self._lengths: dict[str, int] = {}
        self._erased: Erased | None = None

    def __len__(self) -> int:
        return len(self._current)

    def __bool__(self) -> bool:
        return bool(self._current or self._erased)

    def with_erased(self, erased: Erased) -> Self:
        """A view that grows with this directory, and also finds erased people. Their forms belong to nobody."""
        view = copy.copy(self)
        view._erased = erased
        return view

    def facts(self) -> Iterator[str]:
        """What `Erased` must remember to go on finding these people. It does not say whose a name is."""
        yield from (f"name {form}" for form in self._names)
        yield from (f"shortened {form}" for form in self._shortened_names)
        yield from (f"account {account}" for account in self._accounts)
        for word, roles in self._roles.items():
            yield from role_facts(word, roles) if word else ()
        for ends, length in self._lengths.items():
            yield from number_facts(ends, length)

    def add(self, people: Iterable[Person]) -> None:
        """Adds or updates. All of a person's earlier forms stay theirs, as aliases."""
        with self._adding:
            for person in people:
                if not person.id:
                    raise ValueError("A person needs an id")
                earlier = self._current.get(person.id, (None, None, None))
                self._current[person.id] = tuple(
                    forms[0] if forms else form for forms, form in zip(person[1:], earlier, strict=True)
                )
                for name in person.names:
                    self._add_name(_normalized(name), person.id)
                for account in (*person.usernames, *person.emails):
                    self._add_account(_normalized(account), person.id)

    def identify(self, value: str) -> str | None:
        """The id of the one person whose id, name, username or address this whole value is."""
        normalized = _normalized(value)
        owners = self.account_owners(normalized)
        # "ilka.brandvold" means the owner of that account, even if a second Ilka Brandvold exists.
        if "@" not in normalized and not (owners and not normalized.isalpha() and " " not in normalized):
            owners |= self.name_owners(" ".join(_units_of(normalized, whole=True)))
        return sole_owner(owners | {value} if value in self._current else owners)

    def current(self, person_id: str, category: Category) -> str | None:
        """A person's first name, username or address, as it was written."""
        forms = self._current.get(person_id)
        return forms[_CURRENT_CATEGORIES.index(category)] if forms and category in _CURRENT_CATEGORIES else None

    def roles_of(self, words: Words) -> bytes:
        """A byte for each word, with a bit for each role that it has in the directory."""
        roles = self._known_roles_of(words)
        if self._erased is None:
            return roles
        return (int.from_bytes(roles) | int.from_bytes(self._erased.roles_of(words))).to_bytes(len(roles))

    def _known_roles_of(self, words: Words) -> bytes:
        roles = bytes(map(self._roles.get, words.words, repeat(0)))
        respelled: dict[str, int] = {}
        for word, spelling in words.respellings():
            if spelling in self._roles:
                respelled[word] = respelled.get(word, 0) | self._roles[spelling]
        if not respelled:
            return roles
        corrected = bytearray(roles)
        for index in compress(count(), map(respelled.__contains__, words.words)):
            corrected[index] = respelled[words.words[index]]
        return bytes(corrected)

    def most_words(self, ends: str) -> int:
        """The length of the longest name with this first and last word, such as "ludwig probewald"; 0 if none."""
        length = self._lengths.get(ends, 0)
        return length if self._erased is None else max(length, self._erased.number(ends))

    def name_owners(self, form: str) -> set[str]:
        tables = (self._names, self._shortened_names)
        keys = spellings(form)
        owners = {table[key] for key in keys for table in tables if key in table}
        return owners | {AMBIGUOUS} if self._is_erased(keys, "name", "shortened") else owners

    def is_whole_name(self, form: str) -> bool:
        keys = spellings(form)
        return any(key in self._names for key in keys) or self._is_erased(keys, "name")

    def account_owners(self, account: str) -> set[str]:
        keys = _account_keys(account)
        owners = {self._accounts[key] for key in keys if key in self._accounts}
        return owners | {AMBIGUOUS} if self._is_erased(keys, "account") else owners

    def is_current(self, person_id: str, category: Category, account: str) -> bool:
        current = self.current(person_id, category) or ""
        if account == current:
            return True
        return not set(_account_keys(account)).isdisjoint(_account_keys(_without_domain(_normalized(current))))

    def _is_erased(self, keys: tuple[str, ...], *kinds: str) -> bool:
        erased = self._erased
        return erased is not None and any(f"{kind} {key}" in erased for kind in kinds for key in keys)

    def _add_name(self, name: str, person_id: str) -> None:
        if not (units := _units_of(name)):
            return
        forms = list(_forms_of(units))
        if (as_written := _units_of(name, whole=True)) != units:
            forms.append((" ".join(as_written), _Certainty.WHOLE))
        for form, certainty in forms:
            for key in spellings(form):
                if certainty is not _Certainty.PARTIAL:
                    _set_owner(self._names if certainty is _Certainty.WHOLE else self._shortened_names, key, person_id)
                self._add_words(key)
        for word in " ".join(units).split():
            for key in spellings(word):
                if len(key) > 2 and key.isalpha() and not (is_ordinary(word) or is_ordinary(key)):
                    self._mark(key, DISTINCTIVE)
                    self._mark(f"{key}s", DISTINCTIVE)

    def _add_words(self, form: str) -> None:
        first, *others = form.split()
        if not others:
            self._mark(first, DISTINCTIVE if len(first) > 1 else 0)
            return
        *inner, last = others
        self._note_length(f"{first} {last}" if inner else form, len(others) + 1)
        self._mark(first, GIVEN)
        for word in inner:
            self._mark(word, INNER)
        self._mark(last, FAMILY)
        self._mark(f"{last}s", FAMILY)  # the German possessive

    def _add_account(self, account: str, person_id: str) -> None:
        username = _without_domain(account)
        for key in {*_account_keys(account), *_account_keys(username)} - {""}:
            _set_owner(self._accounts, key, person_id)
        if "@" in username and "." in username.rpartition("@")[2]:  # the search for addresses needs no words
            return
        for key in spellings(" ".join(Words(username).words)):
            words = key.split()
            self._note_length(ANY_USERNAME, len(words))
            if len(words) == 1:
                self._mark(words[0], USERNAME)
            elif words:
                self._mark(words[0], USERNAME_START)
                self._mark(words[1], USERNAME_REST)

    def _note_length(self, ends: str, length: int) -> None:
        self._lengths[ends] = max(self._lengths.get(ends, 0), length)

    def _mark(self, word: str, role: int) -> None:
        self._roles[word] = self._roles.get(word, 0) | role


def any_with(roles: int) -> bytes:
    """A pattern over `Directory.roles_of` for one word that has any of these roles."""
    return b"[%b]" % re.escape(bytes(byte for byte in range(256) if byte & roles))


def sole_owner(owners: set[str]) -> str | None:
    return (next(iter(owners)) or None) if len(owners) == 1 else None


def _units_of(name: str, *, whole: bool = False) -> list[str]:
    """The parts of a name, given name first: "Berg, Hans-Peter" gives "hans peter" and "berg".

    Titles, suffixes and remarks such as "(Sales)" are dropped, unless `whole`.
    """
    if not whole:
        name = _SUFFIX.sub("", " ".join(_REMARK.sub(" ", name).split()) or name)
    family, _, given = name.partition(",")
    name = f"{given} {family}".strip()
    pieces = (name if whole else _TITLES.sub("", name)).split()
    return [unit for piece in pieces if (unit := " ".join(Words(piece).words))]


def _forms_of(units: list[str]) -> Iterator[tuple[str, _Certainty]]:
    """The ways to write a name, given name first: "ilka maria berg", "ilka berg", "ilka m berg" and so on."""
    whole = " ".join(units)
    yield whole, _Certainty.WHOLE
    words = whole.split()
    if len(units) < 2 or not 2 < len(words) <= _MOST_WORDS:
        return
    given, *rest = units
    for cut in range(1, len(rest)):
        family = " ".join(rest[cut:])
        yield f"{given} {family}", _Certainty.SHORTENED
        for kept in range(1, cut + 1):
            yield " ".join([given, *rest[:kept], family]), _Certainty.SHORTENED
            yield " ".join([given, *(middle[0] for middle in rest[:kept]), family]), _Certainty.SHORTENED
    for first, word in enumerate(words[:-1]):
        if len(word) > 2 and word.isalpha():
            yield from ((f"{word} {other}", _Certainty.PARTIAL) for other in words[first + 1 :] if len(other) > 3)
    # O'Brien as OBrien, Hans-Peter as Hanspeter.
    yield " ".join(unit.replace(" ", "") for unit in units), _Certainty.SHORTENED


def _set_owner(table: dict[str, str], key: str, person_id: str) -> None:
    if table.setdefault(key, person_id) != person_id:
        table[key] = AMBIGUOUS


def _normalized(value: str) -> str:
    return NormalizedText(value, keep_escapes=True).text.strip()


def _without_domain(account: str) -> str:
    return account.rpartition("\\")[2].strip(string.punctuation)


def _account_keys(account: str) -> tuple[str, ...]:
    """Punctuation counts here: j.berg and j_berg may be two people."""
    if account.isascii():
        return (account.lower(),)
    return spellings(_ALPHANUMERIC.sub(lambda word: outline(word[0]), account))
