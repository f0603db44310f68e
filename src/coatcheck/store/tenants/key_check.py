"""Making sure that a worker's master keys fit the stored data and the other workers, before it takes any work."""

import secrets

from redis.asyncio import Redis

from coatcheck.errors import CoatcheckError
from coatcheck.shield.keys import MasterKeys
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run
from coatcheck.store.tenants.records import tenant_names

# A member for each running worker: a token, and the ids of its keys, the one that seals first. The score is its expiry.
_WORKERS = "coatcheck:worker-keys"
_EXPIRY_SECONDS = 8

_ANNOUNCE = f"""{EVEN_WHEN_FULL}
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', '{_WORKERS}', '-inf', now)
redis.call('ZADD', '{_WORKERS}', now + {_EXPIRY_SECONDS}, ARGV[1])
return redis.call('ZRANGE', '{_WORKERS}', 0, -1)
"""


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

    async def fault_with_tenants(self) -> str | None:
        """One tenant that cannot be opened is that tenant's problem. If none can, the key is wrong."""
        pipeline = self._redis.pipeline(transaction=False)
        for name in await tenant_names(self._redis):
            pipeline.hget(key(name, "tenant"), "key")
        with reaching_redis():
            wrapped = [each for each in await pipeline.execute(raise_on_error=False) if isinstance(each, bytes)]
        if wrapped and not any(map(self._keys.has_key_of, wrapped)):
            return "master_key: it opens none of the tenants in Redis; use the key that the other workers have"
        return None

    async def announce(self) -> list[list[str]]:
        """Tells starting workers our keys, for the next few seconds. Returns every worker's."""
        return [member.decode().split()[1:] for member in await run(self._redis, _ANNOUNCE, self._member)]

    async def withdraw(self) -> None:
        with reaching_redis():
            await self._redis.zrem(_WORKERS, self._member)
