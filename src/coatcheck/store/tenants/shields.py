"""A worker's cache of shields, one for each tenant. When it is full, the least recently used one goes."""

import asyncio
import logging
from collections import OrderedDict
from dataclasses import dataclass

from coatcheck import metrics
from coatcheck.errors import Refusal
from coatcheck.shield.log_safe import scrubbed
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.shield import Shield
from coatcheck.store.redis.errors import StoreUnavailable
from coatcheck.store.tenants.mask_lists import MaskList, MaskLists
from coatcheck.store.tenants.records import Tenant

log = logging.getLogger(__name__)

_ENTRIES_PER_TENANT = 20
_PHRASES_WORTH_A_THREAD = 200


@dataclass(eq=False, repr=False)
class _Cached:
    tenant: Tenant
    building: asyncio.Task[Shield]
    copy: MaskList | None = None
    weight: int = 0


class Shields:
    def __init__(self, lists: MaskLists, max_entries: int) -> None:
        """`max_entries` bounds the people, identifiers, terms and phrases of all tenants together."""
        self._lists = lists
        self._room = max_entries
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        metrics.WITHOUT_VOCABULARY.set_function(lambda: sum(s.tenant.vocabulary is None for s in self._cache.values()))

    def of(self, tenant: Tenant) -> asyncio.Task[Shield]:
        """A shield that knows at least what Redis knew when `tenant` was read. Callers share it: do not cancel it."""
        cached = self._cache.get(tenant.name)
        if cached is None:
            cached = self._cache[tenant.name] = _Cached(tenant, asyncio.create_task(self._build(tenant, None)))
        elif cached.tenant is not tenant or (cached.building.done() and cached.building.exception()):
            cached.tenant, cached.building = tenant, asyncio.create_task(self._build(tenant, cached.building))
        self._cache.move_to_end(tenant.name)
        return cached.building

    async def scrub(self, tenant: Tenant | Refusal, reason: str | None, change: Change | None = None) -> str | None:
        """`reason` without the people and terms that the tenant knows, or that `change` is about to tell it."""
        if not reason:
            return None
        try:
            if isinstance(tenant, Refusal):
                raise tenant
            shield = await asyncio.shield(self.of(tenant))
        except StoreUnavailable:
            raise
        except Refusal:
            return "(withheld, as it could not be scanned)"
        return await asyncio.to_thread(scrubbed, reason, shield, change)

    async def _build(self, tenant: Tenant, previous: asyncio.Task[Shield] | None) -> Shield:
        earlier = None
        if previous:
            await asyncio.wait([previous])
            earlier = None if previous.exception() else previous.result()
        cached = self._cache[tenant.name]
        cached.copy = copy = await self._lists.catch_up(tenant, cached.copy)
        if tenant.vocabulary is None:
            metrics.VOCABULARY_FALLBACKS.inc()
            log.warning("a vocabulary cannot be read", extra={"tenant": tenant.name})
        vocabulary = tenant.vocabulary or ()
        phrases = len(vocabulary) + 2 * len(tenant.policy.hidden_terms)  # a term is also kept with "'s"

        def build() -> Shield:
            if earlier and earlier.is_for(tenant.policy, vocabulary, copy.directory):
                return earlier.refreshed()
            return Shield(tenant.policy, tenant.mint, vocabulary, copy.directory, copy.identifiers, copy.erased)

        shield = build() if phrases < _PHRASES_WORTH_A_THREAD else await asyncio.to_thread(build)
        self._make_room(cached, len(copy) + phrases + _ENTRIES_PER_TENANT)
        return shield

    def _make_room(self, cached: _Cached, weight: int) -> None:
        self._room -= weight - cached.weight
        cached.weight = weight
        while self._room < 0:
            idle = next((name for name, other in self._cache.items() if other.building.done()), None)
            if idle is None:
                break
            self._room += self._cache.pop(idle).weight
            metrics.TENANT_EVICTIONS.inc()
