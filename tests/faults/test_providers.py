"""A provider worker that dies mid-stream, and providers that are flooded or dead."""

import urllib.request
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiokafka.partitioner import DefaultPartitioner

from coatcheck import StreamFailed
from coatcheck.client import stream as streams
from coatcheck.kafka.cluster.topics import topic_specs
from coatcheck.kafka.consuming.reader import history
from tests.support.pipeline import said, unique, until
from tests.support.provider import DONE, Gate, Pause, chunk, in_turn, streaming

KEY = "sk-operators-own-4471"


@pytest.fixture
def provider_worker(workers):
    """Replaces the provider worker with one that has further settings."""

    def replace(**settings):
        workers.provider.stop()
        workers.provider = workers.start(["provider"], **settings)
        workers.ensure()
        return workers.provider

    yield replace
    workers.provider.stop()


def neighbour_of(tenant):
    """Another tenant on the same partition."""
    partitions = list(range(topic_specs()["ai.requests"].partitions))
    while True:
        name = unique("t")
        if len({DefaultPartitioner()(each.encode(), partitions, partitions) for each in (name, tenant)}) == 1:
            return name


async def test_kill_9_mid_stream_ends_the_stream_with_an_error(workers, client, provider, monkeypatch):
    monkeypatch.setattr(streams, "_SILENCE_WHEN_REDONE", 0.3)
    model = provider.model(
        in_turn(
            lambda call: streaming(call, [chunk("The first "), Pause()]),
            lambda call: streaming(call, [chunk("A second "), chunk("attempt.", "stop"), DONE]),
        )
    )
    events = aiter(client.stream("openai.chat", model.chat("hi"), timeout=60))
    assert await anext(events) == chunk("The first ")
    workers.provider.child.kill()
    workers.ensure()
    with pytest.raises(StreamFailed, match="502 stream_interrupted") as caught:
        await anext(events)
    assert caught.value.response.error.retryable


async def test_a_flood_at_a_stalled_provider_holds_up_nobody_and_is_answered(
    provider_worker, wire, store, provider, tenant, model
):
    settings = {
        "COATCHECK_PROVIDERS__DEFAULT__TENANT_CONCURRENCY": "50",
        "COATCHECK_PROVIDERS__DEAD__URL": provider.url,
    }
    worker, stalled = provider_worker(**settings), provider.model(gate := Gate())
    texts = [f"user{number}@example.org" for number in range(900)]
    flood = [await wire.publish(tenant, stalled.chat(text)) for text in texts]
    parked = b'coatcheck_parked_requests_total{provider="default"} 350.0'
    await until(lambda: parked in urllib.request.urlopen(f"{worker.url}/metrics").read())

    # One tenant's requests share a partition whatever their provider.
    assert said(await wire.ask(tenant, model.chat("another provider"), provider="dead")) == "another provider"
    await store.tenants.create(neighbour := neighbour_of(tenant), actor="test")
    assert said(await wire.ask(neighbour, model.chat("another tenant"))) == "another tenant"
    assert len(stalled.calls) == 50

    gate.is_open = True
    assert list(map(said, await wire.await_responses(flood))) == texts
    assert len(stalled.calls) == 900


async def test_a_providers_key_reaches_no_caller_topic_or_log(stack, provider_worker, workers, wire, provider, tenant):
    started = datetime.now(UTC)
    provider_worker(COATCHECK_PROVIDERS__DEFAULT__KEY_ENV="PROVIDER_KEY", PROVIDER_KEY=KEY)

    async def quoting(call):
        return web.json_response({"error": {"message": call.headers["Authorization"]}}, status=int(call.text))

    model = provider.model(quoting)
    for status in (400, 401):
        assert (await wire.ask(tenant, model.chat(str(status))))["status"] == status
    assert KEY in model.calls[0].headers["Authorization"]
    for topic in ("ai.replies.masked", "ai.responses", "ai.dead-letters"):
        async for record in history(stack.settings.kafka, topic, since=started):
            assert KEY.encode() not in record.value
    assert KEY not in workers.logs()
