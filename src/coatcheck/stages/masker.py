"""Masking a batch of bodies under their tenants' current policies, and storing every handle in Redis.

The usual case takes one round trip. We mask under the policy that we have cached, and the script that stores the
handles also checks that this policy is still current. If it is not, or if a handle collides, we mask again.
"""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from coatcheck import metrics
from coatcheck.dialects.dialect import ConversationRef, Dialect, signed_memo
from coatcheck.errors import Refusal
from coatcheck.shield.handles import Claim, Handle
from coatcheck.shield.mask.draft import Draft, Masked
from coatcheck.shield.shield import Shield
from coatcheck.stages.batch import Batch, K
from coatcheck.stages.refusing import as_refusal
from coatcheck.store.redis.errors import StoreUnavailable
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.mask_lists import too_many_identifiers
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.memos import Handles, unknown_conversation
from coatcheck.store.traffic.quotas import BYTES_PER_ENTRY, quota_exceeded

_WAIT_FOR_A_COLD_TENANT = 0.03


@dataclass(slots=True, eq=False, repr=False)
class ToMask:
    tenant: str
    dialect: Dialect
    body: dict[str, Any]
    more_bytes: int = 0
    """About how much the request will store besides its handles."""
    taken: frozenset[Handle] = field(default=frozenset(), init=False)
    """Handles that earlier attempts found to be another value's."""
    identifiers_stored: bool = field(default=False, init=False)
    """An earlier attempt has stored the new identifiers that this body holds."""


class MaskedBody(NamedTuple):
    """A body whose handles are all in Redis."""

    tenant: Tenant
    shield: Shield
    masked: Masked
    handles: Handles
    """The handles that may be restored in the reply."""
    conversation: ConversationRef | None


class ColdTenant(NamedTuple):
    """The body was left unmasked, because its tenant's directory is still being read."""


class _Scan(NamedTuple):
    source: ToMask
    tenant: Tenant
    shield: Shield
    draft: Draft
    conversation: ConversationRef | None
    earlier: Handles
    """The handles of the conversation's earlier turns, which the provider keeps."""


class Masker:
    def __init__(self, store: Store, retry: RedisRetry, *, enforces_quotas: bool) -> None:
        self._store = store
        self._retry = retry
        self._enforces_quotas = enforces_quotas

    async def mask(self, bodies: Batch[K, ToMask], *, skip_cold_tenants: bool) -> Batch[K, MaskedBody | ColdTenant]:
        async def until_settled(bodies: Batch[K, ToMask]) -> dict[K, MaskedBody | ColdTenant | Refusal]:
            outcomes: dict[K, MaskedBody | ColdTenant | Refusal] = {}
            waiting, fresh = bodies, False
            while waiting:
                outcomes |= await self._retry(partial(self._attempt, waiting, fresh, skip_cold_tenants))
                waiting, fresh = bodies.sort_out({key: bodies[key] for key in waiting if key not in outcomes}), True
            return {key: outcomes[key] for key in bodies}

        return await bodies.together(until_settled)

    async def _attempt(
        self, bodies: Batch[K, ToMask], fresh: bool, skip_cold_tenants: bool
    ) -> dict[K, MaskedBody | ColdTenant | Refusal]:
        """One try. Leaves out a body that needs another, as its tenant has changed or a handle has collided."""
        tenants = await self._store.tenants.load({each.tenant for each in bodies.values()}, fresh=fresh)
        shields = await self._shields_of(tenants.values(), skip_cold_tenants)
        outcomes: dict[K, MaskedBody | ColdTenant | Refusal] = {}
        # `ready.refused` counts only once Redis confirms the policy, since a newer policy may allow the request.
        ready: Batch[K, ToMask] = Batch((), {}, is_large=bodies.is_large)
        for key, source in bodies.items():
            if source.tenant in shields:
                ready[key] = source
            else:
                outcomes[key] = tenant if isinstance(tenant := tenants[source.tenant], Refusal) else ColdTenant()

        scans = await ready.each(lambda _, source: _scan(source, *shields[source.tenant]))
        over_quota = await self._store.quotas.exceeded(shields) if self._enforces_quotas else set()
        scans, have_learned = await self._learn_identifiers(scans, over_quota)
        scans = await self._recall_memos(scans)
        known = await self._store.handles.look_up(_carried_handles(scans), fresh=fresh)
        written = await scans.each(lambda _, s: s.draft.mask(known.get(s.tenant, {}), s.source.taken, s.earlier))
        written = await self._within_quota(scans, written, over_quota)

        claims: dict[Tenant, list[Claim]] = {t: [] for t, _ in shields.values() if t not in have_learned}
        for key, masked in written.items():
            claims[scans[key].tenant] += masked.claims
        async with self._store.writing():
            confirmed = await self._store.handles.claim(claims, fresh=fresh)

        outcomes |= {key: why for key, why in ready.refused.items() if shields[ready[key].tenant][0] in confirmed}
        for key, masked in written.items():
            if (result := confirmed.get(scans[key].tenant)) and (body := _unless_collided(scans[key], masked, *result)):
                outcomes[key] = body
        return outcomes

    async def _shields_of(
        self, tenants: Collection[Tenant | Refusal], skip_cold_tenants: bool
    ) -> dict[str, tuple[Tenant, Shield | Refusal]]:
        building = {tenant: self._store.shields.of(tenant) for tenant in tenants if isinstance(tenant, Tenant)}
        if cold := [task for task in building.values() if not task.done()]:
            await asyncio.wait(cold, timeout=_WAIT_FOR_A_COLD_TENANT if skip_cold_tenants else None)
        shields: dict[str, tuple[Tenant, Shield | Refusal]] = {}
        for tenant, task in building.items():
            try:
                if task.done():
                    shield = task.result()
                    shields[tenant.name] = tenant, tenant.hold or shield
            except StoreUnavailable:
                raise
            except Exception as error:
                shields[tenant.name] = tenant, as_refusal(error)
        return shields

    async def _learn_identifiers(
        self, scans: Batch[K, _Scan], over_quota: set[str]
    ) -> tuple[Batch[K, _Scan], set[Tenant]]:
        """Stores new identifiers from classified fields. Returns the scans that stand, and the tenants to rescan."""
        new: dict[Tenant, dict[K, set[str]]] = {}
        for key, scan in scans.items():
            if not scan.source.identifiers_stored and (identifiers := scan.draft.new_identifiers()):
                new.setdefault(scan.tenant, {})[key] = identifiers
        have_learned, refusals = set(), dict[K, Refusal]()
        for tenant, by_body in new.items():
            if tenant.name in over_quota:
                refusals |= dict.fromkeys(by_body, quota_exceeded())
                continue
            async with self._store.writing():
                has_room = await self._store.mask_lists.learn(tenant, set().union(*by_body.values()))
            if not has_room:
                refusals |= dict.fromkeys(by_body, too_many_identifiers())
                continue
            have_learned.add(tenant)
            for key in by_body:
                scans[key].source.identifiers_stored = True
        return scans.without(refusals).only(lambda scan: scan.tenant not in have_learned), have_learned

    async def _recall_memos(self, scans: Batch[K, _Scan]) -> Batch[K, _Scan]:
        """Checks that the signed thinking and the kept conversation that a request refers to are this tenant's own."""
        if not (referring := scans.only(lambda scan: scan.conversation or scan.draft.signed_with_values)):
            return scans
        signed = {
            k: [(s.tenant, signed_memo(text)) for text in s.draft.signed_with_values] for k, s in referring.items()
        }
        kept = [(scan.tenant, scan.conversation.memo) for scan in referring.values() if scan.conversation]
        found = await self._store.memos.read([*kept, *chain(*signed.values())])
        outcomes: dict[K, _Scan | Refusal] = dict(scans)
        for key, scan in referring.items():
            if any(found.get(memo) is None for memo in signed[key]):
                message = "a thinking block holds clear personal data that the provider did not write"
                outcomes[key] = Refusal("unmasked_thinking", message)
            elif conversation := scan.conversation:
                earlier = found.get((scan.tenant, conversation.memo), None if conversation.must_be_known else {})
                outcomes[key] = unknown_conversation() if earlier is None else scan._replace(earlier=earlier)
        return scans.sort_out(outcomes)

    async def _within_quota(
        self, scans: Batch[K, _Scan], written: Batch[K, Masked], over_quota: set[str]
    ) -> Batch[K, Masked]:
        """A tenant that is over its quota is still served where that stores nothing new."""
        wanted: dict[Tenant, set[str]] = {}
        for key, masked in written.items() if self._enforces_quotas else ():
            source, tenant = scans[key][:2]
            if tenant.name in over_quota:
                wanted.setdefault(tenant, set()).update(claim.handle.id for claim in masked.claims)
            else:
                size = sum(BYTES_PER_ENTRY + len(claim.entry) for claim in masked.claims)
                self._store.quotas.charge(tenant.name, size + source.more_bytes)
        stored = await self._store.handles.look_up(wanted, fresh=True)
        refusals = {
            key: quota_exceeded()
            for key, masked in (written.items() if stored else ())
            if (values := stored.get(scans[key].tenant)) is not None
            and (scans[key].source.more_bytes or not all(values.get(claim.handle.id) for claim in masked.claims))
        }
        return written.without(refusals)


def _scan(source: ToMask, tenant: Tenant, shield: Shield | Refusal) -> _Scan:
    if isinstance(shield, Refusal):
        raise shield.with_traceback(None)
    conversation = source.dialect.conversation(source.body)
    return _Scan(source, tenant, shield, source.dialect.scan(source.body, shield), conversation, {})


def _carried_handles(scans: Batch[K, _Scan]) -> dict[Tenant, set[str]]:
    """The handles that the requests already hold, or that their conversations held in earlier turns."""
    carried: dict[Tenant, set[str]] = {}
    for scan in scans.values():
        if scan.draft.carried or scan.earlier:
            carried.setdefault(scan.tenant, set()).update(scan.draft.carried, scan.earlier)
    return carried


def _unless_collided(scan: _Scan, masked: Masked, taken: set[Handle], respelt: set[bytes]) -> MaskedBody | None:
    if taken and (collided := taken.intersection(claim.handle for claim in masked.claims)):
        metrics.COLLISIONS.inc(len(collided))
        scan.source.taken |= collided
        return None
    # A reply comes back in its request's spelling, so the ticket carries each one that the table does not have.
    spellings = {
        claim.handle.id: claim.spelling if claim.unusual or claim.entry in respelt else None for claim in masked.claims
    }
    handles = dict.fromkeys(masked.carried) | scan.earlier | spellings
    return MaskedBody(scan.tenant, scan.shield, masked, handles, scan.conversation)
