"""The handle table: one Redis hash for each tenant, from a handle's id to its encrypted value.

Each call is one round trip for any number of tenants, and also checks that the caller's copy of each is current.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from redis.asyncio import Redis

from coatcheck import metrics
from coatcheck.shield.handles import ERASED, OWNER_BYTES, Claim, Handle
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.tenants.records import Tenant

# For each tenant, KEYS has its record and its table, and ARGV a field to check, the value expected there, and
# its items in one string: redis-py spends more on an argument than Redis does on a handle.
_FOR_EACH_TENANT = """
local results = {}
for t = 1, #KEYS / 2 do
  if redis.call('HGET', KEYS[2 * t - 1], ARGV[3 * t - 2]) == ARGV[3 * t - 1] then
    local handles, items, result = KEYS[2 * t], ARGV[3 * t], {}
    %s
    results[t] = result
  else
    results[t] = false
  end
end
return results
"""
_CLAIM = """
local at, index = 1, 0
while at <= #items do
  local id, entry
  id, entry, at = struct.unpack('>sI4c0', items, at)
  if redis.call('HSETNX', handles, id, entry) == 0 then
    local stored = redis.call('HGET', handles, id)
    if stored ~= entry then
      result[#result + 1] = index
      result[#result + 1] = string.sub(stored, 1, OWNER_BYTES)
    end
  end
  index = index + 1
end
""".replace("OWNER_BYTES", str(OWNER_BYTES))
_LOOK_UP = """
for id in string.gmatch(items, '%S+') do result[#result + 1] = redis.call('HGET', handles, id) end
"""


class Outcome(NamedTuple):
    taken: set[Handle]
    """Handles that belong to another value, or were erased. Nothing was overwritten."""
    respelt: set[bytes]
    """Entries whose handle the table already had, in another spelling."""


class HandleTable:
    def __init__(self, redis: Redis) -> None:
        self._claim = redis.register_script(_FOR_EACH_TENANT % _CLAIM)
        self._look_up = redis.register_script(_FOR_EACH_TENANT % _LOOK_UP)

    async def claim(self, claims: Mapping[Tenant, list[Claim]], *, fresh: bool) -> dict[Tenant, Outcome]:
        """Stores the handles that are new. Leaves out, and stores nothing for, tenants that are out of date."""
        packed = {tenant: b"".join(map(_pack, wanted)) for tenant, wanted in claims.items()}
        outcomes = {}
        for tenant, differences in (await self._run(self._claim, packed, fresh)).items():
            outcome = outcomes[tenant] = Outcome(set(), set())
            for index, owner in zip(differences[::2], differences[1::2], strict=True):
                claim = claims[tenant][index]
                if owner == claim.handle.owner:
                    outcome.respelt.add(claim.entry)
                else:
                    outcome.taken.add(claim.handle)
        return outcomes

    async def look_up(
        self, ids: Mapping[Tenant, Collection[str]], *, fresh: bool
    ) -> dict[Tenant, dict[str, str | None]]:
        """The value of each known handle, None if it was erased. Leaves out tenants that are out of date."""
        packed = {tenant: " ".join(wanted).encode() for tenant, wanted in ids.items()}
        found = await self._run(self._look_up, packed, fresh)
        return {tenant: _open(tenant, zip(ids[tenant], entries, strict=True)) for tenant, entries in found.items()}

    async def _run(self, script: Any, items: dict[Tenant, bytes], fresh: bool) -> dict[Tenant, list[Any]]:
        """A `fresh` tenant was read after the work came in. That is recent enough, so only its key must still hold."""
        if not items:
            return {}
        keys = [key(tenant.name, part) for tenant in items for part in ("tenant", "handles")]
        arguments: list[bytes] = []
        for tenant, packed in items.items():
            arguments += (b"birth", tenant.incarnation, packed) if fresh else (b"version", tenant.version, packed)
        with reaching_redis(), metrics.REDIS_SECONDS.time():
            results = await script(keys, arguments)
        return {tenant: result for tenant, result in zip(items, results, strict=True) if result is not None}


def _pack(claim: Claim) -> bytes:
    return b"%s\0%s%s" % (claim.handle.id.encode(), len(claim.entry).to_bytes(4), claim.entry)


def _open(tenant: Tenant, entries: Any) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for id, entry in entries:
        if entry:
            with suppress(CannotOpen):  # a damaged entry counts as unknown
                values[id] = None if entry == ERASED else tenant.mint.value(id, entry)
    return values
