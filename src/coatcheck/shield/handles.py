"""Makes handles, and the encrypted entries that the handle table keeps for them.

In the code a handle is known by its id, `Person#a91f3c07be42`, whatever label the tenant's locale gives it.
"""

import hashlib
import re
from collections.abc import Callable, Container
from itertools import count
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from coatcheck.detect.findings import Category
from coatcheck.detect.text.canonical import canonical
from coatcheck.detect.text.handle_form import (
    ASCII_HANDLE,
    CATEGORY_OF_LABEL,
    HANDLE,
    HASH_DIGITS,
    LABELS,
    to_be_read,
    to_be_skipped,
)
from coatcheck.detect.text.windowed_search import matches
from coatcheck.shield.keys import FORMAT, NONCE_BYTES, CannotOpen, derive

_HASH_BYTES = HASH_DIGITS // 2
OWNER_BYTES = len(FORMAT) + NONCE_BYTES
_ASCII_HASH = re.compile(f"_[0-9a-f]{{{HASH_DIGITS}}}")

NARROW_WITHHELD = "withheld"
ERASED = FORMAT
"""The entry of an erased handle. It has no owner, so the handle is never given out again."""


class Handle(NamedTuple):
    id: str
    owner: bytes
    """More of the same keyed hash. Two values that share an id differ here, which is how a collision shows."""


class Claim(NamedTuple):
    """A handle that a request needs in the table."""

    handle: Handle
    spelling: str
    entry: bytes
    unusual: bool = False
    """`spelling` is not what the entry holds, which is a person's current name, or the value without escapes."""


class Mint:
    """Makes one tenant's handles."""

    def __init__(self, secret: bytes) -> None:
        self._hash = hashlib.blake2b(key=derive(secret, b"handles"), digest_size=_HASH_BYTES + NONCE_BYTES)
        self._cipher = AESGCMSIV(derive(secret, b"entries"))

    def handle(self, category: Category, identity: str, taken: Container[Handle] = ()) -> Handle:
        """Each identity has a sequence of possible handles, and gets the first that no other value has `taken`."""
        for probe in count():
            digest = self.digest(f"{probe}\0{identity}")
            handle = Handle(f"{category}#{digest[:_HASH_BYTES].hex()}", FORMAT + digest[_HASH_BYTES:])
            if handle not in taken:
                break
        return handle

    def digest(self, text: str) -> bytes:
        keyed = self._hash.copy()
        keyed.update(text.encode())
        return keyed.digest()

    def entry(self, handle: Handle, value: str) -> bytes:
        """Deterministic, so that Redis can tell an equal entry from another without a key."""
        return handle.owner + self._cipher.encrypt(handle.owner[len(FORMAT) :], value.encode(), handle.id.encode())

    def value(self, handle_id: str, entry: bytes) -> str:
        try:
            nonce, ciphertext = entry[len(FORMAT) : OWNER_BYTES], entry[OWNER_BYTES:]
            return self._cipher.decrypt(nonce, ciphertext, handle_id.encode()).decode()
        except (InvalidTag, ValueError):
            raise CannotOpen from None


def value_identity(category: Category, spelling: str) -> str:
    """What a value's hash is made from. All spellings of the value have the same."""
    return f"{category}\0{canonical(category, spelling)}"


def person_identity(person_id: str) -> str:
    """The handles of a person in the directory are made from their id, so they survive a change of name."""
    return f"directory\0{person_id}"


def spell(handle_id: str, locale: str, *, narrow: bool = False) -> str:
    category, _, digits = handle_id.partition("#")
    label = LABELS[locale][category]  # type: ignore[index]  # a Category is equal to its name
    return f"{label}_{digits}" if narrow else f"⟦{label}#{digits}⟧"


def category_of(handle_id: str) -> str:
    return handle_id[: -HASH_DIGITS - 1]


def handles_in(text: str, *, narrow: bool = False) -> list[str]:
    if "\\u27" in text:  # an internal tool's JSON, quoted in other text
        text = text.replace("\\u27e6", "⟦").replace("\\u27e7", "⟧")
    found = [_id(handle) for handle in matches(HANDLE, text)] if "⟦" in text else []
    return found + ascii_handles_in(text) if narrow else found


def ascii_handles_in(text: str) -> list[str]:
    if "_" not in text or not any(matches(_ASCII_HASH, text)):
        return []
    return [_id(handle) for handle in matches(ASCII_HANDLE, text)]


def with_only_real_handles(text: str, real: Container[str]) -> str:
    """The text, at the same offsets, marked so that detection skips the `real` handles and reads all look-alikes."""
    text = _replaced(HANDLE, lambda seen: seen[0] if _id(seen) in real else to_be_read(seen[0]), text)
    return _replaced(ASCII_HANDLE, lambda seen: to_be_skipped(seen[0]) if _id(seen) in real else seen[0], text)


def _replaced(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
    """Like `pattern.sub`, which would hold the GIL for as long as it finds nothing."""
    pieces, done = [], 0
    for match in matches(pattern, text):
        pieces.append(text[done : match.start()] + replace(match))
        done = match.end()
    return "".join(pieces) + text[done:]


def _id(handle: re.Match[str]) -> str:
    return f"{CATEGORY_OF_LABEL[handle[1]]}#{handle[2]}"
