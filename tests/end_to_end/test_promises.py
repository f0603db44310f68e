"""The promises that need no fault to be seen. `faults/` has the rest."""

import base64
import json
import logging
import urllib.request

import pytest
from aiohttp import web

from coatcheck import Client
from coatcheck.kafka.cluster.topics import topic_specs
from coatcheck.messages.envelope import MAX_REQUEST_BYTES
from coatcheck.shield.shield import Shield
from coatcheck.store.redis.names import key
from tests.support.core import mask
from tests.support.pipeline import said, unique, until
from tests.support.provider import completion

IBAN = "Pay BE64 9991 2345 6748"


def parts(*content):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": IBAN}, *content]}]}


@pytest.mark.parametrize(
    ("envelope", "body", "status", "code"),
    [
        ({"priority": 1}, {}, 422, "unknown_field"),
        ({"provider": "http://elsewhere.example/v1"}, {}, 422, "unknown_provider"),
        ({"api": "openai.images"}, {}, 422, "invalid_request"),
        ({}, parts({"type": "hologram"}), 422, "unknown_part"),
        ({}, parts({"type": "image_url", "image_url": {"url": "x"}}), 422, "unreadable_content"),
        ({}, {"metadata": json.loads("[" * 200 + "]" * 200)}, 422, "too_deep"),
        ({}, {"stop": "x" * MAX_REQUEST_BYTES}, 413, "too_large"),
        ({"tier": "off"}, {}, 422, "tenant_decides"),
        ({}, {"anonymize": False}, 422, "tenant_decides"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_closed(wire, tenant, model, envelope, body, status, code):
    response = await wire.ask(tenant, model.chat(IBAN) | body, **envelope)
    assert (response["status"], response["error"]["code"], response["body"]) == (status, code, None)
    [letter] = await until(lambda: wire.dead_letters(id=response["id"]))
    assert (letter["reason"], letter["tenant"], letter["stage"]) == (code, tenant, "mask")
    assert letter["origin"].startswith("ai.requests:")
    assert model.calls == []


async def test_closed_for_an_unknown_tenant_and_one_that_redis_lost(wire, store, tenant, model):
    assert (await wire.ask(unique("t"), model.chat(IBAN)))["error"]["code"] == "unknown_tenant"
    assert (await wire.ask(tenant, model.chat("hello")))["status"] == 200
    await store.redis.delete(key(tenant, "tenant"))
    assert (await wire.ask(tenant, model.chat("hello")))["error"]["code"] == "unknown_tenant"
    assert len(model.calls) == 1


async def test_answered_whatever_the_bytes(wire, tenant, model):
    id = unique("r")
    origins = []
    for value in (None, b"\xff\x00", f'{{"id": "{id}", "tenant": "{tenant}", "body": {{"cut'.encode()):
        sent = await wire.producer.send_and_wait("ai.requests", value, tenant.encode())
        origins.append(f"ai.requests:{sent.partition}:{sent.offset}")
    assert (await wire.await_responses([id]))[0]["error"]["code"] == "malformed_json"
    for topic in ("ai.requests.masked", "ai.replies.masked"):
        sent = await wire.producer.send_and_wait(topic, b"garbage")
        origins.append(f"{topic}:{sent.partition}:{sent.offset}")
    for origin in origins:
        assert len(await until(lambda origin=origin: wire.dead_letters(origin=origin))) == 1
    assert said(await wire.ask(tenant, model.chat(IBAN))) == IBAN


async def test_never_the_wrong_person(client, store, model):
    tenant = await store.tenants.get(client.tenant)
    [claim] = mask("Ilka Brandvold", using=Shield(tenant.policy, tenant.mint)).claims
    other = claim.handle._replace(owner=tenant.mint.handle("Person", "someone else").owner)
    await store.redis.hset(key(tenant.name, "handles"), other.id, tenant.mint.entry(other, "Tomas Okwuosa"))

    text = f"Ilka Brandvold is not ⟦{other.id}⟧"
    for _ in range(2):
        assert said(await client.request("openai.chat", model.chat(text))) == "Ilka Brandvold is not Tomas Okwuosa"
    assert model.calls[0].text == model.calls[1].text


async def test_a_reply_restores_only_its_own_requests_handles(client, provider, model):
    await client.request("openai.chat", model.chat("Ilka Brandvold"))
    handle = model.calls[0].text

    async def guess(call):
        return completion(handle)

    response = await client.request("openai.chat", provider.model(guess).chat("Tomas Okwuosa"))
    assert (said(response), response.unresolved) == (handle, [handle])


async def test_tenants_apart(wire, tenant, model):
    for name in (tenant, "demo"):
        await wire.ask(name, model.chat("Ilka Brandvold"))
    ours, theirs = (call.text for call in model.calls)
    assert ours != theirs
    response = await wire.ask("demo", model.chat(ours))
    assert (said(response), response["unresolved"]) == (ours, [ours])


async def test_nothing_on_the_side(stack, wire, workers, store, provider, tenant, caplog):
    planted = ["Wilhelmina Zebrowitz", "wz@quokka.example.net", "NL59ZZZB0612345678", "Xyl0phone!77"]
    text = f"{planted[0]}, {planted[1]}, {planted[2]}, password: {planted[3]}"

    async def complain(call):
        return web.json_response({"error": {"message": call.text}}, status=400)

    model = provider.model()
    caplog.set_level(logging.DEBUG)
    async with Client(tenant, settings=stack.settings) as client:
        assert planted[0] in said(await client.request("openai.chat", model.chat(text), id=planted[1]))
        await client.request("openai.chat", model.chat(text.upper(), user=planted[1], metadata={planted[1]: text}))
        await client.request("openai.chat", provider.model(complain).chat(text))
    await wire.ask(tenant, model.chat(text), id=planted[0], **{planted[1]: 1})
    for field in ("api", "provider", "reply_to", "deadline"):
        await wire.ask(tenant, model.chat(text), **{field: planted[1]})
    last = unique("r")
    for value in (text, json.dumps({"id": last, "tenant": planted[1], "body": text})):
        headers = [("traceparent", text.encode()), ("user", text.encode())]
        await wire.producer.send_and_wait("ai.requests", value.encode(), planted[1].encode(), headers=headers)
    await until(lambda: wire.dead_letters(id=last))

    places = {
        "provider": b"".join(call.raw + str(call.headers).encode() for call in provider.calls),
        "Redis": b"".join(path.read_bytes() for path in stack.redis.directory.rglob("*") if path.is_file()),
        "workers' logs": workers.logs().encode(),
        "client's logs": caplog.text.encode(),
        "metrics": b"".join(
            urllib.request.urlopen(f"{w.url}/metrics").read() for w in (workers.shield, workers.provider)
        ),
    }
    for topic in topic_specs().keys() - {"ai.requests"}:
        records = await wire.records(topic)
        places[f"keys and headers of {topic}"] = repr([(record.key, record.headers) for record in records]).encode()
        if topic != "ai.responses":
            places[topic] = b"".join(record.value or b"" for record in records)
    places["inside dead letters"] = b"".join(base64.b64decode(letter["sealed"]) for letter in await wire.dead_letters())

    assert b'"level":"DEBUG"' in places["workers' logs"]
    assert tenant.encode() in places["Redis"]
    needles = [b"zebrowitz", b"quokka", b"zzzb0612", b"xyl0phone"]
    assert [(place, needle) for place, held in places.items() for needle in needles if needle in held.lower()] == []
