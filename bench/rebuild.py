"""A tier change that alters every document's masked text, beside live chat requests."""

import asyncio
import time

from bench.rig import chat, cpu_seconds, megabytes, p50, p99, paced, report
from coatcheck import Client
from coatcheck.batching import batched
from coatcheck.client.tiers import change_tier
from coatcheck.memory.messages import Put
from coatcheck.memory.storage.documents import Write
from coatcheck.messages.erasures import Place
from coatcheck.shield.policy.policy import Policy

DOCUMENTS = 100_000
DOCUMENT_LENGTH = 500
LIVE_RATE = 100


async def rebuild(rig, documents=DOCUMENTS):
    tenant, texts = await rig.tenant(Policy(tier="identities")), rig.corpus.texts(820)
    with rig.workers("control", "reembed", "mask", "provider", "unmask") as workers:
        await _fill_index(rig, tenant, documents)
        processes = {worker.stages[0]: worker for worker in workers}
        processes |= {"Redis": rig.stack.redis, "Kafka": rig.stack.kafka}

        def spent():
            return {name: cpu_seconds(process) for name, process in processes.items()}

        async with Client(await rig.tenant(), settings=rig.settings) as client:

            async def call():
                assert (await client.request("openai.chat", chat(next(texts)[1]))).status == 200

            await paced(call, LIVE_RATE, 5)
            start = spent()
            quiet = await paced(call, LIVE_RATE, 10)
            before = spent()

            await change_tier(rig.settings.kafka, tenant, "identities_and_values", actor="benchmark", reason=None)
            rebuilding = asyncio.create_task(_until_rebuilt(rig, tenant))
            busy, sizes = [], []
            while not rebuilding.done():
                busy += await paced(call, LIVE_RATE, 1)
                sizes.append(sum(map(megabytes, workers)))
            after = spent()

    rate = documents / rebuilding.result()
    report(f"{documents:,} documents of {DOCUMENT_LENGTH} characters, 384 dimensions", f"{rate:,.0f} /s")
    for name in processes:
        live = (before[name] - start[name]) * len(busy) / len(quiet)
        each = (after[name] - before[name] - live) / documents
        report(f"CPU for each document, less the live load's: {name}", f"{each * 1e6:,.0f} µs")
    report(
        "all workers' memory: at the start / half-way / at most",
        f"{sizes[0]:.0f} / {sizes[len(sizes) // 2]:.0f} / {max(sizes):.0f} MB",
    )
    report(f"live calls at {LIVE_RATE}/s before, p50 / p99", f"{p50(quiet):.1f} / {p99(quiet):.1f} ms")
    note = f"p99 is {p99(busy) / p99(quiet):.2f} x before"
    report("live calls during the rebuild, p50 / p99", f"{p50(busy):.1f} / {p99(busy):.1f} ms", note)


async def _fill_index(rig, name, count):
    """Each document has an address, which only the higher tier masks."""
    tenant = await rig.store.tenants.get(name)
    puts = (
        Put(document=f"ticket-{number}", text=f"From: user{number}@example.org\n{text}"[:DOCUMENT_LENGTH])
        for number, (_, text) in zip(range(count), rig.corpus.texts(DOCUMENT_LENGTH), strict=False)
    )
    for batch in batched(puts, 1000):
        await rig.store.documents.write([Write(tenant, put, Place(0, 0, 0)) for put in batch])
    await rig.store.editor.rebuild(name, from_scratch=True, actor="benchmark")
    await _until_rebuilt(rig, name)


async def _until_rebuilt(rig, tenant):
    """Returns the seconds that it took."""
    started = time.monotonic()
    while (status := await rig.store.rebuilds.status(tenant)).rebuilding:
        assert not status.failed, await rig.store.rebuilds.failures(tenant)
        await asyncio.sleep(0.1)
    return time.monotonic() - started
