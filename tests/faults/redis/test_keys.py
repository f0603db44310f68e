"""Master keys, and a Redis that may evict."""

import pytest

from coatcheck.shield.keys import generate_key
from tests.support.pipeline import run_cli, said, until


@pytest.mark.parametrize("stage", ["mask", "unmask"])
async def test_a_worker_with_another_key_does_not_start(stack, workers, stage):
    workers.shield.stop()
    done = run_cli(stack.env | {"COATCHECK_MASTER_KEY": generate_key()}, "worker", stage)
    assert (done.returncode, "opens none of the tenants" in done.stderr) == (1, True)
    assert "partitions assigned" not in done.stderr


async def test_a_rotation_that_skips_its_first_step_does_not_start(stack, workers):
    keys = f"{generate_key()},{stack.env['COATCHECK_MASTER_KEY']}"
    done = run_cli(stack.env | {"COATCHECK_MASTER_KEY": keys}, "worker", "mask")
    assert (done.returncode, "first give every worker OLD,NEW" in done.stderr) == (1, True)


async def test_no_tenant_is_created_under_a_wrong_key(stack, workers):
    done = run_cli(stack.env | {"COATCHECK_MASTER_KEY": generate_key()}, "tenant", "create", "stray")
    assert (done.returncode, "opens none of the tenants" in done.stderr) == (1, True)


async def test_status_names_a_wrong_key(stack, workers):
    assert "opens none of the tenants" in run_cli(stack.env | {"COATCHECK_MASTER_KEY": generate_key()}, "status").stdout


async def test_the_master_key_rotates_under_load_and_no_handle_changes(stack, wire, workers, tenant, model):
    old, new = stack.env["COATCHECK_MASTER_KEY"], generate_key()
    handle = said(await wire.ask(tenant, model.chat("Ilka Brandvold"), keep_handles=True))

    async def run_with(keys):
        ids = [await wire.publish(tenant, model.chat("Ilka Brandvold")) for _ in range(20)]
        workers.shield.stop()
        workers.shield = workers.start(["mask", "unmask"], COATCHECK_MASTER_KEY=keys)
        assert set(map(said, await wire.await_responses(ids))) == {"Ilka Brandvold"}

    try:
        await run_with(f"{new},{old}")
        assert run_cli(stack.env | {"COATCHECK_MASTER_KEY": f"{new},{old}"}, "rotate-key").stdout.startswith(
            "Rewrapped"
        )
        await run_with(new)
        assert said(await wire.ask(tenant, model.chat(handle))) == "Ilka Brandvold"
        assert {call.text for call in model.calls} == {handle}
    finally:
        workers.shield.stop()
        run_cli(stack.env | {"COATCHECK_MASTER_KEY": f"{old},{new}"}, "rotate-key")


async def test_workers_refuse_a_redis_that_may_evict(workers, store, cli):
    await store.redis.config_set("maxmemory-policy", "allkeys-lru")
    try:
        assert "Redis may evict handles" in cli("worker", "unmask").stderr
        await until(lambda: not workers.shield.child.running)
        assert "Redis may evict handles" in workers.shield.log.read_text()
    finally:
        await store.redis.config_set("maxmemory-policy", "noeviction")
