"""Workers that die, come and go."""

import asyncio
import json
import os
import re
import sys
import urllib.request
from functools import partial

import confluent_kafka
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from coatcheck.kafka.connection import connected
from tests.support.pipeline import said, unique, until
from tests.support.provider import DONE, Gate, Pause, chunk, streaming


async def publish_addresses(wire, tenant, model, count):
    texts = [f"{unique('user')}@example.org" for _ in range(count)]
    return {await wire.publish(tenant, model.chat(text)): text for text in texts}


async def assert_answered(wire, texts):
    assert list(map(said, await wire.await_responses(texts))) == list(texts.values())


def has_no_lag(worker, stage):
    metrics = urllib.request.urlopen(f"{worker.url}/metrics").read().decode()
    return re.search(rf'^coatcheck_consumer_lag{{stage="{stage}",.* 0.0$', metrics, re.MULTILINE)


def with_sabotage(tmp_path, code):
    """Variables that make a worker run `code` first."""
    (tmp_path / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


SABOTAGE = """
import os
from coatcheck.detect.detector import Detector
find = Detector._find
def sabotaged(self, text, *options):
    if "{trigger}" in text:
        {action}
    return find(self, text, *options)
Detector._find = sabotaged
"""


async def test_kill_9_with_slow_calls_in_flight_loses_none_and_repeats_no_finished_one(
    wire, workers, provider, tenant, model
):
    slow = provider.model(gate := Gate())
    in_flight, finished = {}, {}
    for _ in range(250):
        in_flight |= await publish_addresses(wire, tenant, slow, 1)
        finished |= await publish_addresses(wire, tenant, model, 2)
    await assert_answered(wire, finished)
    await asyncio.sleep(1)  # several commits
    assert len(slow.calls) == 250

    workers.provider.child.kill()
    gate.is_open = True
    workers.ensure()
    await assert_answered(wire, in_flight)
    assert len(model.calls) == 500


async def test_kill_9_of_mask_and_unmask_mid_backlog_loses_nothing_and_changes_no_handle(wire, workers, tenant, model):
    kept = said(await wire.ask(tenant, model.chat("Ilka Brandvold"), keep_handles=True))
    texts = await publish_addresses(wire, tenant, model, 3000)
    await until(lambda: len(model.calls) > 50)
    workers.shield.child.kill()
    texts |= await publish_addresses(wire, tenant, model, 100)
    workers.ensure()
    await assert_answered(wire, texts)
    assert said(await wire.ask(tenant, model.chat("Ilka Brandvold"), keep_handles=True)) == kept
    assert said(await wire.ask(tenant, model.chat(kept))) == "Ilka Brandvold"


async def test_sigterm_lets_calls_in_flight_finish_once(wire, workers, provider, tenant):
    slow = provider.model(gate := Gate())
    texts = await publish_addresses(wire, tenant, slow, 50)
    await until(lambda: len(slow.calls) == 50)
    stopping = asyncio.create_task(asyncio.to_thread(workers.provider.stop))
    await until(lambda: "stopping" in workers.provider.log.read_text())
    gate.is_open = True
    await stopping
    await assert_answered(wire, texts)
    workers.ensure()
    await assert_answered(wire, await publish_addresses(wire, tenant, slow, 1))
    assert len(slow.calls) == 51


async def test_a_rebalance_does_not_wait_for_calls_in_flight(wire, workers, provider, store, model):
    slow = provider.model(gate := Gate())
    tenants = [unique("t") for _ in range(12)]
    in_flight = {}
    for name in tenants:
        await store.tenants.create(name, actor="test")
        in_flight |= await publish_addresses(wire, name, slow, 3)
    await until(lambda: len(slow.calls) == 36)
    second = workers.start(["provider"])
    try:
        await until(second.is_ready)
        for name in tenants:
            await assert_answered(wire, await publish_addresses(wire, name, model, 1))
        gate.is_open = True
        await assert_answered(wire, in_flight)
    finally:
        second.stop()
    assert len(slow.calls) == 36


async def test_a_rolling_restart_serves_new_requests_at_once_and_breaks_no_stream(
    wire, workers, provider, client, tenant, model
):
    pause = Pause()
    slow = provider.model(lambda call: streaming(call, [chunk("one "), pause, chunk("two", "stop"), DONE]))
    patient = {"COATCHECK_SHUTDOWN_GRACE": "60"}
    draining, streams = [], []

    async def read():
        events = client.stream("openai.chat", slow.chat("hello"))
        return "".join([event["choices"][0]["delta"].get("content", "") async for event in events])

    try:
        for turn in range(3):
            draining.append(workers.provider)
            workers.provider = workers.start(["provider"], **patient)
            await until(workers.provider.is_ready)
            draining[-1].child.terminate()
            await until(lambda: "stopping" in draining[-1].log.read_text())
            await assert_answered(wire, await publish_addresses(wire, tenant, model, 1))
            if turn < 2:
                streams.append(asyncio.create_task(read()))
                await until(lambda: len(slow.calls) == len(streams))
        await asyncio.sleep(5)  # longer than a silent worker is waited for
        assert [worker.child.running for worker in draining] == [False, True, True]
        pause.is_over = True
        assert await asyncio.gather(*streams) == ["one two"] * 2
        await until(lambda: not any(worker.child.running for worker in draining), timeout=10)
        await until(partial(has_no_lag, workers.provider, "provider"), timeout=10)
        assert (len(slow.calls), len(model.calls)) == (2, 3)
    finally:
        for worker in (*draining, workers.provider):
            worker.stop()


async def test_calls_that_wait_for_their_turn_move_on_at_once_and_kill_9_while_draining_loses_none(
    wire, workers, provider, tenant
):
    slow = provider.model(gate := Gate())
    workers.provider.stop()
    narrow = {"COATCHECK_SHUTDOWN_GRACE": "60", "COATCHECK_PROVIDERS__DEFAULT__TENANT_CONCURRENCY": "2"}
    old = workers.provider = workers.start(["provider"], **narrow)
    try:
        texts = await publish_addresses(wire, tenant, slow, 10)
        await until(lambda: len(slow.calls) == 2)
        old.child.terminate()
        workers.provider = workers.start(["provider"])
        await until(lambda: len(slow.calls) == 10)
    finally:
        old.child.kill()
    gate.is_open = True
    await assert_answered(wire, texts)
    assert len(slow.calls) == 12


async def test_restarting_mask_and_unmask_mid_backlog_repeats_nothing(wire, workers, tenant, model):
    texts, old = {}, workers.shield
    workers.shield = workers.start(old.stages)
    while old.child.running:
        texts |= await publish_addresses(wire, tenant, model, 3)
        if workers.shield.is_ready():
            texts |= await publish_addresses(wire, tenant, model, 1000)
            await asyncio.to_thread(old.stop)
        await asyncio.sleep(0.05)
    await assert_answered(wire, texts)
    await assert_answered(wire, await publish_addresses(wire, tenant, model, 1))
    assert len(model.calls) == len(texts) + 1
    assert {len(wire.responses[id]) for id in texts} == {1}


async def test_a_worker_that_waits_for_redis_leaves_its_records_and_ends(stack, wire, workers, tenant, model):
    workers.shield.stop()
    patient = {"COATCHECK_SHUTDOWN_GRACE": "60", "COATCHECK_REDIS__PATIENCE": "60"}
    workers.shield = workers.start(workers.shield.stages, **patient)
    await until(workers.shield.is_ready)
    stack.redis.stop()
    texts = await publish_addresses(wire, tenant, model, 5)
    await until(lambda: not has_no_lag(workers.shield, "mask"))
    workers.shield.child.terminate()
    await until(lambda: not workers.shield.child.running, timeout=15)
    stack.redis.start()
    workers.ensure()
    await assert_answered(wire, texts)
    assert len(model.calls) == 5


async def test_a_detector_error_refuses_that_request_alone(wire, workers, tenant, model, tmp_path):
    workers.shield.stop()
    ids = [await wire.publish(tenant, model.chat(text)) for text in ("before", "explode on Ottoline Vexley", "after")]
    code = SABOTAGE.format(trigger="explode", action="raise ValueError(text)")
    workers.shield = workers.start(["mask", "unmask"], **with_sabotage(tmp_path, code))
    before, exploded, after = await wire.await_responses(ids)
    workers.shield.stop()
    assert (said(before), exploded["error"]["code"], said(after)) == ("before", "internal_error", "after")
    assert len(model.calls) == 2
    assert await wire.dead_letters(id=ids[1], reason="internal_error")
    assert "ValueError" in workers.shield.log.read_text()
    assert "Vexley" not in workers.shield.log.read_text() + json.dumps(exploded)


async def test_a_record_that_kills_workers_is_dead_lettered_in_the_end(wire, workers, tenant, model, tmp_path):
    workers.shield.stop()
    ids = [await wire.publish(tenant, model.chat(text)) for text in ("before", "poison", "after")]
    extra = with_sabotage(tmp_path, SABOTAGE.format(trigger="poison", action="os._exit(9)"))
    extra["COATCHECK_KAFKA__SESSION_TIMEOUT"] = "2"

    async def answered():
        if not workers.shield.child.running:
            workers.shield = workers.start(["mask", "unmask"], **extra)
        await wire.poll()
        return all(id in wire.responses for id in ids)

    await until(answered, timeout=90)
    workers.shield.stop()
    before, poison, after = await wire.await_responses(ids)
    assert (said(before), poison["error"]["code"], said(after)) == ("before", "poison", "after")


async def test_transactions_aborted_ones_are_not_read_and_markers_leave_no_lag(stack, wire, workers, tenant, model):
    producer = confluent_kafka.Producer({"bootstrap.servers": stack.kafka.address, "transactional.id": tenant})
    producer.init_transactions()
    for text, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
        producer.begin_transaction()
        envelope = {"id": f"{text}-{tenant}", "tenant": tenant, "api": "openai.chat", "body": model.chat(text)}
        producer.produce("ai.requests", json.dumps(envelope), key=tenant)
        producer.flush()
        end()
    await wire.await_responses([f"committed-{tenant}"])
    assert [call.text for call in model.calls] == ["committed"]
    await asyncio.sleep(1)
    await until(partial(has_no_lag, workers.shield, "mask"), timeout=5)


async def test_a_reply_that_its_topic_rejects_is_dead_lettered(stack, wire, tenant, model):
    topic = f"ai.responses.{tenant}"
    async with connected(AIOKafkaAdminClient, stack.settings.kafka) as admin:
        await admin.create_topics([NewTopic(topic, 1, 1, topic_configs={"max.message.bytes": "2000"})])
    id = await wire.publish(tenant, model.chat("word " * 1000), reply_to=topic)
    assert await until(lambda: wire.dead_letters(id=id, reason="undeliverable", stage="unmask"))
    [answer] = await until(lambda: wire.records(topic))
    assert json.loads(answer.value)["error"]["code"] == "undeliverable"
    assert said(await wire.ask(tenant, model.chat("hello"))) == "hello"
