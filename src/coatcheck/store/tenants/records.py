"""Tenants: each one's key and policy, both encrypted."""

import os
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.messages.audit import audit_event
from coatcheck.shield.handles import Mint
from coatcheck.shield.keys import KEY_BYTES, CannotOpen, MasterKeys, Seal
from coatcheck.shield.policy.changes import differences
from coatcheck.shield.policy.policy import Policy, check_tenant_name
from coatcheck.store.pending import audit
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key

if TYPE_CHECKING:
    from coatcheck.store.rollback.guard import RollbackGuard

ALL_TENANTS = "coatcheck:tenants"
_CACHED_TENANTS = 5000


class TenantExists(CoatcheckError):
    pass


class UnknownTenant(Refusal):
    def __init__(self) -> None:
        super().__init__("unknown_tenant", "there is no such tenant: `coatcheck tenant create` makes one", status=404)


def lost_tenant() -> Refusal:
    message = (
        "Redis has lost the tenant: restore a copy that has it. If there is none, `coatcheck tenant create` begins it "
        "anew, and `coatcheck erase --everything` gives it up"
    )
    return Refusal("policy_outdated", message, status=503)


@dataclass(frozen=True, eq=False, repr=False)
class Tenant:
    name: str
    incarnation: bytes
    """Tells this tenant from an earlier one of the same name, which had another key."""
    version: bytes
    """Random, and new with every change. A counter could repeat after Redis went back to an older copy."""
    policy: Policy
    mint: Mint
    seal: Seal
    vocabulary: tuple[str, ...] | None
    """None if it cannot be read. The shipped words then serve alone, so more is masked."""
    stored: dict[bytes, bytes]

    @property
    def changed(self) -> int:
        """The number of its last change. Numbers only grow, also from an erased tenant to the next of that name."""
        return int(self.stored[b"changed"])

    @property
    def hold(self) -> Refusal | None:
        """Why the tenant's requests are not served, though its policy can be read and changed."""
        if b"held" not in self.stored:
            return None
        message = "Redis has an older copy of the tenant: make the lost changes again, then `coatcheck tenant confirm`"
        return Refusal("policy_outdated", message, status=503)

    @property
    def generation(self) -> int:
        """Of the memory index. Vectors of an earlier one do not match this policy's queries."""
        return int(self.stored[b"generation"])

    @property
    def epoch(self) -> int:
        """Counts the changes after which a document may mask differently."""
        return int(self.stored[b"epoch"])


def stamp(transaction: Pipeline, name: str, last_number: int) -> None:
    """Marks a change for workers to see, and gives it the next number."""
    transaction.hset(key(name, "tenant"), mapping={"version": secrets.token_hex(8), "changed": last_number + 1})


async def tenant_names(redis: Redis) -> list[str]:
    with reaching_redis():
        names: Any = await redis.smembers(ALL_TENANTS)
    return sorted(name.decode() for name in names)


class Tenants:
    def __init__(self, redis: Redis, keys: MasterKeys, guard: "RollbackGuard") -> None:
        self._redis = redis
        self._keys = keys
        self._guard = guard
        self._cache: dict[str, Tenant] = {}

    async def create(self, name: str, policy: Policy | None = None, *, actor: str, reason: str | None = None) -> None:
        """A tenant that Redis has lost begins anew held back, as it lacks all that it had been told to mask."""
        check_tenant_name(name)
        policy = policy or Policy()
        event = audit_event(
            name, "tenant_created", actor, reason, tier=policy.tier, **differences(Policy(tier=policy.tier), policy)
        )
        secret = os.urandom(KEY_BYTES)
        fields: dict[Any, Any] = {
            "format": 1,
            "generation": 0,
            "epoch": 0,
            "birth": secrets.token_hex(8),
            "key": self._keys.seal(secret, f"key of {name}"),
            "policy": Seal(secret).seal(policy.model_dump_json().encode(), "policy"),
        }
        while True:
            with reaching_redis(), suppress(WatchError):
                async with self._redis.pipeline() as transaction:
                    await transaction.watch(key(name, "tenant"))
                    await self._guard.compare([name])
                    if await transaction.exists(key(name, "tenant")):
                        break
                    witnessed = self._guard.witnessed(name)
                    transaction.multi()  # type: ignore[no-untyped-call]
                    transaction.hset(key(name, "tenant"), mapping=fields | ({"held": 1} if witnessed.exists else {}))
                    transaction.sadd(ALL_TENANTS, name)
                    transaction.sadd(key(name, "edits"), fields["birth"])  # so that there is a key for edits to watch
                    stamp(transaction, name, witnessed.number)
                    audit(transaction, name, event)
                    await transaction.execute()
            # The next round finds the tenant, unless a fail-over has taken it away again.
            await self._guard.witness(name)
        with reaching_redis():
            if await self._redis.hget(key(name, "tenant"), "birth") != fields["birth"].encode():
                raise TenantExists(f"tenant {name} exists already")

    async def rewrap(self, name: str, *, actor: str) -> bool | None:
        """Seals a tenant's key under the first master key. False if it is already, None if no key opens it."""
        while True:
            with reaching_redis(), suppress(WatchError):
                async with self._redis.pipeline() as transaction:
                    await transaction.watch(key(name, "edits"))
                    wrapped: Any = await self._redis.hget(key(name, "tenant"), "key")
                    if wrapped is None or self._keys.is_current(wrapped):
                        return False
                    try:
                        secret = self._keys.open(wrapped, f"key of {name}")
                    except CannotOpen:
                        return None
                    transaction.multi()  # type: ignore[no-untyped-call]
                    transaction.hset(key(name, "tenant"), mapping={"key": self._keys.seal(secret, f"key of {name}")})
                    audit(transaction, name, audit_event(name, "key_rewrapped", actor))
                    await transaction.execute()
                    return True

    async def names(self) -> list[str]:
        return await tenant_names(self._redis)

    async def get(self, name: str) -> Tenant:
        """The tenant as it is now."""
        tenant = (await self.load([name], fresh=True))[name]
        if isinstance(tenant, Refusal):
            raise tenant
        return tenant

    async def load(self, names: Collection[str], *, fresh: bool = False) -> dict[str, Tenant | Refusal]:
        """Unless `fresh`, a tenant may be out of date: have the handle table check its version."""
        tenants: dict[str, Tenant | Refusal] = {}
        if not fresh:
            tenants |= {name: self._cache[name] for name in names if name in self._cache}
        if wanted := [name for name in names if name not in tenants]:
            tenants |= await self._read(wanted)
            if absent := [name for name in wanted if self._may_be_lost(name, tenants[name])]:
                tenants |= dict.fromkeys((await self._guard.compare(absent)).missing, lost_tenant())
        return tenants

    def _may_be_lost(self, name: str, tenant: Tenant | Refusal) -> bool:
        return isinstance(tenant, UnknownTenant) and self._guard.witnessed(name).exists

    async def _read(self, names: list[str]) -> dict[str, Tenant | Refusal]:
        pipeline = self._redis.pipeline(transaction=False)
        for name in names:
            pipeline.hgetall(key(name, "tenant"))
        with reaching_redis():
            stored = await pipeline.execute()
        return {name: self._open(name, fields) for name, fields in zip(names, stored, strict=True)}

    def _open(self, name: str, fields: dict[bytes, bytes]) -> Tenant | Refusal:
        tenant = self._cache.pop(name, None)
        if not fields:
            return UnknownTenant()
        try:
            if tenant is None or tenant.stored != fields:
                tenant = self._decrypt(name, fields, tenant)
        except (CannotOpen, KeyError, ValueError):
            message = (
                "the tenant's policy cannot be read: it is damaged, of a later release, or under another master_key"
            )
            return Refusal("policy_unreadable", message, status=500)
        if len(self._cache) >= _CACHED_TENANTS:
            del self._cache[next(iter(self._cache))]
        self._cache[name] = tenant
        return tenant

    def _decrypt(self, name: str, fields: dict[bytes, bytes], earlier: Tenant | None) -> Tenant:
        if earlier and earlier.stored | {b"version": fields[b"version"]} == fields:
            return replace(earlier, version=fields[b"version"], stored=fields)
        if fields[b"format"] != b"1":
            raise CannotOpen
        secret = self._keys.open(fields[b"key"], f"key of {name}")
        seal = Seal(secret)
        policy = Policy.model_validate_json(seal.open(fields[b"policy"], "policy"))
        try:
            vocabulary = tuple(
                orjson.loads(seal.open(fields[b"vocabulary"], "vocabulary")) if b"vocabulary" in fields else ()
            )
        except (CannotOpen, ValueError):
            vocabulary = None
        return Tenant(name, fields[b"birth"], fields[b"version"], policy, Mint(secret), seal, vocabulary, fields)
