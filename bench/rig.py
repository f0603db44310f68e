"""The servers, processes and measures that benchmarks share."""

import asyncio
import os
import statistics
import sys
import tempfile
import uuid
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import orjson
import psutil
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from coatcheck.kafka.cluster.topics import apply_topics, topic_specs
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import reading
from coatcheck.local.ports import free_port, is_free
from coatcheck.local.process import Child
from coatcheck.local.stack import LocalStack
from coatcheck.local.workers import WorkerProcess
from coatcheck.memory.store import IndexedStore

ROOT = Path(__file__).parents[1]


class Rig:
    def __init__(self, stack, store, producer, corpus):
        self.stack, self.store, self.producer, self.corpus = stack, store, producer, corpus
        self.settings = stack.settings

    @classmethod
    @asynccontextmanager
    async def open(cls, corpus, **extra_env):
        """A stack without workers, whose provider is `bench.provider` in a process of its own."""
        port = free_port()
        with ExitStack() as running:
            directory = running.enter_context(tempfile.TemporaryDirectory())
            url = f"http://127.0.0.1:{port}/v1"
            stack = running.enter_context(LocalStack(directory, provider_url=url, workers=False, extra_env=extra_env))
            async with (
                IndexedStore.open(stack.settings) as store,
                connected(AIOKafkaProducer, stack.settings.kafka, max_request_size=2**24) as producer,
            ):
                rig = cls(stack, store, producer, corpus)
                with rig.module("bench.provider", port) as provider:
                    provider.wait_until(lambda: not is_free(port))
                    rig.provider_url = url
                    yield rig

    @contextmanager
    def workers(self, *stages):
        """One process for each of `stages`, ready to work."""
        environ = os.environ | self.stack.env
        with ExitStack() as running:
            workers = [WorkerProcess([stage], environ, self._log(stage), free_port()) for stage in stages]
            for worker in workers:
                running.callback(worker.stop)
            for worker in workers:
                worker.child.wait_until(worker.is_ready)
            yield workers

    @contextmanager
    def module(self, name, *arguments, python=sys.executable):
        environ = os.environ | {"PYTHONPATH": str(ROOT)}
        child = Child(name, [python, "-m", name, *map(str, arguments)], self._log(name), environ=environ)
        try:
            yield child
        finally:
            child.kill()

    def _log(self, name):
        return self.stack.directory.logs / f"{name}-{uuid.uuid4().hex[:6]}.log"

    async def tenant(self, policy=None):
        await self.store.tenants.create(name := f"t-{uuid.uuid4().hex}", policy, actor="benchmark")
        return name

    async def topics(self, count):
        names = [f"bench-{uuid.uuid4().hex[:8]}" for _ in range(count)]
        partitions = topic_specs()["ai.requests"].partitions
        async with connected(AIOKafkaAdminClient, self.settings.kafka) as admin:
            await admin.create_topics([NewTopic(name, partitions, 1) for name in names])
        await asyncio.sleep(0.5)
        return names

    async def reply_topic(self):
        await apply_topics(self.settings.kafka, [name := f"ai.responses.{uuid.uuid4().hex[:8]}"])
        return name

    async def load(self, count, *, topic="ai.requests", size=1000, model="instant", tenants=1):
        """Publishes requests of about `size` bytes. Each pass over the corpus has new tenants, so new values."""
        names = {}
        for at, (number, text) in zip(range(count), self.corpus.texts(size - 180), strict=False):
            if (place := (number // tenants, (at + number) % tenants)) not in names:
                names[place] = await self.tenant()
            await self.producer.send(topic, envelope(names[place], text, model), names[place].encode())
        await self.producer.flush()

    @asynccontextmanager
    async def counting(self, topic):
        """A function that says how many records `topic` has gained."""
        async with reading(self.settings.kafka, topic) as consumer:

            async def total():
                return sum((await consumer.end_offsets(list(consumer.assignment()))).values())

            start = await total()

            async def gained():
                return await total() - start

            yield gained


def chat(text, model="instant", **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


def envelope(tenant, text, model="instant", **fields):
    request = {"id": uuid.uuid4().hex, "tenant": tenant, "api": "openai.chat", "body": chat(text, model)}
    return orjson.dumps(request | fields)


def cpu_seconds(*processes):
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


async def per_cpu_second(gained, count, *processes, seconds=15):
    """Outputs per CPU second of `processes`, after a warm-up, until `count` are out or `seconds` are over."""
    while (warm := await gained()) < min(count // 10, 1000):
        await asyncio.sleep(0.02)
    before, deadline = cpu_seconds(*processes), asyncio.get_running_loop().time() + seconds
    while (done := await gained()) < count and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(0.1)
    return (done - warm) / (cpu_seconds(*processes) - before)


async def reach(gained, count):
    while await gained() < count:
        await asyncio.sleep(0.1)


async def paced(call, rate, seconds):
    """Milliseconds that each call took, started at a steady `rate` whether or not earlier ones are back."""
    loop = asyncio.get_running_loop()

    async def timed():
        started = loop.time()
        await call()
        return (loop.time() - started) * 1000

    start, tasks = loop.time(), []
    for number in range(int(rate * seconds)):
        await asyncio.sleep(start + number / rate - loop.time())
        tasks.append(asyncio.create_task(timed()))
    return await asyncio.gather(*tasks)


def p50(times):
    return statistics.median(times)


def p99(times):
    return statistics.quantiles(times, n=100, method="inclusive")[98]


def report(what, figure, note=""):
    print(f"  {what:<58}{figure:>16}  {note}".rstrip(), flush=True)
