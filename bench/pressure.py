"""The pipeline under pressure: more workers, the largest request, a huge backlog, a long run."""

import asyncio
import os
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import orjson
from aiokafka.partitioner import murmur2

from bench.rig import chat, envelope, megabytes, p50, p99, paced, per_cpu_second, reach, report
from coatcheck import Client
from coatcheck.kafka.cluster.topics import topic_specs
from coatcheck.messages.envelope import MAX_REQUEST_BYTES
from coatcheck.shield.policy.changes import Change
from coatcheck.store.redis.names import key

STAGES = ("mask", "provider", "unmask")


async def scaling(rig):
    """CPU for each request with one mask worker and with two, on many tenants."""
    rates, count = [], 30_000
    for workers in (1, 2):
        await rig.load(count, tenants=24)
        async with rig.counting("ai.requests.masked") as gained:
            with rig.workers(*["mask"] * workers) as running:
                rates.append(await per_cpu_second(gained, count, *running, rig.stack.redis))
                await reach(gained, count)
        report(
            f"{workers} mask workers", f"{1e6 / rates[-1]:.0f} µs", f"{rates[0] / rates[-1] - 1:+.0%}" * (workers > 1)
        )


async def largest(rig):
    """How long a request at the size limit holds up another tenant."""
    text = rig.corpus.text(MAX_REQUEST_BYTES)
    while (excess := len(orjson.dumps(text)) - MAX_REQUEST_BYTES + 1000) > 0:
        text = text[:-excess]
    with rig.workers(*STAGES) as workers:
        async with Client(await rig.tenant(), settings=rig.settings) as quiet:

            async def call():
                assert (await quiet.request("openai.chat", chat("Ilka Brandvold cannot print."))).status == 200

            await paced(call, 50, 3)
            usual, delays, lengths = p50(await paced(call, 50, 2)), [], []
            for _ in range(5):
                # Its reply goes to a topic of its own, or it would be this process that it holds up.
                tenant, topic = await rig.tenant(), await rig.reply_topic()
                async with rig.counting(topic) as gained:
                    beside, started = asyncio.create_task(paced(call, 50, 4)), time.monotonic()
                    await rig.producer.send_and_wait(
                        "ai.requests", envelope(tenant, text, reply_to=topic), tenant.encode()
                    )
                    await reach(gained, 1)
                    lengths.append(time.monotonic() - started)
                    delays.append(max(await beside) - usual)
        report("the request itself, median of 5", f"{p50(lengths):.1f} s", _memory(workers))
        report(
            "the longest hold-up of another tenant, median of 5", f"{p50(delays):.0f} ms", f"worst {max(delays):.0f} ms"
        )


async def tables(rig):
    """Ten tables of 3.9 MB from one tenant, beside quiet tenants on its partition and on another."""
    with rig.workers(*STAGES) as workers:
        heavy, topic = await rig.tenant(), await rig.reply_topic()
        quiet = {}
        while len(quiet) < 2:
            name = await rig.tenant()
            quiet["its" if _partition_of(name) == _partition_of(heavy) else "another"] = name
        async with AsyncExitStack() as stack:
            clients = [await stack.enter_async_context(Client(name, settings=rig.settings)) for name in quiet.values()]
            gained = await stack.enter_async_context(rig.counting(topic))

            async def call(client):
                assert (await client.request("openai.chat", chat("Hello"))).status == 200

            async def beside(seconds):
                return await asyncio.gather(*(paced(partial(call, client), 20, seconds) for client in clients))

            await beside(2)
            for shape, table in _TABLES.items():
                request, before, started = envelope(heavy, table(), reply_to=topic), await gained(), time.monotonic()
                sending = asyncio.create_task(_send_ten(rig, heavy, request))
                times = [[] for _ in clients]
                while await gained() < before + 10:
                    times = [old + new for old, new in zip(times, await beside(3), strict=True)]
                await sending
                report(f"ten tables of {shape}", f"{time.monotonic() - started:.0f} s", _high_water(workers))
                for place, each in zip(quiet, times, strict=True):
                    report(f"  a tenant on {place} partition, p99", f"{p99(each):.0f} ms", f"worst {max(each):.0f} ms")


async def tenants(rig):
    """Memory: Redis's for each handle, and a mask worker's for 1,000 tenants."""
    with rig.workers("mask") as [worker]:
        async with rig.counting("ai.requests.masked") as gained:
            name = await rig.tenant()
            for start in range(0, 100_000, 1000):
                text = " ".join(f"given.surname{number}@example.org" for number in range(start, start + 1000))
                await rig.producer.send("ai.requests", envelope(name, text), name.encode())
            await reach(gained, 100)
            used = await rig.store.redis.memory_usage(key(name, "handles"), samples=0)
            report("Redis, for each handle of a 30-byte value", f"{used / 100_000:.0f} B")

            before = megabytes(worker)
            for number in range(1000):
                name = await rig.tenant()
                people = [
                    {
                        "id": at,
                        "names": [f"Ilka Brand{_word(number * 200 + at)}"],
                        "emails": [f"u{at}@t{number}.example"],
                    }
                    for at in range(200)
                ]
                await rig.store.editor.apply(name, Change(people=people), actor="benchmark")
                await rig.producer.send("ai.requests", envelope(name, "Ilka Brandvold cannot print."), name.encode())
            await reach(gained, 1100)
            report("1,000 tenants of 200 people each", f"{megabytes(worker):.0f} MB", f"{before:.0f} MB without")


async def backlog(rig):
    """Workers' peak memory while they start on a backlog of a million."""
    await rig.load(1_000_000, tenants=24)
    async with rig.counting("ai.responses") as gained:
        with rig.workers(*STAGES) as workers:
            for _ in range(3):
                report("after another 40 s", await _peak_memory(workers, 40), f"{await gained():,} answered")


async def soak(rig):
    """Workers' memory over 20 minutes at 100 requests a second."""
    texts = rig.corpus.texts(820)
    with rig.workers(*STAGES) as workers:
        async with Client(await rig.tenant(), settings=rig.settings) as client:

            async def call():
                text = f"{os.urandom(6).hex()}@example.org {next(texts)[1]}"
                assert (await client.request("openai.chat", chat(text, "wait-200"))).status == 200

            for minute in range(2, 21, 2):
                await paced(call, 100, 120)
                report(f"after {minute} minutes", _memory(workers))


def _table(header, row):
    rows = "".join(row(number) for number in range(3_900_000 // (len(row(10_000)) + 1)))
    return header + rows


_TABLES = {
    "contacts": partial(
        _table,
        "name,email,phone\n",
        lambda at: f"Ilka Brand{_word(at % 500)},user{at % 9000}@example.org,+44 20 7946 {at % 1000:04}\n",
    ),
    "short cells": partial(_table, "name,password\n", lambda at: f"Jan Berg,x{at % 1000:03}\n"),
}


async def _send_ten(rig, tenant, request):
    for _ in range(10):
        await rig.producer.send_and_wait("ai.requests", request, tenant.encode())


def _partition_of(tenant):
    return (murmur2(tenant.encode()) & 0x7FFFFFFF) % topic_specs()["ai.requests"].partitions


def _high_water(workers):
    """The most memory that each worker has ever held, as Linux counts it."""
    statuses = {worker.stages[0]: Path(f"/proc/{worker.pid}/status").read_text() for worker in workers}
    peaks = {stage: int(status.partition("VmHWM:")[2].split()[0]) for stage, status in statuses.items()}
    return ", ".join(f"{stage} {kibibytes / 1024:.0f} MiB" for stage, kibibytes in peaks.items())


def _word(number):
    return str(number).translate(str.maketrans("0123456789", "aeioulmnrs"))


def _memory(workers):
    return ", ".join(f"{worker.stages[0]} {megabytes(worker):.0f} MB" for worker in workers)


async def _peak_memory(workers, seconds):
    peaks = dict.fromkeys(workers, 0)
    for _ in range(seconds * 4):
        peaks = {worker: max(peak, megabytes(worker)) for worker, peak in peaks.items()}
        await asyncio.sleep(0.25)
    return ", ".join(f"{worker.stages[0]} {peak:.0f} MB" for worker, peak in peaks.items())
