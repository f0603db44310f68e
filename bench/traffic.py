"""Provider traffic: calls in flight, streams, floods and the SDK route."""

import asyncio
import time
import urllib.request
from functools import partial
from itertools import islice

import openai
import orjson
from aiokafka.partitioner import DefaultPartitioner

from bench.rig import chat, envelope, megabytes, p50, p99, paced, reach, report
from coatcheck import Client, http_client
from coatcheck.kafka.cluster.topics import apply_topics

STAGES = ("mask", "provider", "unmask")
IN_FLIGHT = 1000
FLOOD = 10_000
QUIET_RATE = 50


async def in_flight(rig):
    """The memory of one provider worker with 1,000 calls in flight."""
    with rig.workers(*STAGES) as [_, worker, _]:
        report("idle", f"{megabytes(worker):.0f} MB")
        for size in (1000, 20_000):
            async with rig.counting("ai.responses") as gained:
                await rig.load(IN_FLIGHT, size=size, model="wait-20000")
                calls = memory = 0
                while await gained() < IN_FLIGHT:
                    calls = max(calls, _metric(worker, "coatcheck_provider_in_flight"))
                    memory = max(memory, megabytes(worker))
                    await asyncio.sleep(0.2)
            report(f"{calls:,.0f} calls of {size // 1000} KB in flight", f"{memory:.0f} MB", "target: under 400")


async def streams(rig):
    """The delay of a streamed piece from provider to client, at 50 pieces a second in each stream."""
    texts = rig.corpus.texts(1500)
    with rig.workers(*STAGES):
        async with Client(await rig.tenant(), settings=rig.settings) as client:

            async def delays():
                events = client.stream("openai.chat", chat(next(texts)[1], "wait-20"))
                return [(time.monotonic() - event["sent"]) * 1000 async for event in events if "sent" in event]

            await delays()
            for count in (1, 20):
                times = [each for stream in await asyncio.gather(*(delays() for _ in range(count))) for each in stream]
                report(f"{count} at once, p50 / p99", _spread(times), "target: p50 at most 15")


async def flood(rig):
    """A quiet tenant alone, and while another's 10,000 requests on the same partition are served."""
    texts = rig.corpus.texts(820)
    with rig.workers(*STAGES):
        for wait in (500, 50):
            quiet, busy = await _neighbours(rig)
            async with Client(quiet, settings=rig.settings) as client:
                call = partial(_ask, client, texts, f"wait-{wait}")
                await paced(call, QUIET_RATE, 2)
                alone = await paced(call, QUIET_RATE, 10)
                beside, seconds = await _beside_a_flood(rig, call, busy, f"wait-{wait}")
            report(f"provider takes {wait} ms: alone, p50 / p99", _spread(alone))
            note = f"p99 is {p99(beside) / p99(alone):.2f} x alone (target: 2); the flood took {seconds:.1f} s"
            report(f"provider takes {wait} ms: beside the flood, p50 / p99", _spread(beside), note)


async def sdk_route(rig):
    """What the OpenAI SDK on `http_client` adds to a call, over `Client`."""
    tenant = await rig.tenant()
    http = http_client(tenant, settings=rig.settings)
    with rig.workers(*STAGES), openai.OpenAI(http_client=http, api_key="unused") as sdk:
        async with Client(tenant, settings=rig.settings) as client:
            for size, count in ((1000, 300), (500_000, 30)):
                body, direct, routed = chat(rig.corpus.text(size)), [], []
                for _ in range(count):
                    started = time.perf_counter()
                    assert (await client.request("openai.chat", body)).status == 200
                    direct.append((time.perf_counter() - started) * 1000)
                    routed.append(await asyncio.to_thread(_timed, sdk.chat.completions.create, body))
                note = f"Client {p50(direct):.1f} ms, SDK {p50(routed):.1f} ms"
                report(f"added to a call of {size // 1000} KB, p50", f"{p50(routed) - p50(direct):.1f} ms", note)


async def _ask(client, texts, model):
    assert (await client.request("openai.chat", chat(next(texts)[1], model))).status == 200


async def _neighbours(rig):
    by_partition = {}
    while True:
        tenant, partitions = await rig.tenant(), sorted(await rig.producer.partitions_for("ai.requests"))
        partition = DefaultPartitioner()(tenant.encode(), partitions, partitions)
        if partition in by_partition:
            return by_partition[partition], tenant
        by_partition[partition] = tenant


async def _beside_a_flood(rig, call, tenant, model):
    """The flood is answered on a topic of its own, as another service's would be."""
    await apply_topics(rig.settings.kafka, [topic := f"ai.responses.{tenant}"])
    texts = (text for _, text in islice(rig.corpus.texts(820), FLOOD))
    requests = [orjson.dumps(orjson.loads(envelope(tenant, text, model)) | {"reply_to": topic}) for text in texts]

    async def publish():
        for number, request in enumerate(requests):
            await rig.producer.send("ai.requests", request, tenant.encode())
            if number % 50 == 0:  # the quiet tenant's client shares this event loop
                await asyncio.sleep(0)

    async with rig.counting(topic) as gained:
        started, publishing = time.monotonic(), asyncio.create_task(publish())
        served, calls = asyncio.create_task(reach(gained, FLOOD)), []
        while not served.done():
            calls.append(asyncio.create_task(paced(call, QUIET_RATE, 0.2)))
            await asyncio.sleep(0.2)
        seconds = time.monotonic() - started
        await asyncio.gather(publishing, served)
        return [each for times in await asyncio.gather(*calls) for each in times], seconds


def _timed(create, body):
    started = time.perf_counter()
    create(**body)
    return (time.perf_counter() - started) * 1000


def _metric(worker, name):
    lines = urllib.request.urlopen(f"{worker.url}/metrics").read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def _spread(times):
    return f"{p50(times):.1f} / {p99(times):.1f} ms"
