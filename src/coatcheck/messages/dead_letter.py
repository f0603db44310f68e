"""Dead letters: a readable reason and origin around an encrypted record."""

import base64
import re
import zlib
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

import orjson
from pydantic import AwareDatetime, BaseModel

from coatcheck.errors import Refusal
from coatcheck.messages.envelope import Headers
from coatcheck.messages.erasures import Place
from coatcheck.shield.keys import MasterKeys

# In base64, this still fits the topic. Only a record that was sent compressed can be larger.
_MAX_KEPT_BYTES = 28 * 2**20
_MOST_HEADERS, _LONGEST_HEADER = 16, 3000

_FIRST_PLACE = "coatcheck-first-place"
"""On a replayed record: `partition:offset:timestamp:has_broker_time` of its first publication."""
_PLACE = re.compile(rb"(\d{1,9}):(\d{1,13}):(\d{1,13}):([01])")


class Contents(NamedTuple):
    message: str
    key: bytes | None
    value: bytes | None
    """None if the record was too large to keep. It is still at its origin, for that topic's retention."""
    headers: Headers
    """They always say where the record was first published."""


class DeadLetter(BaseModel):
    """A message on `ai.dead-letters`."""

    format: Literal[1] = 1
    time: AwareDatetime
    reason: str
    stage: str
    origin: str
    """`topic:partition:offset` of the refused record."""
    tenant: str | None
    id: str | None
    sealed: str

    @classmethod
    def write(
        cls,
        refusal: Refusal,
        key: bytes | None,
        value: bytes | None,
        headers: Headers,
        keys: MasterKeys,
        **readable: str | None,
    ) -> Self:
        # Level 0, which does not compress, unless it would not fit: compressing would hold up other tenants.
        packed = b"" if value is None else zlib.compress(value, level=int(len(value) > _MAX_KEPT_BYTES))
        kept = [(name, text.hex()) for name, text in headers if text and len(name) + len(text) <= _LONGEST_HEADER]
        head = orjson.dumps([refusal.message, None if key is None else key[:1024].hex(), *kept[-_MOST_HEADERS:]])
        sealed = keys.seal(head + b"\n" + (packed if len(packed) <= _MAX_KEPT_BYTES else b""), "dead letter")
        fields = {"time": datetime.now(UTC), "reason": refusal.code, "sealed": base64.b64encode(sealed)}
        return cls.model_validate(fields | readable)

    def open(self, keys: MasterKeys) -> Contents:
        head, _, packed = keys.open(base64.b64decode(self.sealed), "dead letter").partition(b"\n")
        message, key, *kept = orjson.loads(head)
        # An older letter does not say when its record was published. The time of the refusal is our best guess.
        _, partition, offset = self.origin.split(":")
        place = Place(int(partition), int(offset), int(self.time.timestamp() * 1000))
        headers = with_first_place([(name, bytes.fromhex(text)) for name, text in kept], place)
        value = zlib.decompress(packed) if packed else None
        return Contents(message, None if key is None else bytes.fromhex(key), value, headers)


def replayed_place(headers: Headers) -> Place | None:
    for name, text in headers:
        if name == _FIRST_PLACE and (found := _PLACE.fullmatch(text or b"")):
            return Place(int(found[1]), int(found[2]), int(found[3]), found[4] == b"1")
    return None


def with_first_place(headers: Headers, place: Place) -> Headers:
    """A record that is refused again after a replay keeps the place that it had at first."""
    written = b"%d:%d:%d:%d" % (replayed_place(headers) or place)
    return [*(header for header in headers if header[0] != _FIRST_PLACE), (_FIRST_PLACE, written)]
