"""Making sure that a worker's master keys fit the stored data and the other workers, before it takes any work."""

import secrets

from redis.asyncio import Redis

from coatcheck.errors import CoatcheckError
from coatcheck.shield.keys import MasterKeys
from coatcheck.store.redis.client import sorted_members
from coatcheck.store.redis.names import ALL_TENANTS, key
from coatcheck.store.redis.scripts import Script

# The running workers, sorted by expiry. Each is a random token and its keys' ids, first the one that it seals with.
_WORKERS = "coatcheck:worker-keys"
_ANNOUNCE = Script(__file__, "announce_keys", WORKERS=_WORKERS, EXPIRY_SECONDS=8)


class KeyCheck:
    def __init__(self, redis: Redis, keys: MasterKeys) -> None:
        self._redis = redis
        self._keys = keys
        self._member = " ".join([secrets.token_hex(6), *keys.ids])

    async def check(self) -> None:
        if fault := await self.fault_with_tenants():
            raise CoatcheckError(fault)
        ours = self._keys.ids
        for theirs in await self.announce():
            if theirs[0] not in ours or ours[0] not in theirs:
                await self.withdraw()
                raise CoatcheckError(
                    "master_key: a running worker has other keys, so one of us could not open the other's messages; "
                    "to change the key, first give every worker OLD,NEW"
                )

    async def check_once(self) -> None:
        """For a command that is about to seal a new tenant's key."""
        await self.check()
        await self.withdraw()

    async def fault_with_tenants(self) -> str | None:
        """One tenant that cannot be opened is that tenant's problem. If none can, the key is wrong."""
        pipeline = self._redis.pipeline(transaction=False)
        for name in await sorted_members(self._redis, ALL_TENANTS):
            pipeline.hget(key(name, "tenant"), "key")
        wrapped = [each for each in await pipeline.execute(raise_on_error=False) if isinstance(each, bytes)]
        if wrapped and not any(map(self._keys.has_key_of, wrapped)):
            return "master_key: it opens none of the tenants in Redis; use the key that the other workers have"
        return None

    async def announce(self) -> list[list[str]]:
        """Shows our keys' ids to workers that start in the next few seconds. Returns those of every worker."""
        return [member.decode().split()[1:] for member in await _ANNOUNCE.run(self._redis, self._member)]

    async def withdraw(self) -> None:
        await self._redis.zrem(_WORKERS, self._member)
