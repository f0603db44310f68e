"""The time that coatcheck adds to a call, beside four bare Kafka hops."""

import asyncio
from contextlib import ExitStack
from itertools import pairwise

from bench.rig import chat, envelope, p50, p99, paced, report
from coatcheck import Client
from coatcheck.kafka.consuming.reader import reading

RATE = 100


async def latency(rig):
    texts = rig.corpus.texts(820)
    bare = await _bare_hops(rig, texts)
    report(f"four bare aiokafka hops at {RATE}/s, p50 / p99", f"{p50(bare):.1f} / {p99(bare):.1f} ms")
    with rig.workers("mask", "provider", "unmask"):
        async with Client(await rig.tenant(), settings=rig.settings) as client:

            async def call():
                assert (await client.request("openai.chat", chat(next(texts)[1]))).status == 200

            times = await _warm_then_timed(call)
    note = f"p50 is {p50(times) / p50(bare):.2f} x bare"
    report("a call to an instant provider, p50 / p99", f"{p50(times):.1f} / {p99(times):.1f} ms", note)


async def _warm_then_timed(call):
    await call()
    await paced(call, RATE, 5)
    return await paced(call, RATE, 10)


async def _bare_hops(rig, texts):
    topics = await rig.topics(4)
    waiting = {}

    async def call():
        waiting[value := envelope("t", next(texts)[1])] = back = asyncio.get_running_loop().create_future()
        await rig.producer.send(topics[0], value, b"t")
        await back

    async def listen(consumer):
        async for record in consumer:
            waiting.pop(record.value).set_result(None)

    with ExitStack() as relays:
        for source, target in pairwise(topics):
            relays.enter_context(rig.module("bench.baselines", "relay", rig.stack.kafka.address, source, target))
        async with reading(rig.settings.kafka, topics[-1]) as consumer:
            listener = asyncio.create_task(listen(consumer))
            times = await _warm_then_timed(call)
            listener.cancel()
    return times
