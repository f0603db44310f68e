"""Shows how a text or a tenant's documents would be masked on each tier. Nothing is stored or sent."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from markupsafe import Markup

from coatcheck.detect.categories import Tier
from coatcheck.detect.text.handle_form import HANDLE, WITHHELD
from coatcheck.dialects.preview import preview
from coatcheck.errors import Refusal
from coatcheck.memory.messages import Put
from coatcheck.memory.store import IndexedStore
from coatcheck.shield.shield import Shield
from coatcheck.store.tenants.records import Tenant
from coatcheck.web.rendering import highlighted

MAX_CHARACTERS = 50_000
_SAMPLE_DOCUMENTS = 200
_SAMPLE_CHARACTERS = 300_000

T = TypeVar("T")
ByTier = dict[Tier, Shield]


class View(NamedTuple):
    """What the provider would see on one tier."""

    html: Markup
    handles: int
    withheld: int


class SampleResult(NamedTuple):
    documents: int
    changed: int


class Previews:
    def __init__(self, store: IndexedStore) -> None:
        self._documents = store.documents
        self._shields = store.shields
        # One at a time, on a thread, so that the other pages are served meanwhile.
        self._lock = asyncio.Lock()
        self._cached_shields: ByTier = {}

    async def of_text(self, tenant: Tenant, text: str) -> dict[Tier, View]:
        return await self._with_shields(tenant, lambda shields: {tier: _view(shields[tier], text) for tier in Tier})

    async def of_documents(self, tenant: Tenant, tier: Tier) -> SampleResult:
        """How many of a sample of the documents would mask differently on `tier`."""
        # Documents are listed by a keyed hash of their id, so the first ones are as good as a random sample.
        slots = await anext(self._documents.slots(tenant.name), list[str]())
        stored = await self._documents.read(tenant, slots[:_SAMPLE_DOCUMENTS]) if slots else []
        documents = [each.body for each in stored if isinstance(each.body, Put)]
        return await self._with_shields(
            tenant, lambda shields: _compare(documents, shields[tenant.policy.tier], shields[tier])
        )

    async def _with_shields(self, tenant: Tenant, work: Callable[[ByTier], T]) -> T:
        own = await asyncio.shield(self._shields.of(tenant))
        async with self._lock:
            if self._cached_shields.get(own.policy.tier) is not own:
                self._cached_shields = await asyncio.to_thread(lambda: {tier: own.on_tier(tier) for tier in Tier})
            return await asyncio.to_thread(work, self._cached_shields)


def _view(shield: Shield, text: str) -> View:
    masked = preview(shield, text)
    return View(highlighted(_indented(masked)), len(HANDLE.findall(masked)), masked.count(WITHHELD))


def _indented(masked: str) -> str:
    """Indents a masked record, which comes as one line of JSON, unless that would change more than white space."""
    with suppress(ValueError, RecursionError):
        if json.dumps(value := json.loads(masked), ensure_ascii=False) == masked:
            return json.dumps(value, ensure_ascii=False, indent=1)
    return masked


def _compare(documents: Sequence[Put], before: Shield, after: Shield) -> SampleResult:
    compared = changed = characters = 0
    for document in documents:
        text = document.text or json.dumps(document.content, ensure_ascii=False)
        with suppress(Refusal):
            changed += preview(before, text) != preview(after, text)
            compared += 1
        characters += len(text)
        if characters > _SAMPLE_CHARACTERS:
            break
    return SampleResult(compared, changed)
