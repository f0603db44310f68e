import json
import re

import pytest

from coatcheck.shield.policy.changes import Change
from coatcheck.store.redis.names import key
from tests.support.pipeline import said, unique, until
from tests.support.provider import Gate

PEOPLE = [
    {"id": "u-1", "names": ["Jan Bergquist"], "emails": ["jan@example.org", "jb@home.example"]},
    {"id": "u-2", "names": ["Jan Bergquist"], "emails": ["jan2@example.org"]},
    {"id": "u-3", "names": ["Maren Quistorp"], "usernames": ["mquistorp"]},
]


@pytest.fixture
def handle_of(client, model):
    async def ask(content):
        return said(await client.request("openai.chat", model.chat(content), keep_handles=True))

    return ask


@pytest.fixture
def resolve(client):
    async def ask(*handles):
        return list((await client.request("handles.resolve", {"handles": handles})).body["values"].values())

    return ask


async def test_an_erased_value_stays_erased_in_flight_and_when_it_comes_again(
    wire, cli, provider, tenant, handle_of, resolve
):
    erased, other = await handle_of("DE06 1203 9999 0055 5123 45"), await handle_of("other@example.org")
    slow = provider.model(gate := Gate())
    in_flight = await wire.publish(tenant, slow.chat("DE06120399990055512345"))
    await until(lambda: slow.calls)

    done = cli("erase", tenant, "--value", "-", input="de06-1203-9999-0055-5123-45\n")
    assert done.stdout.startswith("Erased handles: 1;")
    assert "ai.requests (in clear), for at most 6 h" in done.stdout
    gate.is_open = True
    [late] = await wire.await_responses([in_flight])
    assert (said(late), late["unresolved"]) == (erased, [erased])
    assert "0055" not in json.dumps(late["anonymization"])

    again = await handle_of("DE06 1203 9999 0055 5123 45")
    assert await resolve(erased, other, again) == [None, "other@example.org", "DE06 1203 9999 0055 5123 45"]


async def test_erasing_a_person_takes_all_their_forms_and_spares_a_namesake(store, client, tenant, handle_of, resolve):
    await store.editor.apply(tenant, Change(people=PEOPLE, data_map={"t": {"fields": {"who": "person"}}}), actor="test")
    await client.request("memory.put", {"document": "d-1", "text": "Mail JAN@example.org"})

    async def pointer(id):
        return json.loads(await handle_of([{"type": "record", "table": "t", "fields": {"who": id}}]))["fields"]["who"]

    jan = [await pointer("u-1"), await handle_of("jan@example.org"), await handle_of("jb@home.example")]
    spared = [await pointer("u-2"), await handle_of("jan2@example.org")]
    traces = await store.eraser.find_person(tenant, "jan@example.org")
    assert traces.documents == ["d-1"]
    await store.eraser.erase(traces, actor="dpo", reason=None)
    assert await resolve(*jan, *spared) == [None, None, None, "Jan Bergquist", "jan2@example.org"]

    surname = (await handle_of("Frau Quistorp")).removeprefix("Frau ")
    await store.eraser.erase(await store.eraser.find_person(tenant, "u-3"), actor="dpo", reason=None)
    assert await resolve(surname) == [None]
    assert "quistorp" not in await handle_of("unlock mquistorp")


async def test_an_erasure_unmasks_nothing_in_the_next_rebuild(store, memory, tenant, handle_of):
    staff = {"staff": {"fields": {"badge": "identifier"}}}
    await memory.change(people=[{"id": "u-1", "names": ["Tarek Mansouri"], "usernames": ["tmansouri"]}], data_map=staff)
    await handle_of([{"type": "record", "table": "staff", "fields": {"badge": "QX-7731"}}])
    await memory.put(note="tarek mansouri (login tmansouri, QX-7731) is in rehab")
    for traces in (await store.eraser.find_person(tenant, "u-1"), await store.eraser.find_value(tenant, "QX-7731")):
        await store.eraser.erase(traces, actor="dpo", reason=None)
    await memory.change(people=PEOPLE)
    await memory.rebuilt()
    assert len(memory.embedder.texts) == 2
    assert not re.search("tarek|mansouri|7731\\)", " ".join(memory.embedder.texts))


async def test_erasing_a_tenant(cli, wire, store, client, tenant, handle_of, resolve):
    handle = await handle_of("Ilka Brandvold")
    await client.request("memory.put", {"document": "d-1", "text": "Ilka Brandvold"})
    assert "confirm with --yes" in cli("erase", tenant, "--everything", input="").stderr
    assert cli("erase", tenant, "--everything", "--yes", "--actor", "dpo").returncode == 0
    assert await store.redis.keys(key(tenant, "*")) == []
    assert (await client.request("memory.search", {"query": "x"})).error.code == "unknown_tenant"

    await store.tenants.create(tenant, actor="test")
    assert await resolve(handle) == [None]
    assert await handle_of("Ilka Brandvold") != handle

    async def announced():
        return [
            record
            for record in await wire.records("ai.vectors")
            if record.key == tenant.encode() and b'"erase"' in record.value
        ]

    assert await until(announced)


async def test_older_tenants_are_moved_up_only_when_told(cli, workers, store, tmp_path):
    old, middle = unique("t"), unique("t")
    (tmp_path / "tenants.csv").write_text(f"tenant,installed\n{old},2026-01-05\n{middle},2026-10-01\n")
    assert cli("tenant", "import", tmp_path / "tenants.csv").returncode == 0
    listed = cli("tenant", "migrate", old, middle).stdout
    assert [line.split()[:2] for line in listed.splitlines()[1:3]] == [[old, "off"], [middle, "identities"]]
    assert (await store.tenants.get(old)).policy.tier == "off"

    assert cli("tenant", "migrate", old, "--apply", "--actor", "ops").returncode == 0
    assert [(await store.tenants.get(name)).policy.tier for name in (old, middle)] == [
        "identities_and_values",
        "identities",
    ]
    latest = (await store.pending.recent_changes(old))[0]
    assert (latest.event, latest.actor, latest.details["tier"]["from"]) == ("tier_changed", "ops", "off")
    assert "reason: is required for the tier off" in cli("tenant", "set-tier", old, "off").stderr
