"""The master key, and the key of each tenant that it wraps.

Everything is encrypted with AES-GCM-SIV, which stays safe when a nonce repeats: one master key seals billions of
tickets, and a handle's entry is deterministic on purpose.
"""

import base64
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from coatcheck.errors import CoatcheckError

KEY_BYTES = 32
NONCE_BYTES = 12
FORMAT = b"\x01"
_KEY_ID_BYTES = 4


class CannotOpen(CoatcheckError):
    def __init__(self) -> None:
        super().__init__("master_key: the data was sealed under another key, or is damaged")


def generate_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(KEY_BYTES)).decode()


def derive(secret: bytes, purpose: bytes) -> bytes:
    return hashlib.blake2b(purpose, key=secret, digest_size=KEY_BYTES).digest()


class Seal:
    """Encrypts under one key. Sealed bytes are: format, key id, nonce, ciphertext.

    `context` says what the bytes are, so that they cannot be moved to another place or tenant.
    """

    def __init__(self, secret: bytes) -> None:
        self.header = FORMAT + derive(secret, b"id")[:_KEY_ID_BYTES]
        self._cipher = AESGCMSIV(derive(secret, b"seal"))

    def seal(self, clear: bytes, context: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return self.header + nonce + self._cipher.encrypt(nonce, clear, context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        start = len(self.header)
        end = start + NONCE_BYTES
        try:
            return self._cipher.decrypt(sealed[start:end], sealed[end:], context.encode())
        except (InvalidTag, ValueError):
            raise CannotOpen from None


class MasterKeys:
    """One or more keys, with commas or white space between them. The first seals, and any of them opens."""

    def __init__(self, keys: str) -> None:
        try:
            secrets = [base64.urlsafe_b64decode(key) for key in keys.replace(",", " ").split()]
        except ValueError:
            secrets = []
        if not secrets or any(len(secret) != KEY_BYTES for secret in secrets):
            raise CoatcheckError("master_key: should be 32 bytes in base64, as `coatcheck keygen` prints it")
        self._seals = [Seal(secret) for secret in secrets]
        self.seal = self._seals[0].seal
        self.ids = [seal.header.hex() for seal in self._seals]
        """They tell the keys apart, and nothing about them."""

    def has_key_of(self, sealed: bytes) -> bool:
        return any(sealed.startswith(seal.header) for seal in self._seals)

    def is_current(self, sealed: bytes) -> bool:
        return sealed.startswith(self._seals[0].header)

    def open(self, sealed: bytes, context: str) -> bytes:
        for seal in self._seals:
            if sealed.startswith(seal.header):
                return seal.open(sealed, context)
        raise CannotOpen
