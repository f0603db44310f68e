"""All that release e78efa5 stored still opens, and values keep their handles. See v1/README.md."""

import asyncio
import json
from base64 import b64decode
from pathlib import Path

import pytest
from redis.asyncio import Redis

from coatcheck.agents import STAGES
from tests.support.memory import Embedder
from tests.support.pipeline import Wire, run_cli, said, until
from tests.support.provider import Model

STORED = json.loads((Path(__file__).parent / "v1" / "stored.json").read_text())
ANSWERS = STORED["answers"]
TENANT = ANSWERS["policy"]["tenant"]
HANDLE_OF = {value: handle for handle, value in ANSWERS["values"].items()}


async def load(stack):
    async with Redis.from_url(stack.redis.url) as redis:
        for key, saved in STORED["redis"]["keys"].items():
            await redis.restore(key, saved["milliseconds"], b64decode(saved["dump"]))
        for key in STORED["redis"]["member_of"]:
            await redis.sadd(key, TENANT)
        for fields in STORED["redis"]["pending"]:
            await redis.xadd("coatcheck:pending", fields)
    async with Wire.open(stack.settings.kafka) as wire:
        for message in STORED["kafka"]:
            headers = [(name, b64decode(value)) for name, value in message["headers"]]
            value, key = message["value"].encode(), message["key"].encode()
            await wire.producer.send_and_wait(message["topic"], value, key, headers=headers)


@pytest.fixture(scope="module")
def embedder(provider):
    provider._models[ANSWERS["policy"]["embedding_model"]] = Model(script := Embedder())
    return script


@pytest.fixture(scope="module")
def cli(stack, all_workers, embedder):
    """Commands on a stack that holds the stored tenant. Its worker has the release's master key as a second one."""
    stack.kafka.start()
    stack.redis.start()
    all_workers.stop()
    asyncio.run(load(stack))
    keys = {"COATCHECK_MASTER_KEY": f"{stack.env['COATCHECK_MASTER_KEY']},{STORED['master_key']}"}

    def run(*arguments):
        done = run_cli(stack.env | keys, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    worker = all_workers.start(list(STAGES), **keys)
    try:
        worker.child.wait_until(worker.is_ready)
        yield run
    finally:
        worker.stop()
        run_cli(stack.env | keys, "rotate-key")  # the other tests' workers lack the second key


@pytest.fixture
async def wire(stack, cli):
    async with Wire.open(stack.settings.kafka) as opened:
        yield opened


@pytest.fixture
def ask(wire):
    async def answer(api, **body):
        response = await wire.ask(TENANT, body, api=api)
        assert response["error"] is None
        return response["body"]

    return answer


async def messages(wire, topic, **wanted):
    found = [json.loads(record.value) for record in await wire.records(topic) if record.key == TENANT.encode()]
    return [message for message in found if wanted.items() <= message.items()]


async def last_response(wire, id):
    """The worker may have answered before the test began to listen."""

    async def ended():
        return [each for each in await messages(wire, "ai.responses", id=id) if "status" in each]

    return (await until(ended))[-1]


def test_the_policy_is_whole(cli):
    shown = json.loads(cli("tenant", "show", TENANT))
    lasting = [name for name in ANSWERS["policy"] if name != "handles"]
    assert {name: shown[name] for name in lasting} == {name: ANSWERS["policy"][name] for name in lasting}


async def test_handles_resolve_and_an_erased_one_does_not(ask):
    expected = ANSWERS["values"] | {ANSWERS["erased"]["handle"]: None}
    assert (await ask("handles.resolve", handles=list(expected)))["values"] == expected


async def test_values_keep_their_handles(ask, model):
    # Backwards, so that the learned identifier is met before the record that would teach it again.
    for sample in reversed(ANSWERS["samples"]):
        await ask("openai.chat", **model.chat(sample["content"]))
        assert [handle for handle in sample["handles"] if handle not in model.calls[-1].text] == []

    await ask("openai.chat", **model.chat(f"Zorbek Flintar, {ANSWERS['erased']['value']}"))
    assert model.calls[-1].text.startswith("Zorbek Flintar, ⟦Email#")
    assert ANSWERS["erased"]["handle"] not in model.calls[-1].text


async def test_messages_in_flight_are_answered(wire):
    assert said(await last_response(wire, "v1-request")) == "A request for Ilka Brandvold"
    assert said(await last_response(wire, "v1-reply")) == "A reply for Maren Quistorp"
    assert (await last_response(wire, "v1-put"))["body"] == {"document": "embedded", "indexed": True}
    assert (await last_response(wire, "v1-late-put"))["body"] == {"document": "waiting", "indexed": True}

    assert (await last_response(wire, "v1-stream"))["error"] is None
    events = [each["event"] for each in await messages(wire, "ai.responses", id="v1-stream") if "event" in each]
    text = "".join(event["choices"][0]["delta"].get("content") or "" for event in events)
    assert text == "Events for ILKA@example.com"


async def test_a_pending_audit_event_is_relayed(wire):
    assert await until(lambda: messages(wire, "ai.audit", actor="never relayed"))


async def test_the_rebuild_ends_and_search_finds_the_documents(wire, ask, embedder):
    async def everything():
        answer = await ask("memory.search", query="anything", limit=100)
        return not answer["rebuilding"] and {result["document"] for result in answer["results"]}

    await last_response(wire, "v1-late-put")
    await last_response(wire, "v1-put")
    assert await until(everything) == {"short", "long", "record", "outdated", "embedded", "waiting"}
    assert not [text for text in embedder.texts if "print" in text or "scanner" in text], "stored vectors are kept"

    for document, text in {"short": "Maren Quistorp cannot print.", "outdated": "The codename is heronbeak."}.items():
        best = (await ask("memory.search", query=text))["results"][0]
        assert (best["document"], best["score"] > 0.99) == (document, True)


async def test_a_conversation_that_the_provider_keeps_goes_on(ask, provider):
    async def recalling(call):
        content = [{"type": "output_text", "text": HANDLE_OF["ilka@example.com"], "annotations": []}]
        return {"id": "resp_next", "output": [{"type": "message", "role": "assistant", "content": content}]}

    body = await ask(
        "openai.responses", model=provider.model(recalling).name, input="?", previous_response_id="resp_v1"
    )
    assert body["output"][0]["content"][0]["text"] == "ilka@example.com"


async def test_the_dead_letter_opens_and_replays(cli, wire):
    assert "Too early for Ilka Brandvold" in cli("dead-letters", "show", "v1-refused", "--content")
    cli("dead-letters", "replay", "v1-refused")
    assert said(await last_response(wire, "v1-refused")) == "Too early for Ilka Brandvold"
