"""Events on ai.tier-changes, and the audit trail."""

import json
from datetime import UTC, datetime

import pytest

from coatcheck.operations.audit_trail import audit_trail
from tests.support.pipeline import unique, until


@pytest.fixture
def publish(wire, tenant):
    async def send(tier, **fields):
        event = {"id": unique("e"), "tenant": tenant, "tier": tier, "actor": "maren", **fields}
        wire.responses.pop(event["id"], None)
        await wire.producer.send("ai.tier-changes", json.dumps(event).encode(), event["tenant"].encode())
        [response] = await wire.await_responses([event["id"]])
        return response

    return send


async def trail_with(stack, tenant, wanted):
    async def read():
        events = [event async for event in audit_trail(stack.settings.kafka, tenant)]
        return any(event.event == wanted for event in events) and events

    return await until(read)


async def test_a_change_binds_the_next_request_and_is_audited(stack, wire, tenant, model, publish, cli):
    started = datetime.now(UTC)
    await wire.ask(tenant, model.chat("Ilka Brandvold, ilka@example.org"))
    response = await publish("off", reason="Asked for by Ottoline Vexley")
    await wire.ask(tenant, model.chat("Ilka Brandvold, ilka@example.org"), id=f"second-{tenant}")
    assert ["ilka@" in call.text for call in model.calls] == [False, True]

    [event] = [each for each in await trail_with(stack, tenant, "tier_changed") if each.event == "tier_changed"]
    assert event.details == response["body"]["changed"] == {"tier": {"from": "identities_and_values", "to": "off"}}
    assert (event.actor, started < event.time < datetime.now(UTC)) == ("maren", True)
    assert event.reason.startswith("Asked for by ")

    table = cli("audit", tenant, "--requests").stdout
    [line] = [line for line in table.splitlines() if "tier_changed" in line]
    assert all(part in line for part in ("maren", "Asked for by", "tier: identities_and_values -> off"))
    assert f"second-{tenant}: 1 Person" in table
    assert "Requests: 2. Masked in them: 1 Email, 2 Person." in table
    assert not [word for word in ("Brandvold", "ilka@", "Vexley") if word in table]
    earlier = cli("audit", tenant, "--json", "--until", started.isoformat()).stdout
    assert [json.loads(line)["event"] for line in earlier.splitlines()] == ["tenant_created"]


async def test_an_event_that_is_refused_changes_nothing(store, tenant, publish):
    for tier, fields, status in [
        ("off", {}, 422),
        ("off", {"reason": " "}, 422),
        ("none", {}, 422),
        ("identities", {"actor": " "}, 422),
        ("identities", {"tenant": "nobody"}, 404),
    ]:
        assert (await publish(tier, **fields))["status"] == status
    assert [event.event for event in await store.pending.recent_changes(tenant)] == ["tenant_created"]


async def test_a_duplicate_or_a_replayed_old_event_changes_nothing(store, tenant, publish):
    events = [("identities_and_values", "same"), ("identities", "down"), ("identities", "down")]
    events += [("identities_and_values", "same"), ("identities_and_values", "up"), ("identities", "down")]
    changed = [bool((await publish(tier, id=f"{id}-{tenant}"))["body"]["changed"]) for tier, id in events]
    assert changed == [False, True, False, False, True, False]
    now = await store.tenants.get(tenant)
    assert (now.policy.tier, now.generation) == ("identities_and_values", 2)
    assert len(await store.pending.recent_changes(tenant)) == 3
