import json
import urllib.request

import pytest

from coatcheck.shield.policy.changes import Change
from coatcheck.store.redis.names import key
from tests.support.pipeline import said, unique, until

MAREN = {
    "id": "u-17",
    "names": ["Maren Quistorp"],
    "usernames": ["mquistorp"],
    "emails": ["maren@fjordlab.example.org"],
}


@pytest.fixture
def change(wire, tenant):
    async def publish(**fields):
        event = {"id": unique("e"), "tenant": tenant, "actor": "hr-sync", **fields}
        await wire.producer.send("ai.tenant-changes", json.dumps(event).encode(), tenant.encode())
        return (await wire.await_responses([event["id"]]))[0]

    return publish


@pytest.fixture
def seen(wire, tenant, model):
    async def ask(content):
        response = await wire.ask(tenant, model.chat(content))
        return model.calls[-1].text if response["status"] == 200 else response["error"]["code"]

    return ask


async def audit_of(wire, tenant, event):
    events = [json.loads(record.value) for record in await wire.records("ai.audit")]
    return [each for each in events if (each["tenant"], each["event"]) == (tenant, event)]


async def test_changes_bind_on_every_worker(wire, workers, change, tenant, model):
    second = workers.start(["mask"])
    try:
        await until(lambda: second.is_ready() and workers.shield.is_ready())
        for round in range(4):
            term = f"heron{round}"
            assert (await change(hidden_terms=[term]))["status"] == 200
            ids = [unique("r") for _ in range(12)]
            for partition, id in enumerate(ids):
                request = {"id": id, "tenant": tenant, "api": "openai.chat", "body": model.chat(f"about {term}")}
                await wire.producer.send("ai.requests", json.dumps(request).encode(), partition=partition)
            assert set(map(said, await wire.await_responses(ids))) == {f"about {term}"}
        assert '"masked"' in second.log.read_text()
    finally:
        second.stop()
    assert not [call for call in model.calls if "heron" in call.text]


async def test_a_renamed_person_keeps_their_handle_and_one_who_left_stays_masked(wire, tenant, model, change, seen):
    assert (await change(people=[MAREN]))["body"] == {"changed": {"people": {"added": 1, "updated": 0}}}
    handle = await seen("maren quistorp")
    await change(people=[{"id": "u-17", "names": ["Maren Lindqvar"]}])
    await change(people=[{"id": "u-18", "names": ["Tomas Okwuosa"]}], replace=True)
    assert await seen("maren lindqvar") == await seen("maren quistorp") == handle != "maren quistorp"
    assert said(await wire.ask(tenant, model.chat(handle))) == "Maren Lindqvar"


async def test_an_identifier_is_masked_in_later_requests_also_after_a_restart(workers, change, seen):
    await change(data_map={"staff": {"fields": {"number": "classified", "disabled": "classified"}}})
    assert await seen("badge E-48213, yes") == "badge E-48213, yes"
    record = {"type": "record", "table": "staff", "fields": {"number": "E-48213", "disabled": "yes"}}
    handle = json.loads(await seen([record]))["fields"]["number"]
    assert await seen("badge E-48213, yes") == f"badge {handle}, yes"
    workers.shield.stop()
    workers.ensure()
    assert await seen("badge e-48213, yes") == f"badge {handle}, yes"


async def test_a_large_directory_is_read_on_the_side(store, tenant, seen):
    people = [
        {"id": number, "names": [f"zed quux{'abcdefghij'[number % 10]}"], "usernames": [f"zq{number}x"]}
        for number in range(20_000)
    ]
    await store.editor.apply(tenant, Change(people=people), actor="test")
    assert (await seen("unlock zq19999x")).startswith("unlock ⟦User#")


async def test_changes_are_audited_and_stored_without_values(stack, wire, tenant, change):
    await change(people=[MAREN], hidden_terms=["Kestrelwing"], allow_attachments=True, reason="Asked by Maren Quistorp")
    [event] = await until(lambda: audit_of(wire, tenant, "tenant_changed"))
    assert (event["actor"], event["reason"]) == ("hr-sync", "Asked by [Person]")
    assert event["details"] == {
        "allow_attachments": {"from": False, "to": True},
        "hidden_terms": {"added": 1, "removed": 0},
        "people": {"added": 1, "updated": 0},
    }
    stored = b"".join(path.read_bytes() for path in stack.redis.directory.rglob("*") if path.is_file()).lower()
    assert (b"quistorp" in stored, b"kestrelwing" in stored) == (False, False)


async def test_a_bad_change_is_answered_and_dead_lettered(wire, change):
    response = await change(data_map={"staff": {"fields": {"number": "Pasport"}}})
    assert (response["status"], "data_map.staff.fields.number" in response["error"]["message"]) == (422, True)
    assert await until(lambda: wire.dead_letters(id=response["id"], stage="control"))


async def test_an_unreadable_vocabulary_masks_more(workers, store, tenant, change, seen):
    await change(vocabulary=["Zorbek Flintar"])
    assert await seen("Zorbek Flintar") == "Zorbek Flintar"
    await store.redis.hset(key(tenant, "tenant"), mapping={"vocabulary": "damaged", "version": "next"})
    assert (await seen("Zorbek Flintar")).startswith("⟦Person#")
    assert b"coatcheck_vocabulary_fallbacks_total 1.0" in urllib.request.urlopen(f"{workers.shield.url}/metrics").read()


async def test_an_unreadable_directory_or_policy_refuses(store, tenant, seen):
    await store.redis.hset(key(tenant, "people"), "slot", "damaged")
    assert await seen("hello") == "directory_unreadable"
    await store.redis.hset(key(tenant, "tenant"), mapping={"policy": "damaged", "version": "next"})
    assert await seen("hello") == "policy_unreadable"


async def test_resolving_handles_is_audited(wire, tenant, seen):
    handle, unknown = await seen("Ilka Brandvold"), "⟦Person#000000000000⟧"
    body = {"handles": [handle, unknown], "actor": "mailer", "reason": "send the reminder"}
    assert (await wire.ask(tenant, body, api="handles.resolve"))["body"] == {
        "values": {handle: "Ilka Brandvold", unknown: None}
    }
    [event] = await audit_of(wire, tenant, "handles_resolved")
    assert (event["actor"], event["details"]["handles"]) == ("mailer", [unknown[1:-1], handle[1:-1]])
    assert (await wire.ask("demo", body, api="handles.resolve"))["body"]["values"][handle] is None

    guesses = {"handles": [handle, *(f"⟦Person#{number:012x}⟧" for number in range(11))]}
    assert (await wire.ask(tenant, guesses, api="handles.resolve"))["error"]["code"] == "unknown_handles"


async def test_the_audit_counts_what_each_request_had_masked(wire, tenant, model):
    id = (await wire.ask(tenant, model.chat("Ilka Brandvold, a@example.org, b@example.org")))["id"]
    [event] = await until(lambda: audit_of(wire, tenant, "requests_masked"))
    assert event["details"]["requests"] == [{"id": id, "masked": {"Person": 1, "Email": 2}}]


async def test_scan_with_a_tenant_shows_what_the_pipeline_does(cli, tenant, change, seen):
    await change(people=[MAREN])
    assert cli("scan", "--tenant", tenant, input="unlock mquistorp").stdout.split()[-4:] == [
        "7",
        "16",
        "User",
        "mquistorp",
    ]
    record = json.dumps({"type": "record", "table": "asset", "fields": {"owner": "u-17", "serial": "8HX2KL3"}})
    assert cli("scan", "--tenant", tenant, input=record).stdout == await seen(record) + "\n"
