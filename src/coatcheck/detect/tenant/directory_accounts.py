"""Finds the usernames and email addresses of a directory's people in a text."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.lexicon import Kind, listed_kind
from coatcheck.detect.tenant.directory import (
    ANY_USERNAME,
    FAMILY,
    GIVEN,
    USERNAME,
    USERNAME_REST,
    USERNAME_START,
    Directory,
    any_with,
    sole_owner,
)
from coatcheck.detect.text.words import Words, is_ordinary

_USERNAME = re.compile(
    b"%b(?:(?<=%b)|(?=%b))" % (any_with(USERNAME | USERNAME_START), any_with(USERNAME), any_with(USERNAME_REST))
)
_LABEL = (
    r"(?:user|login|logon|account|benutzer|anmelde)[ _-]?(?:name|id|kennung)?|uid|upn|usuario|cuenta|konto|kennung"
    r"|owner|assignee|author|caller|requester|(?:assigned|created|opened|updated)[ _-]?(?:to|by)"
)
_FIELD_LABEL = re.compile(rf"(?:{_LABEL})s?$", re.IGNORECASE)
_LABEL_BEFORE = re.compile(rf"(?:{_LABEL})(?:[\"'*]* ?[:=>|][ \t\"'*`]*| [\"'`(])\Z", re.IGNORECASE)
_MARK_BEFORE = re.compile(
    r"(?:(?<![\w.])[@~]|(?<![\w\\/:.-])[\w.-]{2,}\\{1,2}|[/\\](?:home|users?|u|people|profiles?)[/\\]{1,2}"
    r"|\b(?:for user|(?:logged|signed) [io]n as|su -|sudo -u|--user(?:name)?) )\Z",
    re.IGNORECASE,
)
# A word in the middle of a sentence, where neither of the two slower patterns above can match.
_IN_PROSE = re.compile(r"(?<=[a-z,.] )(?<!user )(?<!name )(?<!n as )(?<!-u )", re.IGNORECASE)
_PROSE_AFTER = re.compile(r"[ '’][^\W\d_]+(?![\w=:])")
_HOST_AFTER = re.compile(r"@\w")
_JOINED_BEFORE = re.compile(r"([^\W_]+)[._-]\Z")
_JOINED_AFTER = re.compile(r"[._-]([^\W_]+)")
_MAILBOX_CUT = re.compile(r"[\W_]+")
_TAG = re.compile(r"\+[^@]*")
_REACH = 32
_MOST_CUTS = 4
_SHORTEST, _SHORTEST_NUMBER = 4, 6


def find_accounts(
    directory: Directory, words: Words, roles: bytes, addresses: Sequence[Finding], label: str
) -> list[Finding]:
    """`addresses` are all email addresses in the text, sorted. Those that give a person away are returned."""
    findings = []
    for address in addresses:
        if known := _known_address(directory, words.text, address):
            findings.append(known)
    for place in _USERNAME.finditer(roles):
        if username := _username_at(directory, words, roles, place.start(), label):
            index = bisect_right(addresses, username.start, key=lambda address: address.start)
            findings.append(addresses[index - 1] if index and username.end <= addresses[index - 1].end else username)
    return findings


def _known_address(directory: Directory, text: str, address: Finding) -> Finding | None:
    written = text[address.start : address.end]
    if not (owners := directory.account_owners(written)):
        return address if any(map(directory.account_owners, _addresses_within(written))) else None
    if owner := sole_owner(owners):
        for category in (Category.EMAIL, Category.USER):
            if directory.is_current(owner, category, written):
                return Finding(address.start, address.end, category, owner)
    return address


def _addresses_within(address: str) -> Iterator[str]:
    """An address may have a tag, or have run into the words around it: "to-ilka+news@example.org.Thanks"."""
    mailbox, _, domain = address.rpartition("@")
    starts = [0, *(cut.end() for cut in _MAILBOX_CUT.finditer(mailbox))][-_MOST_CUTS * 2 :]
    mailboxes = {mailbox[start:] for start in starts}
    if "+" in mailbox:
        mailboxes |= {_TAG.sub("", each) for each in mailboxes}
    while "." in domain:
        yield from (f"{each}@{domain}" for each in mailboxes)
        domain = domain.rpartition(".")[0]


def _username_at(directory: Directory, words: Words, roles: bytes, first: int, label: str) -> Finding | None:
    text, start = words.text, words.start(first)
    ends = [words.end(first)]
    if roles[first] & USERNAME_START:
        for index in range(first + 1, min(len(roles), first + directory.most_words(ANY_USERNAME))):
            if len(gap := words.gap_before(index)) > 2 or (gap == " " and index > first + 1):
                break
            ends.append(words.end(index))
    for end in reversed(ends):
        if owners := directory.account_owners(username := text[start:end]):
            shortest = _SHORTEST_NUMBER if username.isdigit() else _SHORTEST
            is_common = len(username) < shortest or is_ordinary(username)
            is_name = end == ends[0] and (roles[first] & (GIVEN | FAMILY) or listed_kind(username) is not None)
            owner = sole_owner(owners)
            if (is_common or is_name) and not _has_evidence(text, start, end, label):
                if is_common:
                    continue
                owner = None  # "thomas" may be any Thomas
            if owner and not (directory.is_current(owner, Category.USER, username) and _stands_alone(text, start, end)):
                owner = None
            return Finding(start, end, Category.USER, owner)
    return None


def _has_evidence(text: str, start: int, end: int, label: str) -> bool:
    """Whether the text marks this word as a username: `user: mark`, `@mark`, `/home/mark`, `mark@host`."""
    if _HOST_AFTER.match(text, end):
        return True
    if start > 1 and _IN_PROSE.match(text, start):
        return False
    reach = max(0, start - _REACH)
    if _MARK_BEFORE.search(text, reach, start):
        return True
    if _LABEL_BEFORE.search(text, reach, start):
        # In a transcript, "User: it broke" names nobody.
        is_function_word = listed_kind(text[start:end]) is Kind.FUNCTION and len(text[start:end]) < 5
        return not ((is_function_word or text[start:end].istitle()) and _PROSE_AFTER.match(text, end))
    return start < _REACH and text[start:end] == text.strip() and bool(_FIELD_LABEL.search(label))


def _stands_alone(text: str, start: int, end: int) -> bool:
    """False for "aberg" in "aberg.2", which may be another person's username. True in "aberg-laptop"."""
    before = _JOINED_BEFORE.search(text, max(0, start - _REACH), start) if text[start - 1 : start] in "._-" else None
    joined = (before, _JOINED_AFTER.match(text, end))
    return all(is_ordinary(word[1]) and len(word[1]) > 1 for word in joined if word)
