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
from coatcheck.store.redis.names import prefix
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.records import Tenant

_CLAIM = Script(__file__, "claim_handles", OWNER_BYTES=OWNER_BYTES)
_LOOK_UP = Script(__file__, "look_up_handles")


class Outcome(NamedTuple):
    taken: set[Handle]
    """Handles that belong to another value, or were erased. Nothing was overwritten."""
    respelt: set[bytes]
    """Entries whose handle the table already had, in another spelling."""


class HandleTable:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def claim(self, claims: Mapping[Tenant, list[Claim]], *, fresh: bool) -> dict[Tenant, Outcome]:
        """Stores the handles that are new. Leaves out, and stores nothing for, tenants that are out of date."""
        packed = {tenant: b"".join(map(_pack, wanted)) for tenant, wanted in claims.items()}
        outcomes = {}
        for tenant, conflicts in (await self._run(_CLAIM, packed, fresh)).items():
            outcome = outcomes[tenant] = Outcome(set(), set())
            for index, owner in zip(conflicts[::2], conflicts[1::2], strict=True):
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
        found = await self._run(_LOOK_UP, packed, fresh)
        return {tenant: _open(tenant, zip(ids[tenant], entries, strict=True)) for tenant, entries in found.items()}

    async def _run(self, script: Script, items: dict[Tenant, bytes], fresh: bool) -> dict[Tenant, list[Any]]:
        """A `fresh` tenant was read after the requests came in. It may have changed since, but not been replaced."""
        if not items:
            return {}
        arguments: list[str | bytes] = []
        for tenant, packed in items.items():
            field, expected = (b"birth", tenant.incarnation) if fresh else (b"version", tenant.version)
            arguments += (prefix(tenant.name), field, expected, packed)
        with metrics.REDIS_SECONDS.time():
            results = await script.run(self._redis, *arguments)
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
