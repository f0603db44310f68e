"""Finding where a tenant has a person or value, and erasing that, or the whole tenant."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from redis.asyncio import Redis

from coatcheck.detect.findings import Category
from coatcheck.detect.tenant.directory import Person
from coatcheck.errors import CoatcheckError
from coatcheck.messages.audit import AuditEvent, audit_event
from coatcheck.messages.erasures import Erasure, TenantErased, ValuesErased
from coatcheck.shield.erasure import Target, fingerprints_of, owners_of
from coatcheck.shield.handles import ERASED, OWNER_BYTES, category_of
from coatcheck.shield.keys import CannotOpen
from coatcheck.shield.policy.changes import Change, PersonEntry
from coatcheck.store.erasure.apply import apply_erasures, remove_leftovers
from coatcheck.store.redis.errors import CommandFailed
from coatcheck.store.redis.names import key
from coatcheck.store.rollback.guard import RollbackGuard
from coatcheck.store.rollback.journal import Journal
from coatcheck.store.tenants.mask_lists import IDENTIFIERS, PEOPLE, open_person, slot_of
from coatcheck.store.tenants.records import Tenant, Tenants
from coatcheck.store.tenants.shields import Shields


@dataclass(repr=False)
class Traces:
    """Where a tenant has a person or value."""

    tenant: Tenant
    person_id: str | None = None
    forms: Change = field(default_factory=Change)
    """The person, or the value as a term: what the reason for the erasure must not repeat."""
    fingerprints: set[bytes] = field(default_factory=set)
    handles: list[bytes] = field(default_factory=list)
    possible_handles: set[str] = field(default_factory=set)
    """They are erased too, because a newer copy of Redis, which may yet be restored, could have them."""
    identifiers: list[bytes] = field(default_factory=list)
    # Erasure only reports the rest, which the tenant must change itself.
    documents: list[str] = field(default_factory=list)
    directory_ids: list[str] = field(default_factory=list)
    hidden_terms: int = 0


class Eraser:
    def __init__(
        self,
        redis: Redis,
        tenants: Tenants,
        shields: Shields,
        journal: Journal,
        guard: RollbackGuard,
        find_documents: Callable[[Tenant, Callable[[str], bool]], Awaitable[list[str]]],
    ) -> None:
        self._redis = redis
        self._tenants = tenants
        self._shields = shields
        self._journal = journal
        self._guard = guard
        self._find_documents = find_documents

    async def find_person(self, name: str, reference: str) -> Traces:
        """`reference` is a directory person's id, or a name, username or address that only they have."""
        tenant = await self._current(name)
        people = await self._people(tenant)
        matches = [person for person in people if person.id == reference]
        matches = matches or list(filter(Target([reference]).is_shared_with, people))
        if len(matches) != 1:
            advice = "name them by id" if matches else "erase their name and addresses with --value"
            raise CoatcheckError(f"{len(matches) or 'no'} people in the directory match: {advice}")
        [person] = matches
        others = [other for other in people if other is not person]
        target = Target((*person.names, *person.usernames, *person.emails), person.names, others)
        namesakes = [
            owner for other in filter(target.is_shared_with, others) for owner in owners_of(tenant.mint, other)
        ]
        forms = Change.model_construct(people=[PersonEntry.model_construct(**person._asdict())])
        traces = Traces(tenant, person.id, forms, fingerprints_of(tenant.mint, person))
        return await self._find(traces, target, owners_of(tenant.mint, person), set(namesakes))

    async def find_value(self, name: str, value: str) -> Traces:
        tenant, target = await self._current(name), Target([value])
        listed = [person.id for person in await self._people(tenant) if target.is_shared_with(person)]
        forms = Change.model_construct(hidden_terms=[value])
        return await self._find(Traces(tenant, forms=forms, directory_ids=listed), target, set(), set())

    async def erase(self, traces: Traces, *, actor: str, reason: str | None) -> None:
        tenant = traces.tenant
        people = [slot_of(tenant, traces.person_id)] if traces.person_id else []
        counts = {"handles": len(traces.handles), "people": len(people), "identifiers": len(traces.identifiers)}
        reason = await self._shields.scrub(tenant, reason, traces.forms)
        await self._carry_out(
            ValuesErased(
                tenant=tenant.name,
                birth=tenant.incarnation.decode(),
                handles=sorted({id.decode() for id in traces.handles} | traces.possible_handles),
                people=[slot.hex() for slot in people],
                identifiers=[slot.hex() for slot in traces.identifiers],
                fingerprints=sorted(fingerprint.hex() for fingerprint in traces.fingerprints),
                audit=AuditEvent.model_validate_json(audit_event(tenant.name, "erased", actor, reason, **counts)),
            )
        )
        if (await self._tenants.get(tenant.name)).incarnation != tenant.incarnation:
            raise CoatcheckError("the tenant was made anew in the meantime")

    async def erase_tenant(self, name: str, *, actor: str, reason: str | None) -> bool:
        """Needs no readable policy, and may be repeated. False if there was nothing of the tenant."""
        await self._guard.compare([name])
        stored: Any = await self._redis.hgetall(key(name, "tenant"))
        witnessed = self._guard.witnessed(name)
        if existed := bool(stored) or witnessed.exists:
            reason = await self._shields.scrub((await self._tenants.load([name], fresh=True))[name], reason)
            event = audit_event(name, "tenant_erased", actor, reason)
            birth, audited = stored.get(b"birth", b"").decode(), AuditEvent.model_validate_json(event)
            await self._carry_out(TenantErased(tenant=name, birth=birth, last_change=witnessed.number, audit=audited))
            if not stored:
                await self._journal.audit(name, [event])
            await self._guard.witness_erased(name)
        return await remove_leftovers(self._redis, name) or existed

    async def _carry_out(self, erasure: Erasure) -> None:
        """Once Kafka has the erasure, the workers complete it, whatever happens to this process or to Redis."""
        await self._journal.record([erasure])
        await apply_erasures(self._redis, [erasure])

    async def _current(self, name: str) -> Tenant:
        await self._guard.compare([name])
        return await self._tenants.get(name)

    async def rewrite_log(self) -> bool:
        """Asks Redis to write its append-only file anew, without what was erased. False if it will not."""
        with suppress(CommandFailed):
            return bool(await self._redis.bgrewriteaof())
        return False

    async def _find(self, traces: Traces, target: Target, own: set[bytes], spared: set[bytes]) -> Traces:
        """Fills in `traces`. Handles with an owner in `own` are always taken, and with one in `spared` never."""
        tenant = traces.tenant
        async for id, entry in self._entries(tenant, "handles"):
            if entry != ERASED and entry[:OWNER_BYTES] not in spared:
                with suppress(CannotOpen):
                    category, value = Category(category_of(id.decode())), tenant.mint.value(id.decode(), entry)
                    if entry[:OWNER_BYTES] in own or target.is_value(category, value):
                        traces.handles.append(id)
        async for slot, sealed in self._entries(tenant, IDENTIFIERS):
            if target.is_value(Category.FIELD, identifier := tenant.seal.open(sealed, IDENTIFIERS).decode()):
                traces.identifiers.append(slot)
                traces.fingerprints |= fingerprints_of(tenant.mint, identifier)
        traces.possible_handles = target.handle_ids(tenant.mint, traces.person_id)
        traces.documents = await self._find_documents(tenant, target.is_in)
        traces.hidden_terms = sum(map(target.is_in, tenant.policy.hidden_terms))
        return traces

    async def _people(self, tenant: Tenant) -> list[Person]:
        entries = {slot: sealed async for slot, sealed in self._entries(tenant, PEOPLE)}  # a scan may repeat an entry
        return [open_person(tenant, sealed) for sealed in entries.values()]

    def _entries(self, tenant: Tenant, part: str) -> AsyncIterator[tuple[bytes, bytes]]:
        return self._redis.hscan_iter(key(tenant.name, part), count=5000)
