"""Runs the release on real Kafka and Redis, and saves what it stores. README.md says how to run this."""

import asyncio
import base64
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

from coatcheck.shield.changes import Change

from coatcheck.local.stack import LocalStack
from coatcheck.store.store import Store
from tests.support.memory import Embedder
from tests.support.pipeline import Wire, Workers, run_cli, until
from tests.support.provider import DONE, Model, StandIn, chunk, echo, streaming

MASTER_KEY = base64.urlsafe_b64encode(b"a throw-away key, for tests only").decode()
TENANT = "release-v1"
INNER_TOPICS = ("ai.requests.masked", "ai.replies.masked", "ai.reembed")

KNOWLEDGE = Change(
    people=[
        {"id": "u-1", "names": ["Maren Quistorp"], "usernames": ["mquistorp"], "emails": ["maren@example.org"]},
        {"id": "u-2", "names": ["Jörg Okwuosa", "Jörg Lindqvar"], "emails": ["jo@example.org", "jl@example.net"]},
    ],
    vocabulary=["Zorbek Flintar"],
    hidden_terms=["Kestrelwing"],
    data_map={"staff": {"fields": {"number": "identifier", "diet": "classified", "boss": "person"}}},
    locale="de",
    phone_regions=["DE"],
    internal_tools=["look_up"],
    embedding_model="v1-embedder",
)
ASSET = {"serial": "8HX2KL3", "asset_tag": "P1000479", "support_group": "Field Crew", "owner": "u-1", "cost": "1299"}
CONTENTS = [
    [{"type": "record", "table": "staff", "fields": {"number": "E-48213", "diet": "vegan", "boss": "u-2"}}],
    [{"type": "record", "table": "asset", "fields": ASSET}],
    "badge e-48213 opens kestrelwing",
    "maren quistorp, mquistorp, MAREN@example.org",
    "joerg lindqvar, jo@example.org, jl@example.net",
    "Ilka Brandvold wrote from ilka@example.com, phone +44 20 7946 0000.",
    "IBAN DE06 1203 9999 0055 5123 45, account number: 55512345, card 4111 1111 1111 1111",
    "host 10.20.30.40 has MAC 00:1A:2B:3C:4D:5E, DNI 12345678Z",
]
DOCUMENTS = {
    "short": {"text": "Maren Quistorp cannot print."},
    "long": {"text": "Ilka Brandvold says that the scanner is jammed again. " * 25},
    "record": {"record": {"table": "asset", "fields": ASSET}},
    "outdated": {"text": "The codename is heronbeak."},
    "deleted": {"text": "This one is deleted."},
}


def chat(content, **fields):
    return {"model": "v1-chat", "messages": [{"role": "user", "content": content}], **fields}


async def answer(call):
    if call.path.endswith("responses"):
        return {"id": "resp_v1", "object": "response", "status": "completed", "output": []}
    if call.body.get("stream"):
        return await streaming(call, [chunk(call.text[:15]), chunk(call.text[15:]), chunk(None, "stop"), DONE])
    return await echo(call)


def encoded(data):
    return None if data is None else base64.b64encode(data).decode()


def saved(record):
    headers = [[name, encoded(value)] for name, value in record.headers]
    key = record.key and record.key.decode()
    return {"topic": record.topic, "key": key, "headers": headers, "value": record.value.decode()}


async def fill(store, wire, model):
    """Gives the tenant its knowledge, handles and documents. Returns what the release said of them."""

    async def ask(api, body, **fields):
        response = await wire.ask(TENANT, body, api=api, **fields)
        assert response["status"] == 200, response
        return response

    await wire.ask(TENANT, chat("Too early for Ilka Brandvold"), id="v1-refused")
    await store.tenants.create(TENANT, actor="fixture")
    await store.editor.apply(TENANT, KNOWLEDGE, actor="fixture")
    samples = []
    for content in CONTENTS:
        replacements = (await ask("openai.chat", chat(content)))["anonymization"]["replacements"]
        samples.append({"content": content, "handles": [each["placeholder"] for each in replacements]})
    handles = [handle for sample in samples for handle in sample["handles"]]
    values = (await ask("handles.resolve", {"handles": handles}))["body"]["values"]

    await ask("openai.chat", chat("gone@example.com"))
    erased = {"value": "gone@example.com", "handle": model.calls[-1].text}
    await store.eraser.erase(await store.eraser.find_value(TENANT, erased["value"]), actor="fixture", reason=None)

    for document, content in DOCUMENTS.items():
        await ask("memory.put", {"document": document, **content})
    await ask("memory.delete", {"document": "deleted"})
    await ask("openai.responses", {"model": "v1-chat", "input": "Write to ilka@example.com"})
    return {"samples": samples, "values": values, "erased": erased}


async def leave_in_flight(store, wire, running):
    """Stops the stages from the last to the first, so that messages wait on each topic. Returns those messages."""

    async def unread(topic):
        return [record for record in await wire.records(topic) if (record.partition, record.offset) not in read[topic]]

    async def mark_read(topic):
        read[topic] = {(record.partition, record.offset) for record in await wire.records(topic)}

    async def await_messages(topic, count, counts=lambda message: True):
        async def have_come():
            return sum(counts(json.loads(record.value)) for record in await unread(topic)) >= count

        await until(have_come)

    read = {}
    running["unmask"].stop()
    for topic in INNER_TOPICS:
        await mark_read(topic)
    await store.editor.apply(TENANT, Change(hidden_terms=["heronbeak"]), actor="fixture")
    await await_messages("ai.reembed", 1)

    await wire.publish(TENANT, chat("A reply for Maren Quistorp"), id="v1-reply")
    await wire.publish(TENANT, chat("Events for ILKA@example.com", stream=True), id="v1-stream")
    await wire.publish(TENANT, {"document": "embedded", "text": "Its vector is back."}, api="memory.put", id="v1-put")
    await await_messages("ai.replies.masked", 3, lambda reply: reply["final"])
    running["provider"].stop()
    await mark_read("ai.requests.masked")

    await wire.publish(TENANT, chat("A request for Ilka Brandvold"), id="v1-request")
    await wire.publish(TENANT, {"document": "waiting", "text": "It has no vector."}, api="memory.put", id="v1-late-put")
    await await_messages("ai.requests.masked", 2)
    running["mask"].stop()
    await store.editor.apply(TENANT, Change(internal_tools=["look_up", "file_away"]), actor="never relayed")

    records = [record for topic in INNER_TOPICS for record in await unread(topic)]
    for topic in ("ai.dead-letters", "ai.tenant-versions"):
        records += [record for record in await wire.records(topic) if record.key == TENANT.encode()]
    return [saved(record) for record in records]


async def dump(redis):
    """The tenant's own keys whole, and its share of the keys that all tenants have in common."""
    own, sets = {}, []
    for key in sorted(name.decode() for name in await redis.keys()):
        if key.startswith((f"coatcheck:{TENANT}:", "coatcheck-memo:")):
            own[key] = {"milliseconds": max(0, await redis.pttl(key)), "dump": encoded(await redis.dump(key))}
        elif await redis.type(key) == b"set" and await redis.sismember(key, TENANT):
            sets.append(key)
    entries = [fields for _, fields in await redis.xrange("coatcheck:pending")]
    pending = [{name.decode(): value.decode() for name, value in fields.items()} for fields in entries]
    return {"keys": own, "member_of": sets, "pending": pending}


async def record(stack, running, model):
    async with Store.open(stack.settings) as store, Wire.open(stack.settings.kafka) as wire:
        answers = await fill(store, wire, model)
        messages = await leave_in_flight(store, wire, running)
        answers["policy"] = json.loads(run_cli(stack.env, "tenant", "show", TENANT).stdout)
        return {"master_key": MASTER_KEY, "redis": await dump(store.redis), "kafka": messages, "answers": answers}


def main():
    with tempfile.TemporaryDirectory() as directory, StandIn() as provider, ExitStack() as stopping:
        provider._models |= {"v1-chat": (model := Model(answer)), "v1-embedder": Model(Embedder())}
        settings = {"COATCHECK_MASTER_KEY": MASTER_KEY}
        stack = stopping.enter_context(
            LocalStack(directory, provider_url=provider.url, workers=False, extra_env=settings)
        )
        running = {
            stages[0]: Workers(stack).start(stages) for stages in (["mask", "control"], ["provider"], ["unmask"])
        }
        for worker in running.values():
            stopping.callback(worker.stop)
        for worker in running.values():
            worker.child.wait_until(worker.is_ready)
        stored = asyncio.run(record(stack, running, model))
    Path(__file__).with_name("stored.json").write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
