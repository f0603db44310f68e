"""Changing a tenant: all of a change or none of it, together with its audit event."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from coatcheck.detect.findings import Category, Tier
from coatcheck.errors import Refusal
from coatcheck.messages.audit import audit_event
from coatcheck.shield.handles import OWNER_BYTES, person_identity
from coatcheck.shield.keys import CannotOpen
from coatcheck.shield.policy.changes import MAX_PEOPLE, Change, PersonEntry, counted, differences
from coatcheck.store.pending import audit
from coatcheck.store.rebuilds import make_due
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.rollback.guard import RollbackGuard
from coatcheck.store.tenants.mask_lists import PEOPLE, log_change, open_person, slot_of
from coatcheck.store.tenants.records import Tenant, Tenants, stamp
from coatcheck.store.tenants.shields import Shields

QueueWrites = Callable[[Pipeline, Tenant], Awaitable[dict[str, Any]]]
"""Queues its writes in the transaction, and returns what changed."""

_BATCH = 2000
# After these, no old vector matches a new query. After the others most do, and serve while the index is refreshed.
_ALTERS_QUERIES = frozenset({"tier", "locale", "embedding_provider", "embedding_model"})
_ALTERS_DOCUMENTS = _ALTERS_QUERIES | {"people", "vocabulary", "hidden_terms", "data_map", "phone_regions"}

# Stored evidence holds handles. After a rename they stand for the new name, unless the handle is another's or erased.
_RESPELL = f"""
for i = 1, #ARGV, 2 do
  local stored = redis.call('HGET', KEYS[1], ARGV[i])
  if stored and string.sub(stored, 1, {OWNER_BYTES}) == string.sub(ARGV[i + 1], 1, {OWNER_BYTES}) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
"""


class Editor:
    def __init__(self, redis: Redis, tenants: Tenants, shields: Shields, guard: RollbackGuard) -> None:
        self._redis = redis
        self._tenants = tenants
        self._shields = shields
        self._guard = guard

    async def apply(
        self,
        name: str,
        change: Change,
        *,
        actor: str,
        reason: str | None = None,
        event_id: str | None = None,
        tier: Tier | None = None,
    ) -> dict[str, Any]:
        """Returns what changed, as the audit has it. An `event_id` that was applied before changes nothing."""

        async def edit(transaction: Pipeline, tenant: Tenant) -> dict[str, Any]:
            changed = _edit_policy(transaction, tenant, change, tier)
            changed |= await self._edit_people(transaction, tenant, change.people)
            if not _ALTERS_DOCUMENTS.isdisjoint(changed):
                make_due(transaction, tenant, new_generation=not _ALTERS_QUERIES.isdisjoint(changed))
            return changed

        event = "tier_changed" if tier else "tenant_changed"
        return await self._transact(name, edit, event, actor=actor, reason=reason, event_id=event_id, change=change)

    async def rebuild(self, name: str, *, from_scratch: bool, actor: str, reason: str | None = None) -> None:
        async def edit(transaction: Pipeline, tenant: Tenant) -> dict[str, Any]:
            if from_scratch:
                transaction.unlink(key(name, "indexed"))
            make_due(transaction, tenant, new_generation=from_scratch)
            return {"from_scratch": from_scratch}

        await self._transact(name, edit, "rebuild_started", actor=actor, reason=reason)

    async def confirm(self, name: str, *, actor: str, reason: str | None = None) -> bool:
        """Accepts what Redis has of a tenant that was held back as outdated."""

        async def edit(transaction: Pipeline, tenant: Tenant) -> dict[str, Any]:
            if not tenant.hold:
                return {}
            transaction.hdel(key(name, "tenant"), "held")
            make_due(transaction, tenant, new_generation=False)  # no document was indexed while it was held back
            return {"held": {"from": True, "to": False}}

        return bool(await self._transact(name, edit, "older_copy_confirmed", actor=actor, reason=reason))

    async def _transact(
        self,
        name: str,
        edit: QueueWrites,
        event: str,
        *,
        actor: str,
        reason: str | None,
        event_id: str | None = None,
        change: Change | None = None,
    ) -> dict[str, Any]:
        """Commits `edit` with a new version and an audit event, and returns once Kafka has witnessed that.

        The change leaves a mark in the set `edits`. It is made again for as long as the mark is missing: because
        another change got in first, or because a fail-over has taken it away.
        """
        event_id = event_id or secrets.token_hex(16)
        changed: dict[str, Any] = {}
        is_witnessed = False
        while True:
            with reaching_redis(), suppress(WatchError):
                async with self._redis.pipeline() as transaction:
                    # Not the tenant's record, whose version also moves whenever a worker learns an identifier.
                    await transaction.watch(key(name, "edits"))
                    await self._guard.compare([name])
                    tenant = await self._tenants.get(name)
                    mark = tenant.mint.digest(f"event\0{event_id}")
                    if not await self._redis.sismember(key(name, "edits"), mark):  # type: ignore[arg-type]
                        shown_reason = await self._shields.scrub(tenant, reason, change)
                        transaction.multi()  # type: ignore[no-untyped-call]
                        transaction.sadd(key(name, "edits"), mark)
                        is_witnessed = False
                        if changed := await edit(transaction, tenant):
                            stamp(transaction, name, max(tenant.changed, self._guard.witnessed(name).number))
                            audit(transaction, name, audit_event(name, event, actor, shown_reason, **changed))
                        await transaction.execute()
                    elif is_witnessed:
                        return changed
                await self._guard.witness(name)
                is_witnessed = True

    async def _edit_people(
        self, transaction: Pipeline, tenant: Tenant, people: Sequence[PersonEntry]
    ) -> dict[str, Any]:
        given: dict[bytes, PersonEntry] = {}
        for person in people:
            slot = slot_of(tenant, person.id)
            given[slot] = person.after(given[slot]) if slot in given else person
        slots, changed, added = list(given), list[bytes](), 0
        for start in range(0, len(slots), _BATCH):
            batch = slots[start : start + _BATCH]
            stored: Any = await self._redis.hmget(key(tenant.name, PEOPLE), batch)
            written, respelt = await asyncio.to_thread(_merge, tenant, [given[slot] for slot in batch], batch, stored)
            if written:
                transaction.hset(key(tenant.name, PEOPLE), mapping=written)
            if respelt:
                transaction.eval(_RESPELL, 1, key(tenant.name, "handles"), *respelt)
            changed += written
            added += stored.count(None)
        if added and added + await self._redis.hlen(key(tenant.name, PEOPLE)) > MAX_PEOPLE:
            raise Refusal("invalid_change", f"people: a directory has at most {MAX_PEOPLE:,}")
        if not changed:
            return {}
        log_change(transaction, tenant.name, PEOPLE, changed)
        return {"people": {"added": added, "updated": len(changed) - added}}


def _edit_policy(transaction: Pipeline, tenant: Tenant, change: Change, tier: Tier | None) -> dict[str, Any]:
    record = key(tenant.name, "tenant")
    policy = change.policy_after(tenant.policy, tier)
    if changed := differences(tenant.policy, policy):
        transaction.hset(record, "policy", tenant.seal.seal(policy.model_dump_json().encode(), "policy"))
    vocabulary = change.vocabulary_after(tenant.vocabulary or ())
    if change.vocabulary is not None and vocabulary != tenant.vocabulary:
        transaction.hset(record, "vocabulary", tenant.seal.seal(orjson.dumps(vocabulary), "vocabulary"))
        changed["vocabulary"] = counted(tenant.vocabulary or (), vocabulary)
    return changed


def _merge(
    tenant: Tenant, people: list[PersonEntry], slots: list[bytes], stored: list[bytes | None]
) -> tuple[dict[Any, bytes], list[Any]]:
    """The entries to write, and the arguments for `_RESPELL`."""
    written, respelt = {}, list[Any]()
    for person, slot, sealed in zip(people, slots, stored, strict=True):
        try:
            earlier = PersonEntry.model_construct(**open_person(tenant, sealed)._asdict()) if sealed else None
        except CannotOpen:
            earlier = None  # loading the directory again is how a damaged entry is mended
        if earlier:
            person = person.after(earlier)
            if dict(person) == dict(earlier):
                continue
            forms = {Category.PERSON: person.names, Category.USER: person.usernames, Category.EMAIL: person.emails}
            for category, spellings in forms.items():
                if spellings:
                    handle = tenant.mint.handle(category, person_identity(person.id))
                    respelt += (handle.id, tenant.mint.entry(handle, spellings[0]))
        written[slot] = tenant.seal.seal(
            orjson.dumps([person.id, person.names, person.usernames, person.emails]), PEOPLE
        )
    return written, respelt
