"""What a provider has issued, and later requests refer to: responses that it keeps, and signed thinking."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import orjson
from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run_each
from coatcheck.store.tenants.records import Tenant

Handles = dict[str, str | None]
Memo = tuple[Tenant, str]

MEMO_BYTES = "memo-bytes"
"""A tenant's hash from a day to the bytes of its memos that expire on that day, for its quota."""

# The reply is paid for, and the mask stage has already checked that the tenant has room.
_WRITE = f"""{EVEN_WHEN_FULL}
local memo, sealed, seconds, tally = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local replaced = redis.call('SET', memo, sealed, 'EX', seconds, 'GET')
local day = math.floor((redis.call('TIME')[1] + seconds) / 86400)
redis.call('HINCRBY', tally, day, #sealed - (replaced and #replaced or -100))
redis.call('EXPIRE', tally, seconds)
"""


def unknown_conversation() -> Refusal:
    message = "the conversation that the request continues is not one of this tenant's, or is too old"
    return Refusal("unknown_conversation", message, status=404)


class Memos:
    def __init__(self, redis: Redis, days: float) -> None:
        self._redis = redis
        self._seconds = int(days * 86_400)

    async def read(self, memos: Sequence[Memo]) -> dict[Memo, Handles | None]:
        """The handles that each known memo's conversation held; None if the memo is another tenant's."""
        if not memos:
            return {}
        with reaching_redis():
            stored: Any = await self._redis.mget([_key(*memo) for memo in memos])
        found: dict[Memo, Handles | None] = {}
        for (tenant, name), sealed in zip(memos, stored, strict=True):
            if sealed:
                found[tenant, name] = None
                with suppress(CannotOpen):
                    found[tenant, name] = orjson.loads(tenant.seal.open(sealed, name))
        return found

    async def write(self, memos: Iterable[tuple[Memo, Handles]]) -> None:
        calls = []
        for (tenant, name), handles in memos:
            sealed = tenant.seal.seal(orjson.dumps({} if name.startswith("signed ") else handles), name)
            calls.append((_key(tenant, name), sealed, self._seconds, key(tenant.name, MEMO_BYTES)))
        await run_each(self._redis, _WRITE, calls)


def _key(tenant: Tenant, name: str) -> str:
    # Tenants may share a provider's account, and a conversation's id is the caller's choice: its first user owns it.
    digest = hashlib.sha256(name.encode()).digest() if name.startswith("conversation ") else tenant.mint.digest(name)
    return f"coatcheck-memo:{digest[:16].hex()}"
