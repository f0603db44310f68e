"""Masking a chunk of requests under their tenants' current policies, with every handle stored."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from coatcheck import metrics
from coatcheck.dialects.dialect import ConversationRef, signed_memo
from coatcheck.dialects.registry import DIALECTS
from coatcheck.errors import Refusal
from coatcheck.shield.handles import Claim, Handle
from coatcheck.shield.mask.draft import Draft, Masked
from coatcheck.shield.shield import Shield
from coatcheck.stages.isolation import isolating_failures
from coatcheck.stages.jobs import Job, advance
from coatcheck.stages.refusing import as_refusal
from coatcheck.store.redis.errors import StoreUnavailable
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.mask_lists import too_many_identifiers
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.memos import Handles, unknown_conversation
from coatcheck.store.traffic.quotas import BYTES_PER_ENTRY, quota_exceeded

_HURRIED_WAIT = 0.03


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class MaskJob(Job):
    tenant_name: str = ""
    api: str = ""
    body: dict[str, Any] = field(init=False)
    tenant: Tenant = field(init=False)
    shield: Shield = field(init=False)
    draft: Draft = field(init=False)
    masked: Masked = field(init=False)
    taken: frozenset[Handle] = frozenset()
    sequel: ConversationRef | None = None
    earlier: Handles = field(default_factory=dict)
    """The handles of the turns that the provider keeps."""
    has_taught: bool = False
    is_metered: bool = False
    """It is refused if it needs room that its tenant's quota does not leave. A rebuild must go on regardless."""
    more_bytes: int = 0
    """About how much it will store besides its handles."""
    handles: dict[str, str | None] | None = None
    """For the ticket. Set once they are all stored."""


class Masker:
    def __init__(self, store: Store, retry: RedisRetry) -> None:
        self._store = store
        self._retry = retry

    async def mask(self, jobs: Sequence[MaskJob], *, hurry: bool = False) -> None:
        """Leaves each job with its `handles` or a `refusal`.

        In a `hurry`, a job gets neither if its tenant's directory is still being read: others are waiting.
        """

        async def until_stored(jobs: Sequence[MaskJob]) -> None:
            # The usual case takes one round trip: mask under the cached policy, and have Redis confirm it.
            fresh = False
            while jobs:
                jobs, fresh = await self._retry(partial(self._attempt, jobs, fresh, hurry)), True

        await isolating_failures(jobs, until_stored)

    async def _attempt(self, jobs: Sequence[MaskJob], fresh: bool, hurry: bool) -> list[MaskJob]:
        """Returns the jobs to try again: their tenant has changed, or one of their handles is taken."""
        groups = await self._by_tenant(jobs, fresh, hurry)
        await advance([job for group in groups.values() for job in group], _scan)
        over_quota = await self._store.quotas.exceeded([t.name for t, group in groups.items() if group[0].is_metered])
        again = await self._learn_identifiers(groups, over_quota)
        scanned = await self._recall([job for group in groups.values() for job in group if not job.refusal])

        carried: dict[Tenant, set[str]] = {}
        for job in scanned:
            if job.draft.carried or job.earlier:
                carried.setdefault(job.tenant, set()).update(job.draft.carried, job.earlier)
        known = await self._store.handles.look_up(carried, fresh=fresh)

        def write(job: MaskJob) -> None:
            job.masked = job.draft.mask(known.get(job.tenant, {}), job.taken, job.earlier)

        claims: dict[Tenant, list[Claim]] = {tenant: [] for tenant in groups}
        for job in await self._within_quota(await advance(scanned, write), over_quota):
            claims[job.tenant] += job.masked.claims
        async with self._store.writing():
            outcomes = await self._store.handles.claim(claims, fresh=fresh)

        for tenant, group in groups.items():
            if tenant in outcomes:
                again += (job for job in group if not job.refusal and not _settle(job, *outcomes[tenant]))
            else:
                again += group  # refused ones too: the new policy may allow them
        return again

    async def _by_tenant(self, jobs: Sequence[MaskJob], fresh: bool, hurry: bool) -> dict[Tenant, list[MaskJob]]:
        """Gives each job its tenant and shield, or a refusal."""
        tenants = await self._store.tenants.load({job.tenant_name for job in jobs}, fresh=fresh)
        shields = {tenant: self._store.shields.of(tenant) for tenant in tenants.values() if isinstance(tenant, Tenant)}
        if building := [shield for shield in shields.values() if not shield.done()]:
            await asyncio.wait(building, timeout=_HURRIED_WAIT if hurry else None)
        groups: dict[Tenant, list[MaskJob]] = {}
        for job in jobs:
            tenant, job.refusal = tenants[job.tenant_name], None
            if isinstance(tenant, Refusal):
                job.refusal = tenant
            elif shields[tenant].done():
                try:
                    job.tenant, job.shield, job.refusal = tenant, shields[tenant].result(), tenant.hold
                except StoreUnavailable:
                    raise
                except Exception as error:
                    job.refusal = as_refusal(error)
                groups.setdefault(tenant, []).append(job)
        return groups

    async def _learn_identifiers(self, groups: dict[Tenant, list[MaskJob]], over_quota: set[str]) -> list[MaskJob]:
        """Takes out the tenants that have learned something, and returns their jobs, to be scanned again."""
        again = []
        for tenant, group in list(groups.items()):
            teachers = {
                job: new
                for job in group
                if not job.refusal and not job.has_taught and (new := job.draft.new_identifiers())
            }
            if tenant.name in over_quota:
                for job in teachers:
                    job.refusal = quota_exceeded()
            elif teachers:
                async with self._store.writing():
                    has_room = await self._store.knowledge.learn(tenant, set().union(*teachers.values()))
                for job in teachers:
                    job.has_taught = has_room
                    job.refusal = None if has_room else too_many_identifiers()
                if has_room:
                    again += groups.pop(tenant)
        return again

    async def _within_quota(self, jobs: list[MaskJob], over_quota: set[str]) -> list[MaskJob]:
        """A tenant that is over its quota is still served where that stores nothing new."""
        wanted: dict[Tenant, set[str]] = {}
        for job in jobs:
            if job.tenant_name in over_quota:
                wanted.setdefault(job.tenant, set()).update(claim.handle.id for claim in job.masked.claims)
            elif job.is_metered:
                size = sum(BYTES_PER_ENTRY + len(claim.entry) for claim in job.masked.claims)
                self._store.quotas.charge(job.tenant_name, size + job.more_bytes)
        if not wanted:
            return jobs
        stored = await self._store.handles.look_up(wanted, fresh=True)
        for job in (job for job in jobs if job.tenant in stored):
            if job.more_bytes or not all(stored[job.tenant].get(claim.handle.id) for claim in job.masked.claims):
                job.refusal = quota_exceeded()
        return [job for job in jobs if not job.refusal]

    async def _recall(self, jobs: list[MaskJob]) -> list[MaskJob]:
        """Checks what requests say that the provider issued, and returns those that stand."""
        referring = [job for job in jobs if job.sequel or job.draft.signed_with_values]
        signed = {job: [(job.tenant, signed_memo(text)) for text in job.draft.signed_with_values] for job in referring}
        kept = [(job.tenant, job.sequel.memo) for job in referring if job.sequel]
        found = await self._store.memos.read([*kept, *chain(*signed.values())])
        for job in referring:
            if any(found.get(memo) is None for memo in signed[job]):
                message = "a thinking block holds clear personal data that the provider did not write"
                job.refusal = Refusal("unmasked_thinking", message)
            elif job.sequel:
                earlier = found.get((job.tenant, job.sequel.memo), None if job.sequel.must_be_known else {})
                job.earlier, job.refusal = earlier or {}, unknown_conversation() if earlier is None else None
        return [job for job in jobs if not job.refusal]


def _scan(job: MaskJob) -> None:
    dialect, body, shield = DIALECTS[job.api], job.body, job.shield
    job.sequel = dialect.conversation(body)
    job.draft = dialect.scan(body, shield)


def _settle(job: MaskJob, taken: set[Handle], respelt: set[bytes]) -> bool:
    claims = job.masked.claims
    if taken and (collided := taken.intersection(claim.handle for claim in claims)):
        metrics.COLLISIONS.inc(len(collided))
        job.taken |= collided
        return False
    spellings = {
        claim.handle.id: claim.spelling if claim.unusual or claim.entry in respelt else None for claim in claims
    }
    job.handles = dict.fromkeys(job.masked.carried) | job.earlier | spellings
    return True
