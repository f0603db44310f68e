"""Creating and reading tenants. A tenant's record is one hash, with its secret key and its policy, both encrypted."""

import os
import secrets
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.messages.audit import audit_event
from coatcheck.shield.handles import Mint
from coatcheck.shield.keys import KEY_BYTES, CannotOpen, MasterKeys, Seal
from coatcheck.shield.policy.changes import differences
from coatcheck.shield.policy.policy import Policy, check_tenant_name
from coatcheck.store.pending import audit
from coatcheck.store.redis.client import sorted_members, transact
from coatcheck.store.redis.names import ALL_TENANTS, key

if TYPE_CHECKING:
    from coatcheck.store.rollback.guard import RollbackGuard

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
    """Tells this tenant from an earlier one of the same name, which had another key. Stored as `birth`."""
    version: bytes
    """Random, and new with every change. A counter could repeat after Redis went back to an older copy."""
    policy: Policy
    mint: Mint
    seal: Seal
    vocabulary: tuple[str, ...] | None
    """None if it cannot be read. Only the built-in word lists then apply, so more is masked."""
    stored: dict[bytes, bytes]

    @property
    def last_change(self) -> int:
        """The number of its last change. Numbers only grow, also from an erased tenant to the next of that name."""
        return int(self.stored[b"changed"])

    @property
    def begun_anew(self) -> float:
        """When it took the name of an erased tenant, in seconds since 1970. Otherwise 0."""
        return int(self.stored.get(b"begun_anew", 0)) / 1000

    @property
    def hold(self) -> Refusal | None:
        """Why the tenant's requests are not served, though its policy can be read and changed."""
        if b"held" not in self.stored:
            return None
        message = "Redis has an older copy of the tenant: make the lost changes again, then `coatcheck tenant confirm`"
        return Refusal("policy_outdated", message, status=503)

    @property
    def generation(self) -> int:
        """Counts the changes after which the vectors in the memory index no longer match a query."""
        return int(self.stored[b"generation"])

    @property
    def epoch(self) -> int:
        """Counts the changes after which a document may mask differently."""
        return int(self.stored[b"epoch"])


class Tenants:
    def __init__(self, redis: Redis, keys: MasterKeys, guard: "RollbackGuard") -> None:
        self._redis = redis
        self._keys = keys
        self._guard = guard
        self._cache: dict[str, Tenant] = {}

    async def create(self, name: str, policy: Policy | None = None, *, actor: str, reason: str | None = None) -> None:
        """If Redis has lost a tenant of this name, the new one is held back: it lacks what the old one masked."""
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
            "policy": Seal(secret).seal(policy.to_stored(), "policy"),
        }

        async def write_unless_it_exists(transaction: Pipeline) -> None:
            if await transaction.exists(key(name, "tenant")):
                return
            earlier, history = self._guard.witnessed(name), {}
            if earlier.number:
                history = (
                    {"held": min(earlier.number, 1000)} if earlier.exists else {"begun_anew": int(time.time() * 1000)}
                )
            transaction.multi()  # type: ignore[no-untyped-call]
            transaction.hset(key(name, "tenant"), mapping=fields | history)
            transaction.sadd(ALL_TENANTS, name)
            transaction.sadd(key(name, "edits"), fields["birth"])  # so that there is a key for edits to watch
            self.announce_change(transaction, name, event)

        await self.commit(name, "tenant", write_unless_it_exists, always_witness=False)
        if await self._redis.hget(key(name, "tenant"), "birth") != fields["birth"].encode():
            raise TenantExists(f"tenant {name} exists already")

    async def commit(
        self, name: str, watched: str, write: Callable[[Pipeline], Awaitable[None]], *, always_witness: bool
    ) -> None:
        """Runs `write` as a transaction, and has Kafka witness it. `write` must queue nothing if its change is there.

        A fail-over can take a change away before it is witnessed, so `write` is run until it finds the change there.
        """
        needs_witness = always_witness

        async def attempt(transaction: Pipeline) -> None:
            nonlocal needs_witness
            await self._guard.compare([name])
            await write(transaction)
            needs_witness |= len(transaction) > 0

        while True:
            await transact(self._redis, key(name, watched), attempt)
            if not needs_witness:
                return
            await self._guard.witness(name)
            needs_witness = False

    def announce_change(self, transaction: Pipeline, name: str, event: bytes, last_change: int = 0) -> None:
        """Gives the tenant a new version for workers to notice, and gives the change its number and audit event."""
        number = max(last_change, self._guard.witnessed(name).number) + 1
        transaction.hset(key(name, "tenant"), mapping={"version": secrets.token_hex(8), "changed": number})
        audit(transaction, name, event)

    async def rewrap(self, name: str, *, actor: str) -> bool | None:
        """Seals a tenant's key under the first master key. False if it is already, None if no key opens it."""

        async def write(transaction: Pipeline) -> bool:
            wrapped: Any = await self._redis.hget(key(name, "tenant"), "key")
            if wrapped is None or self._keys.is_current(wrapped):
                return False
            secret = self._keys.open(wrapped, f"key of {name}")
            transaction.multi()  # type: ignore[no-untyped-call]
            transaction.hset(key(name, "tenant"), mapping={"key": self._keys.seal(secret, f"key of {name}")})
            audit(transaction, name, audit_event(name, "key_rewrapped", actor))
            return True

        with suppress(CannotOpen):
            return await transact(self._redis, key(name, "edits"), write)
        return None

    async def names(self) -> list[str]:
        return await sorted_members(self._redis, ALL_TENANTS)

    async def get(self, name: str) -> Tenant:
        """The tenant as it is now."""
        tenant = (await self.load([name], fresh=True))[name]
        if isinstance(tenant, Refusal):
            raise tenant
        return tenant

    async def load(self, names: Collection[str], *, fresh: bool = False) -> dict[str, Tenant | Refusal]:
        """Unless `fresh`, a tenant may come from the cache and be out of date. The handle table notices that."""
        tenants: dict[str, Tenant | Refusal] = {}
        if not fresh:
            tenants |= {name: self._cache[name] for name in names if name in self._cache}
        if wanted := [name for name in names if name not in tenants]:
            tenants |= await self._read(wanted)
            if doubtful := [name for name in wanted if self._is_behind_kafka(name, tenants[name])]:
                missing = (await self._guard.compare(doubtful)).missing
                tenants |= await self._read(doubtful) | dict.fromkeys(missing, lost_tenant())
        return tenants

    def _is_behind_kafka(self, name: str, tenant: Tenant | Refusal) -> bool:
        witnessed = self._guard.witnessed(name)
        if isinstance(tenant, Tenant):
            return tenant.last_change < witnessed.number and not tenant.hold
        return isinstance(tenant, UnknownTenant) and witnessed.exists

    async def _read(self, names: list[str]) -> dict[str, Tenant | Refusal]:
        pipeline = self._redis.pipeline(transaction=False)
        for name in names:
            pipeline.hgetall(key(name, "tenant"))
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
            phrases = seal.open(fields[b"vocabulary"], "vocabulary") if b"vocabulary" in fields else b"[]"
            vocabulary = tuple(orjson.loads(phrases))
        except (CannotOpen, ValueError):
            vocabulary = None
        return Tenant(name, fields[b"birth"], fields[b"version"], policy, Mint(secret), seal, vocabulary, fields)
