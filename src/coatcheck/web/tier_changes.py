"""Changing a tier on the page: a form that shows the consequences, and then the change itself."""

import asyncio
import logging
from collections import defaultdict

from aiohttp import web
from aiokafka.errors import KafkaError

from coatcheck.client.tiers import change_tier
from coatcheck.detect.categories import Tier
from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.memory.store import IndexedStore
from coatcheck.settings import KafkaSettings
from coatcheck.store.tenants.records import Tenant, UnknownTenant
from coatcheck.web.guards import form_of
from coatcheck.web.pages import tenant_of
from coatcheck.web.previews import Previews
from coatcheck.web.rendering import SESSION, Problem, page, redirect
from coatcheck.web.wording import TIERS, masked_only_by

log = logging.getLogger(__name__)

MAX_REASON = 1000
CONFIRMATION_SECONDS = 15.0


class TierChanges:
    def __init__(self, store: IndexedStore, previews: Previews, kafka: KafkaSettings) -> None:
        self._store = store
        self._previews = previews
        self._kafka = kafka
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ask(self, request: web.Request) -> web.Response:
        tenant, tier = await tenant_of(request, self._store), _tier(request.query.get("to", ""))
        return _back_to(request, tenant) if tier is tenant.policy.tier else await self._form(request, tenant, tier)

    async def apply(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        tier, reason = _tier(form.get("to", "")), form.get("reason", "").strip()
        # After a double click, the second request waits here, and then finds the tier already changed.
        async with self._locks[(await tenant_of(request, self._store)).name]:
            tenant = await tenant_of(request, self._store)
            if tier is tenant.policy.tier:
                return _back_to(request, tenant)
            if form.get("seen") != _version_of(tenant):
                fault = "The tenant has changed since you opened this form, so nothing was done. Read it again."
                return await self._form(request, tenant, tier, reason, fault, status=409)
            if len(reason) > MAX_REASON:
                fault = f"A reason has up to {MAX_REASON:,} characters."
                return await self._form(request, tenant, tier, reason, fault, status=422)
            if tier.needs_reason and not reason:
                return await self._form(request, tenant, tier, reason, "The tier Off needs a reason.", status=422)
            await self._change(tenant.name, tier, request[SESSION].actor, reason)
        return _back_to(request, await tenant_of(request, self._store))

    async def _change(self, name: str, tier: Tier, actor: str, reason: str) -> None:
        try:
            # A broker that hangs would hold up the connecting, which has no time limit of its own.
            async with asyncio.timeout(2 * CONFIRMATION_SECONDS):
                await change_tier(
                    self._kafka, name, tier, actor=actor, reason=reason or None, timeout=CONFIRMATION_SECONDS
                )
        except Refusal as refusal:
            raise Problem(refusal.status, "The change was refused", refusal.message) from None
        except (CoatcheckError, KafkaError, TimeoutError) as error:
            cause = str(error) if isinstance(error, CoatcheckError) else "Kafka does not answer"
            log.error("a tier change is not confirmed", extra={"cause": cause})
            advice = f"{cause[0].upper()}{cause[1:]}. The tenant's page shows which tier is in force."
            raise Problem(503, "Kafka or the control worker is away", advice) from None

    async def _form(
        self, request: web.Request, tenant: Tenant, tier: Tier, reason: str = "", fault: str = "", status: int = 200
    ) -> web.Response:
        if (index := await self._store.rebuilds.status(tenant.name)) is None:
            raise UnknownTenant
        return page(
            request,
            "confirm",
            status=status,
            name=tenant.name,
            policy=tenant.policy,
            tier=tier,
            seen=_version_of(tenant),
            hidden=masked_only_by(tier, tenant.policy.tier),
            shown=masked_only_by(tenant.policy.tier, tier),
            index=index,
            sample=await self._previews.of_documents(tenant, tier) if index.documents else None,
            reason=reason,
            max_reason=MAX_REASON,
            fault=fault,
        )


def _tier(name: str) -> Tier:
    if name not in tuple(Tier):
        raise Problem(400, "There is no such tier", "Choose one on the tenant's page.")
    return Tier(name)


def _version_of(tenant: Tenant) -> str:
    """Differs after every tier change, even one that was undone, so that an outdated form is noticed."""
    return f"{tenant.incarnation.decode()}.{tenant.generation}"


def _back_to(request: web.Request, tenant: Tenant) -> web.Response:
    request[SESSION].notices[tenant.name] = f"The tier is now {TIERS[tenant.policy.tier].title}."
    return redirect(f"/tenants/{tenant.name}")
