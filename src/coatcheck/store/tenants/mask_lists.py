"""A tenant's mask list: its people, and the identifiers learned from its classified fields.

Each is encrypted in one slot (field) of a hash. They are too many to read again at each change, so a log names the
slots that a change wrote, and a worker reads only those.
"""

import asyncio
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.detect.findings import Category
from coatcheck.detect.tenant.directory import Directory, Person
from coatcheck.detect.tenant.terms import Terms
from coatcheck.errors import Refusal
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.names import key, prefix
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.records import Tenant

PEOPLE = "people"
IDENTIFIERS = "identifiers"
MAX_IDENTIFIERS = 1_000_000
_LOG_LENGTH = 2000
_SLOT_BYTES = 16
_MOST_SLOTS_LOGGED = 2000
_BATCH = 5000
_FINGERPRINTS_PER_ENTRY = 10

_LEARN = Script(__file__, "learn_identifiers", MAX_IDENTIFIERS=MAX_IDENTIFIERS, LOG_LENGTH=_LOG_LENGTH)


@dataclass(eq=False, repr=False)
class MaskList:
    """A worker's copy of one tenant's list."""

    incarnation: bytes
    directory: Directory = field(default_factory=Directory)
    identifiers: Terms = field(default_factory=lambda: Terms(Category.FIELD))
    erased: frozenset[bytes] = frozenset()
    """Fingerprints of erased people and identifiers. An erasure has every worker make a new copy."""
    position: bytes | None = None
    """The last entry of the log that this copy reflects."""

    def __len__(self) -> int:
        return len(self.directory) + len(self.identifiers) + len(self.erased) // _FINGERPRINTS_PER_ENTRY


class MaskLists:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def catch_up(self, tenant: Tenant, copy: MaskList | None) -> MaskList:
        """`copy` brought up to date in place or, when that cannot be done, a new copy."""
        try:
            if copy is not None and copy.incarnation == tenant.incarnation and await self._follow_log(tenant, copy):
                return copy
            return await self._read_all(tenant)
        except (CannotOpen, ValueError):
            message = "the tenant's directory cannot be read: an entry is damaged; load the directory again"
            raise Refusal("directory_unreadable", message, status=500) from None

    async def learn(self, tenant: Tenant, identifiers: Collection[str]) -> bool:
        """From now on, every worker masks these. False if the tenant has no room for them."""
        arguments: list[Any] = [prefix(tenant.name), tenant.incarnation, secrets.token_hex(8)]
        for identifier in identifiers:
            arguments += (slot_of(tenant, identifier), tenant.seal.seal(identifier.encode(), IDENTIFIERS))
        return bool(await _LEARN.run(self._redis, *arguments))

    async def sizes(self, name: str) -> dict[str, int]:
        return {part: await self._redis.hlen(key(name, part)) for part in (PEOPLE, IDENTIFIERS, "handles")}

    async def _follow_log(self, tenant: Tenant, copy: MaskList) -> bool:
        """Adds what the log names to `copy`. False if the log is not enough, and everything must be read."""
        entries: Any = await self._redis.xrange(key(tenant.name, "log"), min=copy.position or "-")
        if copy.position is None:
            return not entries  # an empty copy costs nothing to replace
        # Our last entry is gone if the log was trimmed past it, or Redis went back to an older copy.
        if not entries or entries[0][0] != copy.position:
            return False
        for part in (PEOPLE, IDENTIFIERS):
            logged = [fields[part.encode()] for _, fields in entries[1:] if part.encode() in fields]
            if not all(logged):
                return False
            slots = [*{each[at : at + _SLOT_BYTES] for each in logged for at in range(0, len(each), _SLOT_BYTES)}]
            sealed: Any = await self._redis.hmget(key(tenant.name, part), slots) if slots else []
            if None in sealed:
                return False
            if sealed:
                await asyncio.to_thread(_add, tenant, copy, part, sealed)
        copy.position = entries[-1][0]
        return True

    async def _read_all(self, tenant: Tenant) -> MaskList:
        # The position comes first: a change made while we read is then read twice, and never missed.
        last: Any = await self._redis.xrevrange(key(tenant.name, "log"), count=1)
        erased = [each async for each in self._redis.sscan_iter(key(tenant.name, "erased"), count=_BATCH)]
        copy = MaskList(tenant.incarnation, erased=frozenset(erased), position=last[0][0] if last else None)
        for part in (PEOPLE, IDENTIFIERS):
            sealed: list[bytes] = []
            cursor = None
            while cursor != 0:
                page: Any = await self._redis.hscan(key(tenant.name, part), cursor or 0, count=_BATCH)
                cursor = page[0]
                sealed += page[1].values()
            if sealed:
                await asyncio.to_thread(_add, tenant, copy, part, sealed)
        return copy


def too_many_identifiers() -> Refusal:
    message = f"the tenant's classified fields have given more than {MAX_IDENTIFIERS:,} identifiers"
    return Refusal("too_many_identifiers", message, status=507)


def slot_of(tenant: Tenant, name: str) -> bytes:
    """A keyed hash, so that the name of a field in Redis gives nothing away."""
    return tenant.mint.digest(f"slot\0{name}")[:_SLOT_BYTES]


def log_change(transaction: Pipeline, tenant: str, part: str, slots: Collection[bytes]) -> None:
    """An entry without slots tells workers to read everything again."""
    logged = b"".join(slots) if len(slots) <= _MOST_SLOTS_LOGGED else b""
    transaction.xadd(key(tenant, "log"), {part: logged}, maxlen=_LOG_LENGTH)


def open_person(tenant: Tenant, sealed: bytes) -> Person:
    id, names, usernames, emails = orjson.loads(tenant.seal.open(sealed, PEOPLE))
    return Person(id, tuple(names), tuple(usernames), tuple(emails))


def _add(tenant: Tenant, copy: MaskList, part: str, sealed: list[bytes]) -> None:
    if part == PEOPLE:
        copy.directory.add(open_person(tenant, entry) for entry in sealed)
    else:
        copy.identifiers.add(tenant.seal.open(entry, IDENTIFIERS).decode() for entry in sealed)
