"""Driving real Kafka, Redis and worker processes from a test."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from coatcheck.agents import STAGES
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import history, reading
from coatcheck.local.ports import free_port
from coatcheck.local.workers import WorkerProcess


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex}"


async def until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := await outcome if asyncio.iscoroutine(outcome := condition()) else outcome):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        await asyncio.sleep(0.05)
    return result


class Workers:
    """The two processes of a deployment. The provider's has no master key and no Redis."""

    def __init__(self, stack):
        self._stack = stack
        self.shield = self.provider = None

    def start(self, stages, **extra):
        environ = {name: value for name, value in os.environ.items() if not name.startswith("COATCHECK_")}
        environ |= self._stack.env | extra
        if stages == ["provider"]:
            del environ["COATCHECK_MASTER_KEY"], environ["COATCHECK_REDIS__URL"]
        return WorkerProcess(stages, environ, self._stack.directory.logs / f"{unique(stages[0])}.log", free_port())

    def ensure(self):
        if not (self.shield and self.shield.child.running):
            self.shield = self.start([stage for stage in STAGES if stage != "provider"])
        if not (self.provider and self.provider.child.running):
            self.provider = self.start(["provider"])
        for worker in (self.shield, self.provider):
            worker.child.wait_until(worker.is_ready)

    def stop(self):
        for worker in (self.shield, self.provider):
            if worker:
                worker.stop()

    def logs(self):
        return "".join(path.read_text() for path in self._stack.directory.logs.glob("*.log"))


class Wire:
    """Raw access to the topics, as a service in another language has it."""

    def __init__(self, kafka, producer, consumer):
        self._kafka, self.producer, self._consumer = kafka, producer, consumer
        self.responses = {}
        self.headers = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, kafka):
        async with (
            connected(AIOKafkaProducer, kafka, max_request_size=2**25) as producer,
            reading(kafka, "ai.responses") as consumer,
        ):
            yield cls(kafka, producer, consumer)

    async def publish(self, tenant, body, **fields):
        envelope = {"id": unique("r"), "tenant": tenant, "api": "openai.chat", "body": body, **fields}
        await self.producer.send("ai.requests", json.dumps(envelope).encode(), tenant.encode())
        return envelope["id"]

    async def await_responses(self, ids, timeout=45):
        """The first response to each id."""
        waiting = {id for id in ids if id not in self.responses}
        async with asyncio.timeout(timeout):
            while waiting:
                waiting -= set(await self.poll())
        return [self.responses[id][0] for id in ids]

    async def poll(self, seconds=0.2):
        ids = []
        for records in (await self._consumer.getmany(timeout_ms=seconds * 1000)).values():
            for record in records:
                response = json.loads(record.value)
                self.responses.setdefault(response["id"], []).append(response)
                self.headers[response["id"]] = dict(record.headers)
                ids.append(response["id"])
        return ids

    async def ask(self, tenant, body, **fields):
        [response] = await self.await_responses([await self.publish(tenant, body, **fields)])
        return response

    async def records(self, topic):
        return [record async for record in history(self._kafka, topic)]

    async def dead_letters(self, **wanted):
        letters = [json.loads(record.value) for record in await self.records("ai.dead-letters")]
        return [letter for letter in letters if wanted.items() <= letter.items()]


def said(response):
    body = response["body"] if isinstance(response, dict) else response.body
    assert body, response
    return body["choices"][0]["message"]["content"]


def run_cli(env, *arguments, input=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("COATCHECK_")}
    command = [sys.executable, "-m", "coatcheck", *map(str, arguments)]
    return subprocess.run(command, env=inherited | env, input=input, capture_output=True, text=True, timeout=90)
