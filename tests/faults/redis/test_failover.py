"""A primary that moves, under Sentinel or behind one address."""

import asyncio
from contextlib import contextmanager

import pytest

from coatcheck.client.tiers import change_tier
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.policy import Policy
from tests.support.pipeline import run_cli, said, unique, until
from tests.support.replicas import OneAddress, Sentinel, command, promote, replicate, twin_of

STAGES = ["mask", "unmask", "control"]


@pytest.fixture
def replica(stack, workers, tmp_path):
    """Afterwards, the stack's own Redis is the primary again, with the replica's data."""
    workers.shield.stop()
    with twin_of(stack.redis, tmp_path / "replica") as server:
        replicate(server, stack.redis)
        yield server
        promote(server)
        stack.redis.start()
        replicate(stack.redis, server)
        promote(stack.redis)


@contextmanager
def worker_with(workers, env):
    worker = workers.start(STAGES, **env)
    try:
        yield worker
    finally:
        worker.child.kill()


async def assert_all_served_through(fault, wire, tenant, model):
    """Sends requests, each with a new value, before, during and after `fault`."""
    texts = {}

    async def keep_sending():
        while True:
            text = f"{unique('user')}@example.org"
            texts[await wire.publish(tenant, model.chat(text))] = text
            await asyncio.sleep(0.02)

    sending = asyncio.create_task(keep_sending())
    await until(lambda: len(model.calls) > 5)
    await fault()
    before = len(model.calls)
    await until(lambda: len(model.calls) > before + 20)
    sending.cancel()
    assert list(map(said, await wire.await_responses(texts))) == list(texts.values())
    assert len(model.calls) == len(texts)


async def test_sentinel_fails_over_and_nothing_is_refused(stack, wire, workers, tenant, model, replica, tmp_path):
    with Sentinel(tmp_path / "sentinel", stack.redis) as sentinel, worker_with(workers, sentinel.env):
        await asyncio.to_thread(sentinel.await_replica)

        async def kill_the_primary():
            stack.redis.kill()
            await until(lambda: sentinel.primary_port == replica.port)

        await assert_all_served_through(kill_the_primary, wire, tenant, model)
        assert run_cli(stack.env | sentinel.env, "tenant", "set", tenant, "--locale", "de").returncode == 0


async def test_a_planned_failover_loses_no_handle_and_no_change(stack, wire, workers, tenant, model, replica, tmp_path):
    with Sentinel(tmp_path / "sentinel", stack.redis) as sentinel, worker_with(workers, sentinel.env):
        await asyncio.to_thread(sentinel.await_replica)

        async def fail_over():
            command(sentinel, "SENTINEL", "FAILOVER", "mymaster")
            await until(lambda: command(replica, "INFO", "replication")["role"] == "master")
            confirmation = await change_tier(stack.settings.kafka, tenant, "identities", actor="test", reason=None)
            assert confirmation.held_back is None
            await until(lambda: sentinel.primary_port == replica.port)
            await asyncio.sleep(2)

        await assert_all_served_through(fail_over, wire, tenant, model)
        assert command(replica, "HLEN", f"coatcheck:{tenant}:handles") >= sum("⟦" in call.text for call in model.calls)
        assert "@" in model.calls[-1].text


async def test_workers_follow_a_failover_behind_one_address(stack, wire, workers, tenant, model, replica):
    async with OneAddress(stack.redis) as address:
        with worker_with(workers, address.env) as worker:

            async def fail_over():
                command(stack.redis, "FAILOVER")
                await until(lambda: command(replica, "INFO", "replication")["role"] == "master")
                await until(lambda: not worker.is_ready())
                address.target = replica

            await assert_all_served_through(fail_over, wire, tenant, model)
            await until(worker.is_ready)


async def test_workers_leave_a_former_primary_that_still_takes_writes(stack, wire, workers, tenant, model, replica):
    async with OneAddress(stack.redis) as address:
        with worker_with(workers, address.env):
            await wire.ask(tenant, model.chat("hello"))
            promote(replica)
            address.target = replica

            async def stores_in_the_new_primary():
                await wire.ask(tenant, model.chat(f"{unique('user')}@example.org"))
                return command(replica, "HLEN", f"coatcheck:{tenant}:handles")

            await until(stores_in_the_new_primary)


async def test_a_confirmed_change_binds_on_a_replica_that_never_got_it(stack, wire, workers, store, model, replica):
    await store.tenants.create(name := unique("t"), Policy(tier="off"), actor="test")
    async with OneAddress(stack.redis) as address:
        with worker_with(workers, address.env):
            await wire.ask(name, model.chat("hello"))
            promote(replica)
            await change_tier(stack.settings.kafka, name, "identities_and_values", actor="test", reason=None)
            stack.redis.kill()
            address.target = replica
            assert (await wire.ask(name, model.chat("maren@example.org")))["error"]["code"] == "policy_outdated"
    assert [call.text for call in model.calls] == ["hello"]


async def test_a_change_that_is_lost_before_it_is_witnessed_is_made_again(store, tenant, monkeypatch):
    parts = [f"coatcheck:{tenant}:{part}" for part in ("tenant", "edits")]
    older = {part: await store.redis.dump(part) for part in parts}
    witness = store.guard.witness

    async def fail_over_first(name):
        while older:
            part, dump = older.popitem()
            await store.redis.restore(part, 0, dump, replace=True)
        await witness(name)

    monkeypatch.setattr(store.guard, "witness", fail_over_first)
    assert await store.editor.apply(tenant, Change(locale="de"), actor="test") == {"locale": {"from": "en", "to": "de"}}
    current = await store.tenants.get(tenant)
    assert (current.policy.locale, current.hold) == ("de", None)


async def test_by_default_an_outage_of_30_seconds_refuses_nothing(stack, wire, tenant, model):
    async def outage():
        stack.redis.kill()
        await asyncio.sleep(30)
        await asyncio.to_thread(stack.redis.start)

    await assert_all_served_through(outage, wire, tenant, model)
