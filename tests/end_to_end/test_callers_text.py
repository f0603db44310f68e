"""Ids and reasons are scanned with all that the tenant knows, before any of our own records shows them."""

import pytest

from coatcheck.client.tiers import change_tier
from coatcheck.shield.policy.changes import Change
from tests.support.pipeline import said, until

KNOWN = Change(
    people=[
        {"id": "u-1", "names": ["Jan Quiberg"], "usernames": ["jquiberg"]},
        {"id": "u-2", "names": ["王小明"]},
    ],
    hidden_terms=["Project Merlin", "goshawk"],
)
REASON = "jan quiberg (jquiberg) and 王小明 asked, for goshawk"
WORDS = ("quiberg", "王小明", "merlin", "goshawk", "osprey", "vexmoor")


async def assert_nothing_shows(wire, workers, tenant):
    for topic in ("ai.audit", "ai.requests.masked", "ai.replies.masked", "ai.dead-letters", "ai.erasures"):
        text = "".join(each.value.decode() for each in await wire.records(topic) if each.key == tenant.encode())
        assert [word for word in WORDS if word in text.lower()] == [], topic
    assert [word for word in WORDS if word in workers.logs().lower()] == []


@pytest.mark.parametrize("tier", ["off", "identities_and_values"])
async def test_ids(stack, wire, workers, store, cli, tenant, model, tier):
    await store.editor.apply(tenant, KNOWN, actor="test", tier=tier)
    for id in (
        "project-merlin",
        "ProjectMerlin7",
        "goshawk",
        "jquiberg-17",
        "jan.quiberg",
        "projectmerlin",
        "ticketjquiberg",
        "order-17",
    ):
        assert said(await wire.ask(tenant, model.chat("hello"), id=f"{id}-{tenant[2:]}")) == "hello"
        assert (await wire.ask(tenant, model.chat("hello"), id=id, colour="red"))["error"]["code"] == "unknown_field"
        del wire.responses[id]
    await wire.ask(
        tenant, {"handles": ["⟦Person#0123456789ab⟧"], "reason": REASON}, api="handles.resolve", id="goshawk"
    )
    await assert_nothing_shows(wire, workers, tenant)
    assert await wire.dead_letters(tenant=tenant, id="order-17")
    assert "unknown_field" in cli("dead-letters", "show", "goshawk", "--tenant", tenant).stdout


async def test_reasons(stack, wire, workers, store, cli, tenant):
    await store.editor.apply(tenant, KNOWN, actor="test", reason=REASON)
    await change_tier(stack.settings.kafka, tenant, "off", actor="test", reason=REASON)
    await store.editor.apply(tenant, Change(hidden_terms=["osprey"]), actor="test", reason=f"osprey: {REASON}")
    assert cli("erase", tenant, "--value", "vexmoor", "--reason", f"vexmoor: {REASON}").returncode == 0
    assert cli("erase", tenant, "--everything", "--yes", "--reason", REASON).returncode == 0
    trail = await until(lambda: "tenant_erased" in (told := cli("audit", tenant).stdout) and told)
    assert trail.count("[Person] ([User]) and [Person] asked, for [Term]") == 5
    await assert_nothing_shows(wire, workers, tenant)
