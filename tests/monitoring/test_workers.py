import json
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support.pipeline import said, unique, until
from tests.support.provider import rejecting


def series(workers):
    pages = [urllib.request.urlopen(f"{w.url}/metrics").read().decode() for w in (workers.shield, workers.provider)]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    return {(sample.name, *sample.labels.items()) for family in families for sample in family.samples}


async def test_names_that_callers_and_providers_choose_make_no_series(workers, wire, tenant, provider, model):
    assert said(await wire.ask(tenant, model.chat("hello")))
    await until(lambda: any(name == "coatcheck_redis_bytes" for name, *_ in series(workers)))
    before = series(workers)
    responses = [
        await wire.ask(unique("t"), model.chat("hello")),
        await wire.ask(tenant, model.chat("hello"), provider=unique("p")),
        await wire.ask(tenant, model.chat("hello"), api=unique("a")),
        await wire.ask(tenant, provider.model(rejecting(418, code="novel")).chat("hello")),
    ]
    codes = [response["error"]["code"] for response in responses]
    assert codes == ["unknown_tenant", "unknown_provider", "invalid_request", "novel"]
    assert series(workers) == before


async def test_logs_are_json_lines_with_the_request_id(workers, wire, tenant, provider, model):
    def messages(response):
        lines = (workers.shield.child.output() + workers.provider.child.output()).splitlines()
        return {line["message"] for line in map(json.loads, lines) if line.get("id") == response["id"]}

    answered = await wire.ask(tenant, model.chat("hello"))
    failed = await wire.ask(tenant, provider.model(rejecting(400)).chat("hello"))
    refused = await wire.ask(tenant, model.chat("hello"), provider="absent")
    assert messages(answered) == {"masked", "restored"}
    assert "provider call failed" in messages(failed)
    assert await until(lambda: messages(refused)) == {"refused"}


async def test_a_refusal_keeps_the_trace_context(wire, client, model):
    traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
    options = {"provider": "absent", "headers": {"traceparent": traceparent}}
    response = await client.request("openai.chat", model.chat("hello"), **options)
    assert response.error.code == "unknown_provider"
    await wire.await_responses([response.id])
    assert wire.headers[response.id]["traceparent"] == traceparent.encode()
