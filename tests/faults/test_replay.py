"""Replaying dead letters overtakes no later write, and pays for nothing twice."""

import asyncio
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from coatcheck.client.tiers import change_tier
from coatcheck.errors import Refusal
from coatcheck.operations.dead_letters import Selection
from coatcheck.operations.replay import replay_letters
from coatcheck.shield.policy.changes import Change
from tests.support.pipeline import said, unique, until


async def texts_of(memory):
    return {each["document"]: each["text"] for each in (await memory.answer("search", query="any"))["results"]}


async def test_the_runbook_for_a_redis_outage_ends_with_the_right_data(stack, wire, store, cli, memory, tenant, model):
    await store.editor.apply(tenant, Change(hidden_terms=["falcon"]), actor="test")
    await memory.put(rewritten="first", removed="first", untouched="first")
    stack.redis.kill()
    refused = await asyncio.gather(
        memory.ask("delete", document="rewritten"),
        memory.ask("put", document="removed", text="stale"),
        memory.ask("put", document="untouched", text="second"),
    )
    retried, hidden, waiting = unique("r"), "falcon-1", unique("r")
    for id in (retried, hidden, waiting, waiting):
        later = datetime.now(UTC) + timedelta(hours=1)
        await wire.publish(tenant, model.chat(id), id=id, deadline=later.isoformat())
    await wire.await_responses([retried, hidden, waiting])
    assert {response.error.code for response in refused} == {"store_unavailable"}
    await asyncio.to_thread(stack.redis.start)

    await memory.put(rewritten="newest")
    await memory.answer("delete", document="removed")
    await wire.poll(0.5)
    wire.responses.clear()
    for id in (retried, hidden):
        await wire.ask(tenant, model.chat(id), id=id)

    told = cli("dead-letters", "replay", "--reason", "store_unavailable", "--since", "2h", "--tenant", tenant).stdout
    assert told.startswith("Replayed 4.\n")
    assert "Skipped 2: its id has been answered since" in told
    assert "Skipped 1: the same message as another letter" in told
    assert said((await wire.await_responses([waiting]))[0]) == waiting
    assert len(model.calls) == 3

    async def is_right():
        return await texts_of(memory) == {"rewritten": "newest", "untouched": "second"}

    await until(is_right)


async def test_a_put_past_its_deadline_stores_nothing(memory, client):
    past = datetime.now(UTC) - timedelta(seconds=1)
    response = await client.request("memory.put", {"document": "d", "text": "late"}, deadline=past)
    assert (response.error.code, (await memory.status()).documents) == ("deadline_exceeded", 0)


async def test_a_replayed_tier_change_does_not_undo_a_later_one(stack, workers, store, cli):
    name = unique("t")
    with pytest.raises(Refusal, match="no such tenant"):
        await change_tier(stack.settings.kafka, name, "off", actor="test", reason="a trial")
    await store.tenants.create(name, actor="test")
    assert cli("dead-letters", "replay", "--tenant", name, "--dry-run").stdout == "Would replay 1.\n"
    await change_tier(stack.settings.kafka, name, "identities", actor="test", reason=None)
    assert "Skipped 1: the tenant has been changed since" in cli("dead-letters", "replay", "--tenant", name).stdout


async def test_a_replay_keeps_the_headers(wire, store, cli, model):
    name, id, trace = unique("t"), unique("r"), b"00-" + b"a" * 32 + b"-" + b"b" * 16 + b"-01"
    envelope = {"id": id, "tenant": name, "api": "openai.chat", "body": model.chat("hello")}
    await wire.producer.send("ai.requests", json.dumps(envelope).encode(), headers=[("traceparent", trace)])
    await wire.await_responses([id])
    await store.tenants.create(name, actor="test")
    wire.responses.clear()
    assert cli("dead-letters", "replay", id).stdout == "Replayed 1.\n"
    assert said((await wire.await_responses([id]))[0]) == "hello"
    assert wire.headers[id] == {"traceparent": trace}


async def replay(stack, store, tenant):
    letters = replay_letters(stack.settings.kafka, store, Selection(tenant=tenant), again=False, dry_run=False)
    return Counter([outcome async for outcome in letters])


async def test_two_replays_at_once_send_each_letter_once(stack, wire, store, model):
    name = unique("t")
    await wire.await_responses([await wire.publish(name, model.chat("hello")) for _ in range(300)])
    await store.tenants.create(name, actor="test")
    first, second = await asyncio.gather(replay(stack, store, name), replay(stack, store, name))
    assert first[None] + second[None] == 300


async def test_an_erased_tenants_letters_do_not_reach_the_next_of_its_name(stack, wire, store, tenant, model):
    await wire.ask(tenant, model.chat("hello"), provider="absent")
    await store.eraser.erase_tenant(tenant, actor="test", reason=None)
    await asyncio.sleep(0.002)
    await store.tenants.create(tenant, actor="test")
    assert await replay(stack, store, tenant) == {"its tenant has been erased since": 1}
