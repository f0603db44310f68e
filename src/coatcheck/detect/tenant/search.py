"""Searches a text for all that a tenant has listed: its people, hidden terms and identifiers."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from coatcheck.detect.categories import Source
from coatcheck.detect.findings import Category, Finding, Tier
from coatcheck.detect.merge import merge
from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.detect.rulebook import rules_for
from coatcheck.detect.rules import TenantHints
from coatcheck.detect.tenant.directory import Directory
from coatcheck.detect.tenant.directory_accounts import find_accounts
from coatcheck.detect.tenant.directory_names import NameSearch, may_hold_names
from coatcheck.detect.tenant.terms import ErasedTerms, Terms
from coatcheck.detect.text.words import Words
from coatcheck.detect.values.network import email

_APPARENT_ESCAPE = re.compile(r"\\[nrt]\w")
_start, _span = attrgetter("start"), attrgetter("start", "end")


class TenantSearch:
    """Holds a tenant's directory and terms, which go on growing."""

    __slots__ = ("_directory", "_finds_accounts", "_hints", "_terms", "_tier")

    def __init__(
        self, tier: Tier, hints: TenantHints, directory: Directory | None, terms: Sequence[Terms | ErasedTerms]
    ) -> None:
        self._tier, self._hints, self._directory = tier, hints, directory
        self._finds_accounts = tier.masks(Source.DIRECTORY_ACCOUNTS)
        self._terms = tuple(each for each in terms if tier.masks(each.category))

    def complete(self, text: str, found: list[Finding], label: str, names: bool) -> list[Finding]:
        """Adds the tenant's people and terms to what the rules `found` in a normalized text. Does not merge."""
        directory, finds_accounts = self._directory, self._finds_accounts
        if not (directory and (names or finds_accounts)) and not any(self._terms):
            return found
        words = Words(text)
        known: list[Finding] = []
        for terms in self._terms:
            if terms:
                known += terms.find(words)
        if directory:
            roles = directory.roles_of(words)
            people = []
            if names and may_hold_names(roles):
                people = NameSearch(directory, words, roles, dotted=finds_accounts).find(self._hints.vocabulary)
            if finds_accounts and (
                accounts := find_accounts(directory, words, roles, self._addresses(text, found), label)
            ):
                people = _except_usernames(text, people, accounts)
                known += accounts
            if people:
                found = _split_runs(text, found, people) + people
        return found + known

    def behind_backslashes(self, text: str, label: str, names: bool) -> list[Finding]:
        """What the tenant lists and an apparent `\\n`, `\\r` or `\\t` would hide, as in `CORP\\tokwuosa`."""
        if not (self._directory or any(self._terms)) or not _APPARENT_ESCAPE.search(text):
            return []
        findings = self.complete(text, [], label, names)
        return [found for found in findings if _APPARENT_ESCAPE.search(text, max(0, found.start - 1), found.end)]

    def _addresses(self, text: str, found: list[Finding]) -> list[Finding]:
        if "@" not in text:
            return []
        if self._tier.masks(Category.EMAIL) and found:
            return merge([finding for finding in found if finding.category is Category.EMAIL])
        return merge(rules_for(frozenset(email.categories), only=email).find(text, self._hints))


def _except_usernames(text: str, people: list[Finding], accounts: list[Finding]) -> list[Finding]:
    """Where "ilka.brandvold" is a username, it is not also a name. But a lone "Thomas" is a name first."""
    usernames = {account.span for account in accounts}
    return [
        one
        for one in people
        if one.span not in usernames or (not one.person_id and text[one.start : one.end].isalpha())
    ]


def _split_runs(text: str, found: list[Finding], people: list[Finding]) -> list[Finding]:
    """Rules may take "Ilka Berg Tomas Okwuosa" for one name. This cuts the directory's people out of such runs."""
    owned = sorted((person for person in people if person.person_id), key=_span) if found else []
    if not owned:
        return found
    findings: list[Finding] = []
    for finding in found:
        if finding.category is Category.PERSON:
            inside = owned[bisect_left(owned, finding.start, key=_start) : bisect_left(owned, finding.end, key=_start)]
            if inside and (rest := _rest_of_run(text, finding, inside)) is not None:
                findings += rest
                continue
        findings.append(finding)
    return findings


def _rest_of_run(text: str, run: Finding, names: list[Finding]) -> list[Finding] | None:
    """What is left of the run without these names. None if it must stay whole: Mark Thomas Berg is not Thomas Berg."""
    rest = []
    for start, end, most in _around(run, names):
        piece = text[start:end]
        if words := piece.split():
            if piece == piece.strip() or any(word.islower() or kind_of(word) > most for word in words):
                return None
            start += len(piece) - len(piece.lstrip())
            rest.append(Finding(start, start + len(piece.strip()), Category.PERSON))
    return None if rest and any("," in text[name.start : name.end] for name in names) else rest


def _around(run: Finding, names: list[Finding]) -> Iterator[tuple[int, int, Kind]]:
    """The spans of the run outside the names, each with the most name-like `Kind` that may be split off there."""
    done, most = run.start, Kind.FAMILY_OR_ORDINARY
    for name in names:
        yield done, name.start, most
        done, most = max(done, name.end), Kind.ORDINARY
    yield done, run.end, most
