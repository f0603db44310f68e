"""The pages that only read: the list of tenants, and each one's data map."""

from typing import Any

from aiohttp import web

from coatcheck.detect.categories import Tier
from coatcheck.errors import Refusal
from coatcheck.memory.store import IndexedStore
from coatcheck.shield.policy.policy import TENANT_NAME
from coatcheck.store.tenants.records import Tenant, UnknownTenant
from coatcheck.web import fields
from coatcheck.web.guards import form_of
from coatcheck.web.previews import MAX_CHARACTERS, Previews, View
from coatcheck.web.rendering import SESSION, page
from coatcheck.web.wording import describe_event

_TENANTS_SHOWN = 100
_EXAMPLES = {
    "text": (
        "Ilka Brandvold cannot reach the VPN from 10.20.4.17. Her password is Tr0ub4dor&3. "
        "Write to ilka@acme.example or call +49 30 901820."
    ),
    "record": """{"type": "record", "table": "asset", "fields": {
  "model": "ThinkPad X1",
  "serial_number": "PF3K9Z2Q",
  "assigned_to": "Ilka Brandvold",
  "purchase_cost": 1849,
  "notes": "Pickup: call +49 30 901820."
}}""",
}


async def tenant_of(request: web.Request, store: IndexedStore) -> Tenant:
    if not TENANT_NAME.fullmatch(name := request.match_info["tenant"]):
        raise UnknownTenant
    return await store.tenants.get(name)


class Pages:
    def __init__(self, store: IndexedStore, previews: Previews) -> None:
        self._store = store
        self._previews = previews

    async def tenants(self, request: web.Request) -> web.Response:
        names, wanted = await self._store.tenants.names(), request.query.get("q", "").strip()
        matching = [name for name in names if wanted.lower() in name.lower()]
        loaded = await self._store.tenants.load(matching[:_TENANTS_SHOWN], fresh=True)
        return page(
            request,
            "tenants",
            tiers={name: each.policy.tier if isinstance(each, Tenant) else None for name, each in loaded.items()},
            rebuilding=await self._store.rebuilds.due(),
            total=len(names),
            left_out=len(matching) - len(loaded),
            wanted=wanted,
        )

    async def data_map(self, request: web.Request) -> web.Response:
        return await self._data_map(request, await tenant_of(request, self._store))

    async def preview(self, request: web.Request) -> web.Response:
        tenant, form = await tenant_of(request, self._store), await form_of(request)
        text = _EXAMPLES.get(form.get("example", "")) or form.get("text", "")
        if len(text) > MAX_CHARACTERS:
            return await self._data_map(request, tenant, text, fault=f"Give up to {MAX_CHARACTERS:,} characters.")
        if not text.strip():
            return await self._data_map(request, tenant, fault="Write or paste something first, or try an example.")
        try:
            views = await self._previews.of_text(tenant, text)
        except Refusal as refusal:
            if refusal.retryable:
                raise
            return await self._data_map(request, tenant, text, fault=f"This would be refused: {refusal.message}.")
        return await self._data_map(request, tenant, text, views)

    async def live(self, request: web.Request) -> web.Response:
        """The parts of a tenant's page that its script refreshes: the tier, the index and the audit trail."""
        return page(request, "live", **await self._live_values(await tenant_of(request, self._store)))

    async def _data_map(
        self,
        request: web.Request,
        tenant: Tenant,
        text: str = "",
        views: dict[Tier, View] | None = None,
        fault: str | None = None,
    ) -> web.Response:
        return page(
            request,
            "data_map",
            status=422 if fault else 200,
            **await self._live_values(tenant),
            sizes=await self._store.mask_lists.sizes(tenant.name),
            tables=fields.own_tables(tenant.policy),
            asset_defaults=fields.asset_defaults(tenant.policy.tier),
            notice=request[SESSION].notices.pop(tenant.name, None),
            text=text,
            views=views,
            fault=fault,
        )

    async def _live_values(self, tenant: Tenant) -> dict[str, Any]:
        if (index := await self._store.rebuilds.status(tenant.name)) is None:
            raise UnknownTenant
        return {
            "name": tenant.name,
            "policy": tenant.policy,
            "index": index,
            "failures": await self._store.rebuilds.failures(tenant.name) if index.failed else {},
            "trail": [
                (event, describe_event(event)) for event in await self._store.pending.recent_changes(tenant.name)
            ],
        }
