"""The faults. Each returns once its cause is gone, and the time to recover counts from then."""

import asyncio
import os
import signal
import time
from contextlib import asynccontextmanager
from functools import partial

import confluent_kafka

from coatcheck.shield.changes import Change
from tests.support.backups import back_up, restore
from tests.support.pipeline import until

_OUTAGE = 7


async def kill(stage, run):
    run.workers[stage].child.kill()
    run.workers[stage].launch()


async def terminate(stage, run):
    await asyncio.to_thread(run.workers[stage].child.stop, grace=40)
    run.workers[stage].launch()


async def rebalances_with_minute_long_calls(run):
    slow = [await run.load.send("echo 60") for _ in range(200)]
    await asyncio.sleep(2)
    for stage in ("provider", "mask", "unmask"):
        second = run.start_worker(stage)
        await until(second.is_ready, timeout=60)
        await asyncio.sleep(2)
        await asyncio.to_thread(second.child.stop, grace=40)
    await until(lambda: all(case.responses for case in slow), timeout=180)


async def restart_kafka(run):
    await asyncio.to_thread(run.stack.kafka.stop)
    await asyncio.to_thread(run.stack.kafka.start)


async def kill_kafka(run):
    run.stack.kafka.kill()
    await asyncio.to_thread(run.stack.kafka.start)


@asynccontextmanager
async def _redis_unwell(run):
    run.load.redis_spells.append(spell := [time.monotonic(), float("inf")])
    yield
    spell[1] = time.monotonic() + 1


async def kill_redis(run):
    async with _redis_unwell(run):
        run.stack.redis.kill()
        await asyncio.to_thread(run.stack.redis.start)


async def fill_redis(run):
    async with _redis_unwell(run):
        await run.store.redis.config_set("maxmemory", 1)
        await asyncio.sleep(_OUTAGE)
        await run.store.redis.config_set("maxmemory", 0)


async def freeze_redis(run):
    async with _redis_unwell(run):
        os.kill(run.stack.redis.pid, signal.SIGSTOP)
        try:
            await asyncio.sleep(_OUTAGE)
        finally:
            os.kill(run.stack.redis.pid, signal.SIGCONT)


async def _backed_up(run):
    return await asyncio.to_thread(back_up, run.stack.redis, run.stack.directory.path / "backup.rdb")


async def empty_redis(run):
    async with _redis_unwell(run):
        file = await _backed_up(run)
        await run.store.redis.flushall()
        await asyncio.sleep(3)
        await asyncio.to_thread(restore, run.stack.redis, file)


async def redis_from_an_older_copy(run):
    """The copy lacks a hidden term, which every request holds from then on."""

    async def hide_the_term():
        for tenant in run.load.tenants:
            await run.store.editor.apply(tenant, Change(hidden_terms=["kestrelwing"]), actor="campaign")

    async with _redis_unwell(run):
        file = await _backed_up(run)
        await hide_the_term()
        run.load.hidden_term = " of kestrelwing"
        await asyncio.sleep(3)
        await asyncio.to_thread(restore, run.stack.redis, file)
        await asyncio.sleep(4)
        await hide_the_term()
        for tenant in run.load.tenants:
            await run.store.editor.confirm(tenant, actor="campaign")


async def poison_records(run):
    pick = run.load.random
    poisons = [None, b"", pick.randbytes(5000), b"[" * 100_000, b'{"id": "x", "body": "' + b"planted" * 100_000, b"{}"]
    for topic in ("ai.requests", "ai.requests.masked", "ai.replies.masked", "ai.tenant-changes", "ai.tier-changes"):
        # What is planted in a masked topic would count as our leak.
        for poison in poisons if "masked" not in topic else poisons[:4]:
            await run.producer.send_and_wait(topic, poison, pick.choice(run.load.tenants).encode())


async def transactional_producers(run):
    settings = {"bootstrap.servers": run.stack.kafka.address, "transactional.id": "campaign", "log_level": 0}
    producer = confluent_kafka.Producer(settings)
    await asyncio.to_thread(producer.init_transactions)
    for number in range(10):
        producer.begin_transaction()
        for tenant in run.load.tenants:
            producer.produce("ai.requests", run.load.envelope(tenant, "aborted" if number % 2 else "echo"), key=tenant)
        await asyncio.to_thread(producer.flush)
        await asyncio.to_thread(producer.abort_transaction if number % 2 else producer.commit_transaction)
    producer.close()


STAGES = ("mask", "provider", "unmask", "control")
FAULTS = {
    **{f"kill -9 {stage}": partial(kill, stage) for stage in STAGES},
    **{f"SIGTERM {stage}": partial(terminate, stage) for stage in STAGES},
    **{
        fault.__name__.replace("_", " "): fault
        for fault in (
            *(rebalances_with_minute_long_calls, restart_kafka, kill_kafka, kill_redis, fill_redis, freeze_redis),
            *(empty_redis, redis_from_an_older_copy, poison_records, transactional_producers),
        )
    },
}
