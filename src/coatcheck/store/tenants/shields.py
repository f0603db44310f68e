"""The shields that a worker keeps ready, one for each tenant, within a bound."""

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
_QUICK_TO_BUILD = 200


@dataclass(eq=False, repr=False)
class _Slot:
    tenant: Tenant
    building: asyncio.Task[Shield]
    known: MaskList | None = None
    weight: int = 0


class Shields:
    def __init__(self, knowledge: MaskLists, max_entries: int) -> None:
        """`max_entries` bounds the people, identifiers, terms and phrases of all tenants together."""
        self._knowledge = knowledge
        self._room = max_entries
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        metrics.WITHOUT_VOCABULARY.set_function(lambda: sum(s.tenant.vocabulary is None for s in self._slots.values()))

    def of(self, tenant: Tenant) -> asyncio.Task[Shield]:
        """A shield that knows at least what Redis knew when `tenant` was read. Callers share it: do not cancel it."""
        slot = self._slots.get(tenant.name)
        if slot is None:
            slot = self._slots[tenant.name] = _Slot(tenant, asyncio.create_task(self._build(tenant, None)))
        elif slot.tenant is not tenant or (slot.building.done() and slot.building.exception()):
            slot.tenant, slot.building = tenant, asyncio.create_task(self._build(tenant, slot.building))
        self._slots.move_to_end(tenant.name)
        return slot.building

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
        slot = self._slots[tenant.name]
        slot.known = known = await self._knowledge.catch_up(tenant, slot.known)
        if tenant.vocabulary is None:
            metrics.VOCABULARY_FALLBACKS.inc()
            log.warning("a vocabulary cannot be read", extra={"tenant": tenant.name})
        vocabulary = tenant.vocabulary or ()
        phrases = len(vocabulary) + 2 * len(tenant.policy.hidden_terms)  # each has a possessive

        def build() -> Shield:
            if earlier and earlier.is_for(tenant.policy, vocabulary, known.directory):
                return earlier.refreshed()
            return Shield(tenant.policy, tenant.mint, vocabulary, known.directory, known.identifiers, known.erased)

        shield = build() if phrases < _QUICK_TO_BUILD else await asyncio.to_thread(build)
        self._weigh(slot, len(known) + phrases + _ENTRIES_PER_TENANT)
        return shield

    def _weigh(self, slot: _Slot, weight: int) -> None:
        self._room -= weight - slot.weight
        slot.weight = weight
        while self._room < 0:
            idle = next((name for name, other in self._slots.items() if other.building.done()), None)
            if idle is None:
                break
            self._room += self._slots.pop(idle).weight
            metrics.TENANT_EVICTIONS.inc()
