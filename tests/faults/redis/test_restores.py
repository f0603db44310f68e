"""Redis from a backup: what was confirmed since either holds, or its tenant is not served."""

import asyncio
import json

import pytest
from aiokafka.admin import AIOKafkaAdminClient

from coatcheck.kafka.connection import connected
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.policy import Policy
from coatcheck.store.redis.names import key
from tests.support.backups import back_up, restore
from tests.support.pipeline import said, unique, until

MAIL = "Write to maren@example.org"


@pytest.fixture
def backup(stack, tmp_path):
    return lambda: back_up(stack.redis, tmp_path / "backup.rdb")


async def test_the_runbook_for_a_restore_ends_with_the_right_data(
    stack, wire, workers, store, cli, memory, tenant, model, backup
):
    handle = said(await wire.ask(tenant, model.chat("Ilka Brandvold"), keep_handles=True))
    await memory.put(kept="The printer is jammed", deleted="Toner is low", late="The VPN drops")
    file = backup()
    await memory.answer("delete", document="deleted")
    await memory.change(hidden_terms=["Kestrelwing"])
    restore(stack.redis, file)

    refused = await wire.ask(tenant, model.chat(f"{handle}, Kestrelwing"))
    assert refused["error"]["code"] == (await memory.ask("delete", document="late")).error.code == "policy_outdated"
    assert (await wire.ask("demo", model.chat("hello")))["status"] == 200
    assert f"tenant {tenant}: Redis has an older copy" in cli("status").stdout
    assert "hidden_terms: added: 1" in cli("audit", tenant, "--since", "1d").stdout
    again = cli("tenant", "load-hidden-terms", tenant, "-", input="Kestrelwing\n")
    assert f"{tenant} is held back" in again.stderr
    assert cli("tenant", "confirm", tenant).stdout == f"{tenant} is served again.\n"
    del wire.responses[refused["id"]]
    assert cli("dead-letters", "replay", "--tenant", tenant, "--reason", "policy_outdated").stdout == "Replayed 2.\n"

    assert said((await wire.await_responses([refused["id"]]))[0]) == "Ilka Brandvold, Kestrelwing"
    assert not [call for call in model.calls if "Kestrelwing" in call.text]
    await memory.rebuilt()
    assert (await memory.search())[0] == {"kept"}
    assert tenant not in cli("status").stdout.partition("Problems")[2]


async def test_commands_see_a_lost_change_with_no_worker_running(stack, wire, workers, store, cli, model, backup):
    await store.tenants.create(name := unique("t"), Policy(tier="off"), actor="test")
    file = backup()
    assert cli("tenant", "set-tier", name, "identities_and_values").returncode == 0
    workers.shield.stop()
    restore(stack.redis, file)
    assert f"tenant {name}: Redis has an older copy" in cli("status").stdout

    restore(stack.redis, file)
    assert f"{name} is held back" in cli("tenant", "set", name, "--region", "GB").stderr
    workers.ensure()
    assert f"{name} is held back" in cli("tenant", "set-tier", name, "identities").stderr
    assert (await wire.ask(name, model.chat(MAIL)))["error"]["code"] == "policy_outdated"
    assert model.calls == []


async def test_deletions_and_erasures_are_applied_again_before_the_first_request(
    stack, wire, store, cli, memory, client, tenant, model, backup
):
    await store.tenants.create(gone := unique("t"), actor="test")
    await memory.change(people=[{"id": "u-1", "names": ["Tarek Mansouri"], "usernames": ["tmansouri"]}])
    handle = said(await wire.ask(tenant, model.chat("Tarek Mansouri"), keep_handles=True))
    await memory.put(kept="The printer is jammed", deleted="Toner is low")
    file = backup()
    await memory.answer("delete", document="deleted")
    assert cli("erase", tenant, "--person", "u-1").returncode == 0
    assert cli("erase", gone, "--everything", "--yes").returncode == 0
    restore(stack.redis, file)

    assert (await client.request("handles.resolve", {"handles": [handle]})).body["values"] == {handle: None}
    assert (await memory.search())[0] == {"kept"}
    assert (await store.mask_lists.sizes(tenant))["people"] == 0
    assert (await wire.ask(gone, model.chat("hello")))["error"]["code"] == "unknown_tenant"
    assert await store.redis.keys(key(gone, "*")) == []
    events = [json.loads(line)["event"] for line in cli("audit", tenant, "--json").stdout.splitlines()]
    assert events.count("erased") == 1


async def test_repeating_a_lost_load_does_not_undo_the_erasure_that_followed_it(stack, store, tenant, backup):
    people = Change(people=[{"id": "u-1", "names": ["Tarek Mansouri"]}, {"id": "u-2", "names": ["Maren Quistorp"]}])
    file = backup()
    await store.editor.apply(tenant, people, actor="test")
    await store.eraser.erase(await store.eraser.find_person(tenant, "u-1"), actor="test", reason=None)
    restore(stack.redis, file)
    assert await store.editor.apply(tenant, people, actor="test") == {"people": {"added": 1, "updated": 0}}


async def test_an_erasure_on_an_older_copy_holds_on_a_newer_one(stack, wire, store, client, tenant, model, tmp_path):
    older = back_up(stack.redis, tmp_path / "older.rdb")
    handle = said(await wire.ask(tenant, model.chat("maren@example.org"), keep_handles=True))
    await store.tenants.create(later := unique("t"), actor="test")
    newer = back_up(stack.redis, tmp_path / "newer.rdb")
    restore(stack.redis, older)
    await store.eraser.erase(await store.eraser.find_value(tenant, "Maren@example.org"), actor="test", reason=None)
    assert await store.eraser.erase_tenant(later, actor="test", reason=None)
    restore(stack.redis, newer)
    assert (await client.request("handles.resolve", {"handles": [handle]})).body["values"] == {handle: None}
    assert (await wire.ask(later, model.chat("hello")))["error"]["code"] == "unknown_tenant"


async def test_generations_only_rise(stack, store, tenant, backup):
    file = backup()
    for _ in range(3):
        await store.editor.rebuild(tenant, from_scratch=True, actor="test")
    for _ in range(2):
        announced = (await store.tenants.get(tenant)).generation
        restore(stack.redis, file)
        await store.editor.confirm(tenant, actor="test")
        assert (await store.tenants.get(tenant)).generation > announced


async def test_a_document_whose_vectors_the_backup_lacks_is_indexed(stack, memory, backup):
    memory.embedder.holds = lambda text: True
    putting = asyncio.create_task(memory.put(d="The printer is jammed"))
    await until(lambda: memory.embedder.calls)
    file = backup()
    memory.embedder.release()
    await putting
    restore(stack.redis, file)
    await until(lambda: memory.exact("The printer is jammed"))


async def test_a_document_that_was_put_again_keeps_its_new_vector_through_a_restart(stack, memory):
    await memory.put(d="The printer is jammed")
    await memory.put(d="Toner is low")
    stack.redis.kill()
    stack.redis.start()
    assert await memory.exact("Toner is low") == ["d"]


async def test_a_person_who_is_loaded_again_after_an_erasure_stays(store, tenant):
    person = Change(people=[{"id": "u-1", "names": ["Tarek Mansouri"]}])
    await store.editor.apply(tenant, person, actor="test")
    await store.eraser.erase(await store.eraser.find_person(tenant, "u-1"), actor="test", reason=None)
    await store.editor.apply(tenant, person, actor="test")
    await store.redis.delete("coatcheck:erasures-applied")
    await store.guard.compare()
    assert (await store.mask_lists.sizes(tenant))["people"] == 1


async def test_a_tenant_that_the_backup_lacks_is_named_and_begins_anew_held_back(stack, wire, cli, model, backup):
    file = backup()
    assert cli("tenant", "create", name := unique("t")).returncode == 0
    restore(stack.redis, file)
    assert (await wire.ask(name, model.chat(MAIL)))["error"]["code"] == "policy_outdated"
    assert f"tenant {name}: Redis has lost the tenant" in cli("status").stdout
    assert f"{name} is held back" in cli("tenant", "create", name, "--tier", "off").stderr
    assert (await wire.ask(name, model.chat(MAIL)))["error"]["code"] == "policy_outdated"
    assert model.calls == []


async def test_no_clock_decides_whether_a_tenant_is_current(wire, store, tenant, model):
    """The release before this one numbered changes by the clock of whoever made them."""
    an_hour_ahead = 1000 * (await store.redis.time())[0] * 1000 + 3_600_000_000
    await store.eraser.erase_tenant(tenant, actor="test", reason=None)
    await wire.producer.send_and_wait("ai.tenant-versions", b"%d" % an_hour_ahead, tenant.encode())
    await store.tenants.create(tenant, actor="test")
    await store.guard.compare()
    assert said(await wire.ask(tenant, model.chat(MAIL))) == MAIL


async def test_workers_witness_what_kafka_lacks(workers, store, tenant):
    await store.redis.hincrby(key(tenant, "tenant"), "changed", 5)

    async def is_witnessed():
        await store.journal.catch_up()
        return store.guard.witnessed(tenant) == (6, True)

    await until(is_witnessed)


async def test_a_change_is_not_confirmed_without_kafka(stack, cli, tenant):
    done = cli.func(stack.env | {"COATCHECK_KAFKA__SERVERS": "127.0.0.1:1"}, "tenant", "set", tenant, "--locale", "de")
    assert (done.returncode, done.stdout, "Kafka, which witnesses" in done.stderr) == (1, "", True)


async def test_erasures_hold_after_their_topic_was_made_anew(stack, store, cli, memory, backup):
    await memory.put(first="The printer is jammed", second="Toner is low")
    await memory.answer("delete", document="first")
    await store.guard.compare()
    file = backup()
    async with connected(AIOKafkaAdminClient, stack.settings.kafka) as admin:
        await admin.delete_topics(["ai.erasures"])
    await until(lambda: "created" in cli("topics", "apply").stdout)
    assert "ai.erasures was made anew" in cli("status").stdout
    for document in ("second", *map(str, range(30))):  # past the offset that the backup has
        await memory.answer("delete", document=document)
    restore(stack.redis, file)
    assert (await memory.search())[0] == set()
