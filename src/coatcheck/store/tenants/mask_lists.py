"""A tenant's people and learned identifiers: too many to read again at each change.

Each is one encrypted field of a hash. A log names the fields that each change wrote, so that a worker reads only those.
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
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.tenants.records import Tenant

PEOPLE = "people"
IDENTIFIERS = "identifiers"
ERASED = "erased"
MAX_IDENTIFIERS = 1_000_000
LOG = "log"
_LOG_LENGTH = 2000
_SLOT_BYTES = 16
_MOST_SLOTS_LOGGED = 2000
_BATCH = 5000
_FINGERPRINTS_PER_ENTRY = 10

_LEARN = f"""
if redis.call('HGET', KEYS[1], 'birth') ~= ARGV[1] then return 1 end
if redis.call('HLEN', KEYS[2]) >= {MAX_IDENTIFIERS} then return 0 end
local slots = {{}}
for i = 3, #ARGV, 2 do
  if redis.call('HSETNX', KEYS[2], ARGV[i], ARGV[i + 1]) == 1 then slots[#slots + 1] = ARGV[i] end
end
if #slots > 0 then
  redis.call('XADD', KEYS[3], 'MAXLEN', '~', {_LOG_LENGTH}, '*', '{IDENTIFIERS}', table.concat(slots))
  redis.call('HSET', KEYS[1], 'version', ARGV[2])
end
return 1
"""


@dataclass(eq=False, repr=False)
class MaskList:
    """A worker's copy."""

    incarnation: bytes
    directory: Directory = field(default_factory=Directory)
    identifiers: Terms = field(default_factory=lambda: Terms(Category.FIELD))
    erased: frozenset[bytes] = frozenset()
    """Fingerprints of erased people and identifiers. An erasure has every worker make a new copy."""
    position: bytes | None = None
    """The last entry of the log that this copy has taken in."""

    def __len__(self) -> int:
        return len(self.directory) + len(self.identifiers) + len(self.erased) // _FINGERPRINTS_PER_ENTRY


class MaskLists:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._learn = redis.register_script(_LEARN)

    async def catch_up(self, tenant: Tenant, known: MaskList | None) -> MaskList:
        """`known` brought up to date in place or, when that cannot be done, a new copy."""
        try:
            with reaching_redis():
                if (
                    known is not None
                    and known.incarnation == tenant.incarnation
                    and await self._follow_log(tenant, known)
                ):
                    return known
                return await self._read_all(tenant)
        except (CannotOpen, ValueError):
            message = "the tenant's directory cannot be read: an entry is damaged; load the directory again"
            raise Refusal("directory_unreadable", message, status=500) from None

    async def learn(self, tenant: Tenant, identifiers: Collection[str]) -> bool:
        """From now on, every worker masks these. False if the tenant has no room for them."""
        keys = [key(tenant.name, part) for part in ("tenant", IDENTIFIERS, LOG)]
        arguments: list[Any] = [tenant.incarnation, secrets.token_hex(8)]
        for identifier in identifiers:
            arguments += (slot_of(tenant, identifier), tenant.seal.seal(identifier.encode(), IDENTIFIERS))
        with reaching_redis():
            return bool(await self._learn(keys, arguments))

    async def sizes(self, name: str) -> dict[str, int]:
        with reaching_redis():
            return {part: await self._redis.hlen(key(name, part)) for part in (PEOPLE, IDENTIFIERS, "handles")}

    async def _follow_log(self, tenant: Tenant, known: MaskList) -> bool:
        entries: Any = await self._redis.xrange(key(tenant.name, LOG), min=known.position or "-")
        if known.position is None:
            return not entries  # an empty copy costs nothing to replace
        # Our last entry is gone if the log was trimmed past it, or Redis went back to an older copy.
        if not entries or entries[0][0] != known.position:
            return False
        for part in (PEOPLE, IDENTIFIERS):
            logged = [fields[part.encode()] for _, fields in entries[1:] if part.encode() in fields]
            if not all(logged):
                return False
            slots = [*{run[at : at + _SLOT_BYTES] for run in logged for at in range(0, len(run), _SLOT_BYTES)}]
            sealed: Any = await self._redis.hmget(key(tenant.name, part), slots) if slots else []
            if None in sealed:
                return False
            if sealed:
                await asyncio.to_thread(_take_in, tenant, known, part, sealed)
        known.position = entries[-1][0]
        return True

    async def _read_all(self, tenant: Tenant) -> MaskList:
        # The position comes first: a change made while we read is then taken in again, and not missed.
        last: Any = await self._redis.xrevrange(key(tenant.name, LOG), count=1)
        known = MaskList(tenant.incarnation, position=last[0][0] if last else None)
        known.erased = frozenset(
            [each async for each in self._redis.sscan_iter(key(tenant.name, ERASED), count=_BATCH)]
        )
        for part in (PEOPLE, IDENTIFIERS):
            sealed: list[bytes] = []
            cursor = None
            while cursor != 0:
                page: Any = await self._redis.hscan(key(tenant.name, part), cursor or 0, count=_BATCH)
                cursor = page[0]
                sealed += page[1].values()
            if sealed:
                await asyncio.to_thread(_take_in, tenant, known, part, sealed)
        return known


def too_many_identifiers() -> Refusal:
    message = f"the tenant's classified fields have given more than {MAX_IDENTIFIERS:,} identifiers"
    return Refusal("too_many_identifiers", message, status=507)


def slot_of(tenant: Tenant, name: str) -> bytes:
    return tenant.mint.digest(f"slot\0{name}")[:_SLOT_BYTES]


def log_change(transaction: Pipeline, tenant: str, part: str, slots: Collection[bytes]) -> None:
    """An entry without slots tells workers to read everything again."""
    logged = b"".join(slots) if len(slots) <= _MOST_SLOTS_LOGGED else b""
    transaction.xadd(key(tenant, LOG), {part: logged}, maxlen=_LOG_LENGTH)


def open_person(tenant: Tenant, sealed: bytes) -> Person:
    id, names, usernames, emails = orjson.loads(tenant.seal.open(sealed, PEOPLE))
    return Person(id, tuple(names), tuple(usernames), tuple(emails))


def _take_in(tenant: Tenant, known: MaskList, part: str, sealed: list[bytes]) -> None:
    if part == PEOPLE:
        known.directory.add(open_person(tenant, entry) for entry in sealed)
    else:
        known.identifiers.add(tenant.seal.open(entry, IDENTIFIERS).decode() for entry in sealed)
