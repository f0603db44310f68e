"""The faults. Each returns once its cause is gone, and the time to recover counts from then."""

import asyncio
import os
import signal
import time
from functools import partial

import confluent_kafka
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions

from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.kafka.connection import connected
from coatcheck.kafka.producing.outbox import Message
from tests.support.backups import back_up, restore
from tests.support.pipeline import until
from tests.support.replicas import command

STAGES = ("mask", "provider", "unmask", "control", "reembed")
_OUTAGE = 7


async def kill(stage, run):
    run.workers[stage].child.kill()
    run.judge.kills.append(time.monotonic())
    run.workers[stage].launch()


async def rolling_restart(run):
    """With minute-long calls and slow streams in flight."""
    slow = [run.load.send(model) for model in ("echo 60", "stream 9") for _ in range(50)]
    await asyncio.sleep(2)
    stopping = []
    for stage in STAGES:
        old, run.workers[stage] = run.workers[stage], run.start_worker(stage)
        await until(run.workers[stage].is_ready, timeout=60)
        stopping.append(asyncio.create_task(asyncio.to_thread(old.child.stop, grace=120)))
        await asyncio.sleep(2)
    await asyncio.gather(*stopping)
    await until(lambda: all(case.responses for case in slow), timeout=60)


async def scale_up_and_down(run):
    added = []
    for stage in ("provider", "mask", "unmask"):
        added.append(run.start_worker(stage))
        await until(added[-1].is_ready, timeout=60)
    await asyncio.sleep(5)
    await asyncio.gather(*(asyncio.to_thread(worker.child.stop, grace=120) for worker in added))


async def restart_kafka(run):
    await asyncio.to_thread(run.site.kafka.stop)
    await asyncio.to_thread(run.site.kafka.start)


async def kill_kafka(run):
    run.site.kafka.kill()
    await asyncio.to_thread(run.site.kafka.start)


async def kill_each_broker(run):
    for broker in run.site.kafka.brokers:
        broker.kill()
        await asyncio.sleep(_OUTAGE)
        await asyncio.to_thread(broker.start)
        await run.in_sync()


async def restart_each_broker(run):
    for broker in run.site.kafka.brokers:
        await asyncio.to_thread(broker.stop)
        await asyncio.to_thread(broker.start)
        await run.in_sync()


async def add_partitions(run):
    async with connected(AIOKafkaAdminClient, run.site.settings.kafka) as admin:
        for topic in ("ai.requests", "ai.requests.masked", "ai.responses"):
            await admin.create_partitions({topic: NewPartitions(16)})
    await asyncio.sleep(_OUTAGE)


async def make_the_request_topic_anew(run):
    """Once it is drained, as what it holds goes with it."""
    run.load.is_paused, last = True, run.load.cases[-2000:]
    await until(lambda: all(case.responses or case.events or case.manner == "aborted" for case in last), timeout=90)
    async with connected(AIOKafkaAdminClient, run.site.settings.kafka) as admin:
        await admin.delete_topics(["ai.requests"])
    await asyncio.sleep(2)
    await apply_topics(run.site.settings.kafka)
    run.load.is_paused = False


async def kill_redis(run):
    run.site.redis.kill()
    await asyncio.to_thread(run.site.redis.start)


async def redis_away_for_30_seconds(run):
    primary = run.site.redis
    for server in run.site.redis_servers:
        server.kill()
    await asyncio.sleep(30)
    await _start_again(run, primary)


async def _start_again(run, primary):
    await asyncio.to_thread(primary.start)
    if run.site.sentinel:
        await asyncio.to_thread(run.site.mend_replication)


async def fill_redis(run):
    primary = run.site.redis
    command(primary, "CONFIG", "SET", "maxmemory", int(command(primary, "INFO", "memory")["used_memory"] * 0.7))
    await asyncio.sleep(_OUTAGE)
    command(primary, "CONFIG", "SET", "maxmemory", 0)


async def freeze_redis(run):
    """Under Sentinel, it wakes up to find itself replaced."""
    os.kill(pid := run.site.redis.pid, signal.SIGSTOP)
    try:
        await asyncio.sleep(_OUTAGE)
    finally:
        os.kill(pid, signal.SIGCONT)
    await _start_again(run, run.site.redis)


async def _fail_over(run, cause):
    former = run.site.redis
    cause(former)
    await until(lambda: run.site.redis is not former)
    await asyncio.sleep(3)
    await asyncio.to_thread(run.site.mend_replication)


async def kill_the_primary(run):
    await _fail_over(run, lambda primary: primary.kill())


async def planned_failover(run):
    await _fail_over(run, lambda _: command(run.site.sentinel, "SENTINEL", "FAILOVER", "mymaster"))


async def _restore(run, meanwhile):
    """Services put again what the backup lacks. What they deleted must stay deleted by itself."""
    primary, began = run.site.redis, time.monotonic() - 5
    with run.judge.redis_goes_back():
        file = await asyncio.to_thread(back_up, primary, run.site.directory.path / "backup.rdb")
        await meanwhile()
        await asyncio.sleep(3)
        for server in run.site.redis_servers:
            server.kill()
        await asyncio.to_thread(restore, primary, file)
        await _start_again(run, primary)
        await asyncio.sleep(2)
        await run.follow_the_runbook()
    for (tenant, document), case in list(run.load.documents.items()):
        if case.manner == "put" and case.sent_at > began:
            run.load.send("put", tenant, document)


async def empty_redis(run):
    await _restore(run, run.store.redis.flushall)


async def redis_from_an_older_copy(run):
    """The copy lacks a hidden term, which every request holds from then on."""

    async def hide_a_term():
        await run.hide("kestrelwing")
        run.load.hidden_term = " of kestrelwing"

    await _restore(run, hide_a_term)


async def poison_records(run):
    pick = run.load.random
    poisons = [None, b"", pick.randbytes(5000), b"[" * 100_000, b'{"id": "x", "body": "' + b"planted" * 100_000, b"{}"]
    for topic in ("ai.requests", "ai.requests.masked", "ai.replies.masked", "ai.tenant-changes", "ai.tier-changes"):
        # What is planted in a masked topic would count as our leak.
        for poison in poisons if "masked" not in topic else poisons[:4]:
            await run.outbox.send(topic, Message(pick.choice(run.load.tenants).encode(), poison))


async def transactional_producers(run):
    settings = {"bootstrap.servers": run.site.kafka.address, "transactional.id": "campaign", "log_level": 0}
    producer = confluent_kafka.Producer(settings)
    await asyncio.to_thread(producer.init_transactions)
    for number in range(10):
        producer.begin_transaction()
        for tenant in run.load.tenants:
            producer.produce("ai.requests", run.load.envelope(tenant, "aborted" if number % 2 else "echo"), key=tenant)
        await asyncio.to_thread(producer.flush)
        await asyncio.to_thread(producer.abort_transaction if number % 2 else producer.commit_transaction)
    producer.close()


def _named(*faults):
    return {fault.__name__.replace("_", " "): fault for fault in faults}


_ANYWHERE = {
    **{f"kill -9 {stage}": partial(kill, stage) for stage in STAGES},
    **_named(rolling_restart, scale_up_and_down, add_partitions, make_the_request_topic_anew),
    **_named(redis_away_for_30_seconds, fill_redis, freeze_redis, empty_redis, redis_from_an_older_copy),
    **_named(poison_records, transactional_producers),
}
FAULTS = {
    "single": _ANYWHERE | _named(restart_kafka, kill_kafka, kill_redis),
    "replicated": _ANYWHERE | _named(kill_each_broker, restart_each_broker, kill_the_primary, planned_failover),
}
"""By the kind of site that they can happen on."""
