"""Whatever one tenant's data does to Redis, the others are served."""

import asyncio
import secrets

from coatcheck.shield.policy.changes import Change
from coatcheck.store.redis.names import key
from tests.support.pipeline import run_cli, said, unique, until

MAIL = "Write to maren@example.org"


async def test_a_command_that_redis_rejects_fails_its_request_alone(wire, workers, store, cli, tenant, model):
    await store.redis.set(key(tenant, "handles"), "not a hash")
    workers.shield.stop()
    ids = [await wire.publish(name, model.chat(MAIL)) for name in ("demo", tenant, "demo")]
    workers.ensure()
    before, broken, after = await wire.await_responses(ids)
    await store.redis.delete(key(tenant, "handles"))
    assert (said(before), said(after)) == (MAIL, MAIL)
    assert (broken["error"]["code"], broken["error"]["message"]) == (
        "store_error",
        "Redis rejected a command: WRONGTYPE",
    )


async def test_a_vector_that_redis_rejects_stalls_no_reply(wire, store, memory, tenant, model):
    await store.redis.set(key(tenant, "vectors:1"), "not a vector set")
    assert (await memory.ask("put", document="d", text="The printer is jammed")).error.code == "store_error"
    assert said(await wire.ask("demo", model.chat(MAIL))) == MAIL
    await store.redis.delete(key(tenant, "vectors:1"))
    assert await store.rebuilds.failures(tenant) == {"store_error": 1}
    await memory.answer("delete", document="d")


async def test_a_tenant_over_its_quota_is_refused_only_what_needs_room(stack, wire, workers, memory, tenant, model):
    env = {"COATCHECK_REDIS__TENANT_QUOTA": "300KB"}
    workers.shield.stop()
    workers.shield = workers.start(["mask", "unmask"], **env)
    try:
        assert said(await wire.ask(tenant, model.chat(MAIL))) == MAIL
        puts = [await memory.ask("put", document=f"d{n}", text="jam " * 5000) for n in range(20)]
        codes = [put.error and put.error.code for put in puts]
        assert 5 <= codes.count(None) <= 15
        assert set(codes) == {None, "quota_exceeded"}
        assert (await wire.ask(tenant, model.chat("new@example.org")))["status"] == 507
        assert said(await wire.ask(tenant, model.chat(MAIL))) == MAIL
        assert (await wire.ask("demo", model.chat("new@example.org")))["status"] == 200
        assert f"tenant {tenant}: it has used 0.3 MB of its 0.3 MB" in run_cli(stack.env | env, "status").stdout

        await asyncio.gather(*(memory.answer("delete", document=f"d{n}") for n in range(20)))

        async def is_served():
            return (await wire.ask(tenant, model.chat("new@example.org")))["status"] == 200

        await until(is_served)
    finally:
        workers.shield.stop()


async def test_by_default_a_flood_of_new_values_leaves_room_for_others(wire, store, tenant, model):
    limit = 2 * (await store.info("memory"))["used_memory"] + 4_000_000
    await store.redis.config_set("maxmemory", limit)
    try:
        status = 200
        while status == 200:
            flood = " ".join(f"{secrets.token_hex(30)}@{secrets.token_hex(30)}.org" for _ in range(3000))
            status = (await wire.ask(tenant, model.chat(flood), keep_handles=True))["status"]
        assert status == 507
        assert (await wire.ask("demo", model.chat(f"{unique('user')}@example.org")))["status"] == 200
    finally:
        await store.redis.config_set("maxmemory", 0)
        await store.eraser.erase_tenant(tenant, actor="test", reason=None)


async def test_deleting_and_erasing_work_when_redis_is_full(wire, store, cli, memory, tenant, model):
    await store.editor.apply(tenant, Change(people=[{"id": "u-1", "names": ["Tarek Mansouri"]}]), actor="test")
    await memory.put(d="Tarek Mansouri is back")
    await store.redis.config_set("maxmemory", 1)
    try:
        assert said(await wire.ask(tenant, model.chat("nothing to store"))) == "nothing to store"
        await memory.answer("delete", document="d")
        assert cli("erase", tenant, "--person", "u-1", "--reason", "asked").stdout.startswith("Erased handles: 1;")
        assert cli("erase", tenant, "--everything", "--yes").returncode == 0
        assert await store.redis.keys(key(tenant, "*")) == []
    finally:
        await store.redis.config_set("maxmemory", 0)
