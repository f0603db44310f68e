"""Topics that change under a stage: made anew, cut short, overtaken by retention, or given more partitions."""

import asyncio
import os
import signal
import sys
import time
import urllib.request
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete

from coatcheck.engine.group.state import GroupState, group_states
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import history
from coatcheck.local.ports import free_port
from coatcheck.local.process import Child
from tests.support.pipeline import unique, until

REWOUND = "made anew or lost its last records"


class Topic:
    """A topic of one partition, and the worker that copies it."""

    def __init__(self, stack):
        self.stack, self.kafka, self.name = stack, stack.settings.kafka, unique("log")
        self.port, self.sent, self.worker = free_port(), [], None

    @asynccontextmanager
    async def admin(self):
        async with connected(AIOKafkaAdminClient, self.kafka) as admin:
            yield admin

    async def create(self, suffix=""):
        async with self.admin() as admin:
            await admin.create_topics([NewTopic(self.name + suffix, 1, 1)])

    async def make_anew(self):
        async with self.admin() as admin:
            await admin.delete_topics([self.name])
        await self.create()

    async def send(self, count, partition=0, *, clock_error=0):
        async with connected(AIOKafkaProducer, self.kafka) as producer:
            for _ in range(count):
                self.sent.append(value := unique("v").encode())
                now = int((time.time() + clock_error) * 1000)
                await producer.send(self.name, value, partition=partition, timestamp_ms=now)

    def start(self):
        environ = os.environ | self.stack.env | {"COATCHECK_METRICS__PORT": str(self.port)}
        command = [sys.executable, Path(__file__).with_name("copier.py"), self.name]
        self.worker = Child("copier", command, self.stack.directory.logs / f"{self.name}.log", environ=environ)

    @contextmanager
    def frozen(self):
        """So that the worker never sees the log while it is shorter than before."""
        os.kill(self.worker.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.worker.pid, signal.SIGCONT)

    async def state(self):
        return (await group_states(self.kafka, {self.name: self.name}))[self.name]

    async def assert_each_is_served_once(self):
        async def copies():
            return Counter([record.value async for record in history(self.kafka, f"{self.name}.out")])

        async def is_done():
            return set(await copies()) >= set(self.sent) and (await self.state())[:2] == (1, 0)

        await until(is_done)
        assert await copies() == Counter(self.sent)

    def lost_records(self):
        metrics = urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics").read().decode()
        [line] = [line for line in metrics.splitlines() if line.startswith("coatcheck_lost_records_total")]
        return float(line.split()[-1])


@pytest.fixture
async def topic(stack):
    stack.kafka.start()
    made = Topic(stack)
    await made.create(".out")
    await made.create()
    await made.send(30)
    made.start()
    try:
        await made.assert_each_is_served_once()
        yield made
    finally:
        made.worker.kill()


async def test_a_topic_that_is_made_anew_is_served_from_its_start(topic):
    assert topic.lost_records() == 0
    for count, clock_error in [(35, 0), (35, -600), (10, 0)]:
        with topic.frozen():
            await topic.make_anew()
            await topic.send(count, clock_error=clock_error)
        await topic.assert_each_is_served_once()
    assert REWOUND in topic.worker.output()
    assert topic.lost_records() > 0
    assert (await topic.state()).rewound


async def test_a_log_that_loses_its_tail_is_served_from_the_cut(stack, topic):
    [segment] = stack.kafka.directory.glob(f"data/{topic.name}-0/*.log")
    intact = segment.stat().st_size
    await topic.send(20)
    await topic.assert_each_is_served_once()
    topic.worker.stop()

    stack.kafka.kill()
    os.truncate(segment, intact)
    stack.kafka.start()
    await topic.send(5)
    await until(lambda: known(topic))
    assert await topic.state() == GroupState(workers=0, lag=0, past_the_end=True)
    await topic.send(30)

    topic.start()
    await topic.assert_each_is_served_once()
    assert REWOUND in topic.worker.output()
    assert await topic.state() == GroupState(workers=1, lag=0, rewound=True)


async def known(topic):
    return (await topic.state()).known


async def test_producers_with_wrong_clocks_and_added_partitions_cause_no_repeat(topic):
    for clock_error in (600, -600, 0):
        await topic.send(3, clock_error=clock_error)
    async with topic.admin() as admin:
        await admin.create_partitions({topic.name: NewPartitions(2)})
    await asyncio.sleep(2.5)  # the worker checks its bookmarks
    await topic.send(5, partition=1)
    await topic.assert_each_is_served_once()
    assert await topic.state() == GroupState(workers=1, lag=0)


async def test_records_that_retention_removes_unread_are_counted_before_and_after_a_worker_runs(topic):
    topic.worker.stop()
    await topic.send(20)
    async with topic.admin() as admin:
        await admin.delete_records({TopicPartition(topic.name, 0): RecordsToDelete(42)})
    del topic.sent[30:42]
    assert await topic.state() == GroupState(workers=0, lag=8, lost=12)

    topic.start()
    await topic.assert_each_is_served_once()
    assert topic.lost_records() == 12
    assert '"level":"ERROR"' in next(line for line in topic.worker.output().splitlines() if '"records":12' in line)
    topic.worker.stop()
    assert await topic.state() == GroupState(workers=0, lag=0, lost=12)
