"""The dashboards and alerts on a real Prometheus, while everything that they show happens."""

import asyncio
import json
import re

import pytest

from coatcheck.store.redis.names import key
from dashboards.build import DIRECTORY
from tests.support.memory import mail
from tests.support.pipeline import said
from tests.support.provider import Gate, completion, rejecting

# Making this happen takes more directory entries than a test should load.
STAYS_AT_ZERO = {"Tenants evicted", "Lost records"}


def panel_queries():
    for path in DIRECTORY.glob("*.json"):
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel.get("targets", ()):
                yield panel["title"], target["expr"].replace("$__rate_interval", "30s")


def saying(text):
    async def script(call):
        return completion(text)

    return script


async def traffic(client, provider):
    async def ask(model, text="hello", **options):
        return await client.request("openai.chat", model.chat(text), **options)

    assert all(map(said, await asyncio.gather(*(ask(provider.model(), mail(number)) for number in range(20)))))
    assert said(await ask(provider.model(saying("Ask ⟦Person#0123456789ab⟧"))))
    assert (await ask(provider.model(rejecting(503, {"retry-after-ms": "1"})))).error
    assert (await ask(provider.model(rejecting(401)))).error.code == "provider_auth"
    assert (await ask(provider.model(), provider="absent")).error.code == "unknown_provider"


async def erasure(client, model, store):
    await store.eraser.erase(await store.eraser.find_value(client.tenant, "user1@example.org"), actor="t", reason=None)
    assert said(await client.request("openai.chat", model.chat(mail(1))))


async def flood(wire, tenant, provider, prometheus):
    model = provider.model(gate := Gate(saying("done")))
    try:
        ids = [await wire.publish(tenant, model.chat("and so on " * 360_000)) for _ in range(8)]
        await prometheus.sees("rate(coatcheck_parked_requests_total[30s]) > 0")
    finally:
        gate.is_open = True
    await wire.await_responses(ids)


async def rebuild(memory, prometheus):
    await memory.fill(5)
    await memory.put(plain="nothing to mask")
    memory.embedder.rejects = lambda text: text == mail(0)
    await memory.set_tier("off")
    await prometheus.sees('coatcheck_rebuild_documents{state="failed"} > 0')
    await memory.reaches(lambda status: status.remaining < status.documents)
    await prometheus.scrapes()


async def damage(client, model, store, prometheus):
    tenant = key(client.tenant, "tenant")
    await store.redis.hset(tenant, mapping={"vocabulary": "damaged", "version": "next"})
    assert said(await client.request("openai.chat", model.chat("hello")))
    await store.redis.hset(tenant, mapping={"changed": 1, "version": "older"})
    assert (await client.request("openai.chat", model.chat("hello"))).error.code == "policy_outdated"
    await prometheus.sees('ALERTS{alertname="CoatcheckTenantHeldBack", alertstate="firing"}')


async def outage(client, model, stack):
    stack.redis.stop()
    try:
        assert (await client.request("openai.chat", model.chat("hello"))).error.code == "store_unavailable"
    finally:
        stack.redis.start()


@pytest.fixture
async def loaded(prometheus, stack, store, wire, client, provider, model, memory):
    await prometheus.scrapes()
    try:
        await traffic(client, provider)
        await prometheus.scrapes()
        await erasure(client, model, store)
        await flood(wire, client.tenant, provider, prometheus)
        await rebuild(memory, prometheus)
        await damage(client, model, store, prometheus)
    finally:
        await store.eraser.erase_tenant(client.tenant, actor="test", reason=None)
    await store.tenants.create(client.tenant, actor="test")
    await outage(client, model, stack)
    await prometheus.scrapes()
    return prometheus


async def test_every_panel_has_data_and_every_alert_has_its_series(loaded):
    histories = {(title, query): loaded.history(query) for title, query in panel_queries()}
    assert [panel for panel, values in histories.items() if not values] == []
    assert {title for (title, _), values in histories.items() if not any(values)} <= STAYS_AT_ZERO

    # promtool's tests invent their series, so they would pass with a name or label that no worker has.
    rules = [rule for group in loaded.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    selectors = {found for rule in rules for found in re.findall(r"\w+\{.*?\}|coatcheck_\w+", rule["query"])}
    assert [selector for selector in selectors if not loaded.history(selector)] == []
    for firing in ('alertname="CoatcheckProviderUnauthorized"', 'reason="store_unavailable"'):
        await loaded.sees(f'ALERTS{{{firing}, alertstate="firing"}}')
