"""Changing a tenant: all of a change or none of it, together with its audit event."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.detect.findings import Category, Tier
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.vectors import vector_event
from coatcheck.shield.handles import OWNER_BYTES, person_identity
from coatcheck.shield.keys import CannotOpen
from coatcheck.shield.policy.changes import MAX_PEOPLE, Change, PersonEntry, altered_by, counted, differences
from coatcheck.shield.policy.policy import Alters
from coatcheck.store.pending import publish
from coatcheck.store.redis.names import PENDING, REBUILDING, key, prefix
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.mask_lists import PEOPLE, log_change, open_person, slot_of
from coatcheck.store.tenants.records import Tenant, Tenants
from coatcheck.store.tenants.shields import Shields

QueueWrites = Callable[[Pipeline, Tenant], Awaitable[dict[str, Any]]]
"""Queues its writes in the transaction, and returns what changed."""

_BATCH = 2000
_RENAME_HANDLES = Script(__file__, "rename_handles", OWNER_BYTES=OWNER_BYTES)
_MAKE_DUE = Script(__file__, "make_rebuild_due", REBUILDING=REBUILDING, PENDING=PENDING, VECTORS=topics.VECTORS)


class Editor:
    def __init__(self, redis: Redis, tenants: Tenants, shields: Shields) -> None:
        self._redis = redis
        self._tenants = tenants
        self._shields = shields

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
            if (altered := altered_by(changed)) is not Alters.NOTHING:
                _make_rebuild_due(transaction, tenant, new_generation=altered is Alters.QUERIES)
            return changed

        event = "tier_changed" if tier else "tenant_changed"
        return await self._transact(name, edit, event, actor=actor, reason=reason, event_id=event_id, change=change)

    async def rebuild(self, name: str, *, from_scratch: bool, actor: str, reason: str | None = None) -> None:
        async def edit(transaction: Pipeline, tenant: Tenant) -> dict[str, Any]:
            if from_scratch:
                transaction.unlink(key(name, "indexed"))
            _make_rebuild_due(transaction, tenant, new_generation=from_scratch)
            return {"from_scratch": from_scratch}

        await self._transact(name, edit, "rebuild_started", actor=actor, reason=reason)

    async def confirm(self, name: str, *, actor: str, reason: str | None = None) -> bool:
        """Accepts what Redis has of a tenant that was held back as outdated."""

        async def edit(transaction: Pipeline, tenant: Tenant) -> dict[str, Any]:
            if not tenant.hold:
                return {}
            transaction.hdel(key(name, "tenant"), "held")
            # Each lost change may have announced a generation on ai.vectors, and the next must be higher than those.
            _make_rebuild_due(transaction, tenant, new_generation=True, skipping=int(tenant.stored[b"held"]))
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
        """Commits `edit` with a new version and an audit event. A mark in the set `edits` shows that it was made."""
        event_id = event_id or secrets.token_hex(16)
        changed: dict[str, Any] = {}

        async def write_unless_marked(transaction: Pipeline) -> None:
            nonlocal changed
            tenant = await self._tenants.get(name)
            mark = tenant.mint.digest(f"event\0{event_id}")
            if await self._redis.sismember(key(name, "edits"), mark):  # type: ignore[arg-type]
                return
            shown_reason = await self._shields.scrub(tenant, reason, change)
            transaction.multi()  # type: ignore[no-untyped-call]
            transaction.sadd(key(name, "edits"), mark)
            if changed := await edit(transaction, tenant):
                audited = audit_event(name, event, actor, shown_reason, **changed)
                self._tenants.announce_change(transaction, name, audited, tenant.last_change)

        # Watching the tenant's record would not do: it also changes whenever a worker learns an identifier.
        # A mark that is already there may be from a worker that crashed before Kafka had witnessed the change.
        await self._tenants.commit(name, "edits", write_unless_marked, always_witness=True)
        return changed

    async def _edit_people(
        self, transaction: Pipeline, tenant: Tenant, people: Sequence[PersonEntry]
    ) -> dict[str, Any]:
        given: dict[bytes, PersonEntry] = {}
        for person in people:
            slot = slot_of(tenant, person.id)
            given[slot] = person.after(given[slot]) if slot in given else person
        if tenant.hold:
            # An operator who repeats a load that Redis has lost does not mean to undo the erasures that followed it.
            erased: Any = await self._redis.smembers(key(tenant.name, "erased-people"))
            given = {slot: person for slot, person in given.items() if slot not in erased}
        slots, changed, added = list(given), list[bytes](), 0
        for start in range(0, len(slots), _BATCH):
            batch = slots[start : start + _BATCH]
            stored: Any = await self._redis.hmget(key(tenant.name, PEOPLE), batch)
            written, renamed = await asyncio.to_thread(_merge, tenant, [given[slot] for slot in batch], batch, stored)
            if written:
                transaction.hset(key(tenant.name, PEOPLE), mapping=written)
            if renamed:
                _RENAME_HANDLES.queue(transaction, key(tenant.name, "handles"), *renamed)
            changed += written
            added += stored.count(None)
        if added and added + await self._redis.hlen(key(tenant.name, PEOPLE)) > MAX_PEOPLE:
            raise Refusal("invalid_change", f"people: a directory has at most {MAX_PEOPLE:,}")
        if not changed:
            return {}
        log_change(transaction, tenant.name, PEOPLE, changed)
        return {"people": {"added": added, "updated": len(changed) - added}}


def _make_rebuild_due(transaction: Pipeline, tenant: Tenant, *, new_generation: bool, skipping: int = 0) -> None:
    """Begins a new epoch. With a new generation as well, search stops using the old vectors."""
    name, generation, epoch = tenant.name, tenant.generation + new_generation + skipping, tenant.epoch + 1 + skipping
    transaction.hset(key(name, "tenant"), mapping={"generation": generation, "epoch": epoch})
    if new_generation:
        publish(transaction, topics.VECTORS, name, vector_event("generation", name, generation))
    _MAKE_DUE.queue(transaction, prefix(name), name, generation, epoch, vector_event("complete", name, generation))


def _edit_policy(transaction: Pipeline, tenant: Tenant, change: Change, tier: Tier | None) -> dict[str, Any]:
    record = key(tenant.name, "tenant")
    policy = change.policy_after(tenant.policy, tier)
    if changed := differences(tenant.policy, policy):
        transaction.hset(record, "policy", tenant.seal.seal(policy.to_stored(), "policy"))
    vocabulary = change.vocabulary_after(tenant.vocabulary or ())
    if change.vocabulary is not None and vocabulary != tenant.vocabulary:
        transaction.hset(record, "vocabulary", tenant.seal.seal(orjson.dumps(vocabulary), "vocabulary"))
        changed["vocabulary"] = counted(tenant.vocabulary or (), vocabulary)
    return changed


def _merge(
    tenant: Tenant, people: list[PersonEntry], slots: list[bytes], stored: list[bytes | None]
) -> tuple[dict[Any, bytes], list[Any]]:
    """The sealed entries of the people who are new or changed, and the ids and new entries of their handles."""
    written, renamed = {}, list[Any]()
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
                    renamed += (handle.id, tenant.mint.entry(handle, spellings[0]))
        entry = [person.id, person.names, person.usernames, person.emails]
        written[slot] = tenant.seal.seal(orjson.dumps(entry), PEOPLE)
    return written, renamed
