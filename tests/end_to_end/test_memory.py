"""Put, delete and search."""

import asyncio
import json

import pytest

from coatcheck import Client
from coatcheck.memory.messages import MAX_DOCUMENT_BYTES, PASSAGE_LENGTH
from tests.support.memory import floats, mail, vector_of
from tests.support.pipeline import unique, until

TICKET = "Ilka Brandvold wrote from ilka@example.org, password: Tulip-4471-x"


async def test_a_document_is_found_as_written_and_is_in_clear_nowhere(memory, store, wire):
    await memory.put(**{"ticket-of-ilka": TICKET, "other": "The printer is jammed"})
    answer = await memory.answer("search", query=TICKET, limit=1)
    found = {"document": "ticket-of-ilka", "text": TICKET, "start": 0, "end": len(TICKET)}
    assert answer == {"results": [found | {"score": pytest.approx(1, abs=0.01)}], "rebuilding": False}

    assert memory.embedder.texts[-1].startswith("⟦Person#")
    stored = b""
    for key in await store.redis.keys(f"coatcheck:{memory.tenant}:*"):
        if await store.redis.type(key) == b"hash":
            stored += b"".join(field + value for field, value in (await store.redis.hgetall(key)).items())
    masked = [
        record.value for record in await wire.records("ai.requests.masked") if record.key == memory.tenant.encode()
    ]
    for seen in (stored, b"".join(masked), json.dumps(memory.embedder.calls).encode()):
        assert seen
        assert not [word for word in (b"Brandvold", b"ilka@", b"of-ilka", b"Tulip-") if word in seen]


async def test_a_record_is_masked_by_the_data_map_wherever_it_stands(memory):
    await memory.change(data_map={"incident": {"fields": {"diagnosis": "classified"}}})
    record = {"table": "incident", "fields": {"diagnosis": "hay fever", "closed": None}}
    for id, body in {"a": {"record": record}, "b": {"text": record | {"type": "record"}}, "c": record}.items():
        assert await memory.answer("put", document=id, **body) == {"document": id, "indexed": True}
    assert ["⟦Field#" in text and "fever" not in text for text in memory.embedder.texts] == [True] * 3
    results = (await memory.answer("search", query="fever"))["results"]
    assert [json.loads(result["text"])["fields"] for result in results] == [record["fields"]] * 3


async def test_a_put_replaces_a_delete_removes_and_both_reach_ai_vectors(memory, wire):
    await memory.put(a="long " * 500)
    await memory.put(a="second")
    assert await memory.exact("second") == ["a"]
    assert await memory.vector_sets() == {1: 1}
    assert await memory.answer("delete", document="a") == {"document": "a"}
    assert await memory.answer("delete", document="never there") == {"document": "never there"}
    assert (await memory.search(), await memory.vector_sets()) == ((set(), False), {})

    events = await memory.events(wire, {"document": "never there"})
    first, second, deletion = (event for event in events if event.get("document") == "a")
    assert [event["type"] for event in (first, second, deletion)] == ["put", "put", "delete"]
    assert first["revision"] < second["revision"] < deletion["revision"]
    assert floats(second["chunks"][0]) == pytest.approx(vector_of("second"))


async def test_a_long_document_is_found_once_by_the_chunk_that_matches(memory):
    text = " ".join(f"{mail(number)}, for Ilka Brandvold." for number in range(2500))
    await memory.put(long=text, short="The printer is jammed")
    chunks = [chunk for chunk in memory.embedder.texts if "printer" not in chunk]
    assert max(map(len, chunks)) <= PASSAGE_LENGTH
    assert not [chunk for chunk in chunks if "@" in chunk or "Ilka" in chunk or chunk.count("⟦") != chunk.count("⟧")]

    best, other = (await memory.answer("search", query=chunks[100]))["results"]
    assert (best["document"], best["text"], other["document"]) == ("long", text, "short")
    await memory.answer("search", query=text[best["start"] : best["end"]])
    assert memory.embedder.texts[-1] == chunks[100]


async def test_a_document_of_nothing_but_a_secret_is_indexed(memory):
    await memory.put(a="sk-proj-" + "a1B2c3D4" * 6)
    assert (memory.embedder.texts, await memory.search()) == (["⟦withheld⟧"], ({"a"}, False))


async def test_a_put_that_masks_as_before_costs_no_call(memory):
    await memory.put(a="password: Tulip-4471-x")
    await memory.put(a="password: Aster-90210-y")
    assert len(memory.embedder.calls) == 1
    [result] = (await memory.answer("search", query="x"))["results"]
    assert result["text"] == "password: Aster-90210-y"


@pytest.mark.parametrize(("api", "body"), [("put", {"text": "second"}), ("delete", {})])
async def test_a_slow_put_does_not_undo_a_later_write(memory, api, body):
    await memory.put(a="before")
    memory.embedder.holds = lambda text: text == "first"
    slow = asyncio.create_task(memory.answer("put", document="a", text="first"))
    await until(lambda: "first" in memory.embedder.texts)
    assert await memory.exact("before") == []
    await memory.answer(api, document="a", **body)
    memory.embedder.release()
    assert await slow == {"document": "a", "indexed": False}
    assert (await memory.exact("first"), await memory.exact("second")) == ([], ["a"] if body else [])


async def test_tenants_do_not_find_each_other_s_documents(memory, stack, store):
    await memory.put(a=TICKET)
    await store.tenants.create(other := unique("t"), actor="test")
    async with Client(other, settings=stack.settings) as client:
        await client.request("memory.delete", {"document": "a"})
        assert (await client.request("memory.search", {"query": TICKET})).body == {"results": [], "rebuilding": False}
    assert await memory.exact(TICKET) == ["a"]


async def test_bad_bodies_are_refused_before_anything_is_stored(memory):
    for api, body in [
        ("put", {"document": "a"}),
        ("put", {"document": "a", "text": " \n"}),
        ("put", {"document": "", "text": "Brandvold"}),
        ("put", {"document": "a", "text": "Brandvold", "record": {"table": "t", "fields": {}}}),
        ("put", {"document": "a", "record": {"fields": "Brandvold"}}),
        ("put", {"document": "a", "text": "ü" * (MAX_DOCUMENT_BYTES // 2 + 1)}),
        ("delete", {"document": "a", "text": "Brandvold"}),
        ("search", {"query": " "}),
        ("search", {"query": "Brandvold", "limit": 101}),
    ]:
        response = await memory.ask(api, **body)
        assert (response.status, "Brandvold" in response.error.message) == (422, False)
    assert ((await memory.status()).documents, memory.embedder.calls) == (0, [])


async def test_a_put_that_the_provider_fails_is_kept_and_search_says_that_it_is_incomplete(memory):
    memory.embedder.rejects = lambda text: text == "unwelcome"
    assert (await memory.ask("put", document="a", text="unwelcome")).error.code == "not_this"
    assert (await memory.ask("search", query="unwelcome")).error.code == "not_this"
    assert await memory.search() == (set(), True)
    await memory.answer("delete", document="a")
    assert await memory.search() == (set(), False)


async def test_vectors_of_other_dimensions_are_refused_until_the_index_is_made_anew(memory, store):
    await memory.put(a="first")
    memory.embedder.dimensions = 32
    assert (await memory.ask("put", document="b", text="second")).error.code == "other_dimensions"
    assert (await memory.ask("search", query="first")).error.code == "other_dimensions"
    await store.editor.rebuild(memory.tenant, from_scratch=True, actor="test")
    await memory.rebuilt()
    assert (await memory.exact("first"), await memory.exact("second")) == (["a"], ["b"])
