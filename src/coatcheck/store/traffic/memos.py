"""Memos: notes of what a provider issued and a later request may refer to, such as a response or signed thinking."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import orjson
from redis.asyncio import Redis

from coatcheck.errors import Refusal
from coatcheck.shield.keys import CannotOpen
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.records import Tenant

Handles = dict[str, str | None]
Memo = tuple[Tenant, str]

_WRITE = Script(__file__, "write_memo", KEY_BYTES=100)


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
            calls.append((_key(tenant, name), sealed, self._seconds, key(tenant.name, "memo-bytes")))
        await _WRITE.run_each(self._redis, calls)


def _key(tenant: Tenant, name: str) -> str:
    # Tenants may share a provider's account, and a conversation's id is the caller's choice: its first user owns it.
    digest = hashlib.sha256(name.encode()).digest() if name.startswith("conversation ") else tenant.mint.digest(name)
    return f"coatcheck-memo:{digest[:16].hex()}"
