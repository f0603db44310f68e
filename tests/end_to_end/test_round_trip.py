import asyncio
import json
import time
import urllib.request

import confluent_kafka
import pytest
from aiohttp import web

from coatcheck import Client, CoatcheckError
from coatcheck.dialects.dialect import INSTRUCTION
from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.shield.policy.policy import Policy
from tests.support.pipeline import said, unique, until
from tests.support.provider import Gate, completion

TICKET = "Ilka Brandvold (ilka@fjordlab.example.org) cannot print."


async def test_the_provider_sees_handles_and_the_caller_sees_values(wire, tenant, model):
    response = await wire.ask(tenant, model.chat(TICKET), id="r-1")
    person, email = (replacement["placeholder"] for replacement in response["anonymization"]["replacements"])
    assert model.calls[0].body["messages"] == [
        {"role": "system", "content": INSTRUCTION},
        {"role": "user", "content": f"{person} ({email}) cannot print."},
    ]
    assert response == {
        "id": "r-1",
        "tenant": tenant,
        "status": 200,
        "body": completion(TICKET),
        "error": None,
        "anonymization": {
            "enabled": True,
            "replacements": [
                {"original": "Ilka Brandvold", "placeholder": person, "category": "Person"},
                {"original": "ilka@fjordlab.example.org", "placeholder": email, "category": "Email"},
            ],
        },
    }


@pytest.mark.parametrize(
    ("tier", "visible", "listed"),
    [("off", True, None), ("identities", True, 1), ("identities_and_values", False, 2)],
)
async def test_tiers(wire, store, model, tier, visible, listed):
    await store.tenants.create(name := unique("t"), Policy(tier=tier), actor="test")
    response = await wire.ask(name, model.chat(f"{TICKET} PIN: 4471"))
    seen = model.calls[0].text
    assert ("Ilka" in seen, "4471" in seen, "ilka@" in seen) == (False, False, visible)
    assert said(response) == f"{TICKET} PIN: ⟦withheld⟧"
    assert (response["anonymization"] and len(response["anonymization"]["replacements"])) == listed


async def test_nothing_found_is_an_empty_list(wire, tenant, model):
    assert (await wire.ask(tenant, model.chat("hello")))["anonymization"] == {"enabled": True, "replacements": []}


async def test_a_tenant_can_leave_originals_out(wire, store, model):
    await store.tenants.create(name := unique("t"), Policy(list_originals=False), actor="test")
    response = await wire.ask(name, model.chat(TICKET))
    assert said(response) == TICKET
    assert "lka" not in json.dumps(response["anonymization"])


async def test_embeddings_carry_the_same_handles(client, model):
    await client.request("openai.chat", model.chat("Maren Quistorp"))
    response = await client.request("openai.embeddings", {"model": model.name, "input": ["Maren Quistorp", "laptop"]})
    assert model.calls[1].body["input"] == [model.calls[0].text, "laptop"]
    assert [item["index"] for item in response.body["data"]] == [0, 1]


async def test_kept_handles_restore_when_they_are_carried_back_in(client, model):
    kept = await client.request("openai.chat", model.chat(TICKET), keep_handles=True)
    assert "lka" not in kept.model_dump_json()
    assert said(await client.request("openai.chat", model.chat(said(kept)))) == TICKET
    assert model.calls[1].raw == model.calls[0].raw


async def test_each_reply_has_its_own_requests_spelling(client, model):
    spellings = ["Ilka@Fjordlab.example.org", "ilka@fjordlab.example.org"]
    responses = await asyncio.gather(*(client.request("openai.chat", model.chat(text)) for text in spellings))
    assert list(map(said, responses)) == spellings
    assert model.calls[0].text == model.calls[1].text


async def test_reply_to(stack, wire, tenant, model):
    topic = f"ai.responses.{tenant}"
    refused = await wire.ask(tenant, model.chat(TICKET), reply_to=topic)
    assert (refused["error"]["code"], model.calls) == ("unknown_reply_topic", [])

    await apply_topics(stack.settings.kafka, [topic])
    async with Client(tenant, settings=stack.settings, reply_to=topic) as client:
        response = await client.request("openai.chat", model.chat(TICKET))
    assert said(response) == TICKET
    assert response.id.encode() not in b"".join(record.value for record in await wire.records("ai.responses"))


async def test_after_the_deadline_the_provider_is_not_called(wire, tenant, model):
    late = await wire.ask(tenant, model.chat(TICKET), deadline=time.time() - 1)
    assert (late["status"], late["error"]["code"], model.calls) == (504, "deadline_exceeded", [])
    assert (await wire.ask(tenant, model.chat(TICKET), deadline=time.time() + 60))["status"] == 200


async def test_hundreds_of_slow_calls_hold_up_nothing(wire, tenant, provider, model):
    slow = provider.model(gate := Gate())
    ids = [await wire.publish(tenant, slow.chat(f"user{number}@example.org")) for number in range(500)]
    await until(lambda: len(slow.calls) == 500)
    assert said(await wire.ask(tenant, model.chat(TICKET))) == TICKET
    gate.is_open = True
    assert list(map(said, await wire.await_responses(ids))) == [f"user{number}@example.org" for number in range(500)]


async def test_a_large_request(client, model):
    text = "\n".join(f"line {number}: mail from user{number}@example.org was delayed" for number in range(20_000))
    assert said(await client.request("openai.chat", model.chat(text))) == text
    assert "@" not in model.calls[0].text


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
async def test_another_languages_client(stack, wire, tenant, model, compression):
    producer = confluent_kafka.Producer({"bootstrap.servers": stack.kafka.address, "compression.type": compression})
    ids = [unique("r") for _ in range(12)]
    for partition, id in enumerate(ids):
        envelope = {"id": id, "tenant": tenant, "api": "openai.chat", "body": model.chat(TICKET * 5)}
        producer.produce(
            "ai.requests", json.dumps(envelope), key=tenant if partition % 2 else None, partition=partition
        )
    assert producer.flush(20) == 0
    assert set(map(said, await wire.await_responses(ids))) == {TICKET * 5}


async def test_a_providers_error_is_restored_for_the_caller(client, provider):
    async def complain(call):
        return web.json_response({"error": {"message": f"bad: {call.text}", "code": "invalid_value"}}, status=400)

    response = await client.request("openai.chat", provider.model(complain).chat(TICKET))
    assert (response.status, response.body) == (400, None)
    assert (response.error.code, response.error.message) == ("invalid_value", f"bad: {TICKET}")


async def test_an_unreachable_provider(client, model):
    response = await client.request("openai.chat", model.chat(TICKET), provider="dead")
    assert (response.status, response.error.code, response.error.retryable) == (502, "provider_unreachable", True)


async def test_trace_context_passes_from_request_to_response(wire, client, model):
    traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    response = await client.request("openai.chat", model.chat("hello"), headers={"traceparent": traceparent})
    await wire.await_responses([response.id])
    assert wire.headers[response.id].keys() == {"traceparent", "coatcheck-correlation"}
    assert wire.headers[response.id]["traceparent"] == traceparent.encode()


async def test_the_client_drops_duplicates_and_other_tenants_responses(wire, client, provider):
    slow = provider.model(gate := Gate())
    waiting = asyncio.create_task(client.request("openai.chat", slow.chat("mine"), id="same"))
    await until(lambda: slow.calls)
    await wire.ask("demo", provider.model().chat("theirs"), id="same")
    await wire.publish(client.tenant, slow.chat("mine"), id="same")
    gate.is_open = True
    assert said(await waiting) == "mine"
    assert said(await client.request("openai.chat", slow.chat("next"))) == "next"


async def test_the_client_gives_up_with_a_reason(client, provider):
    with pytest.raises(CoatcheckError, match=r"no response within 0\.3 s"):
        await client.request("openai.chat", provider.model(gate := Gate()).chat("hello"), timeout=0.3)
    gate.is_open = True


async def test_workers_serve_metrics_and_health(workers, client, model):
    await client.request("openai.chat", model.chat(TICKET))
    assert urllib.request.urlopen(f"{workers.shield.url}/healthz").status == 200
    assert (
        'coatcheck_findings_total{category="Email"}'
        in urllib.request.urlopen(f"{workers.shield.url}/metrics").read().decode()
    )
