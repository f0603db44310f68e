"""The ways in which Faust's own Kafka transport loses records, and for which the engine replaces it.

If one of these fails after an upgrade, Faust may have mended that loss, and the engine has one reason less.
"""

import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from aiokafka import TopicPartition

from coatcheck.engine.group.commits import Commits
from coatcheck.kafka.consuming.reader import history
from coatcheck.kafka.metadata import until_answered
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.local.process import Child
from tests.support.pipeline import unique, until
from tests.support.topics import Operator


@pytest.fixture
async def run_faust(stack, tmp_path):
    """Runs the app until it has committed all values, so that no restart gets one again. Returns copies and log."""
    stack.kafka.start()
    kafka = stack.settings.kafka

    async def run(name, values):
        topic = unique(name)
        partition = TopicPartition(topic, 0)
        await operator.create(topic)
        await operator.create(f"{topic}.out", config={"max.message.bytes": "1000"})
        [delivery] = {outbox.send(topic, Message(None, value)) for value in values}
        assert not await delivery
        command = [sys.executable, Path(__file__).with_name("stock_faust.py"), kafka.servers, topic]
        app = Child("faust", command, tmp_path / "faust.log")

        async def has_committed_all():
            assert app.running, app.output()
            offset, _ = (await until_answered(commits.read, topic, [partition])).get(partition, (0, ""))
            return offset == len(values)

        try:
            await until(has_committed_all, timeout=60)
        finally:
            app.kill()
        return sorted([record.value async for record in history(kafka, f"{topic}.out")]), app.output()

    async with AsyncExitStack() as opened:
        operator, outbox, commits = [
            await opened.enter_async_context(each.open(kafka)) for each in (Operator, Outbox, Commits)
        ]
        yield run


async def test_an_event_whose_agent_raised_is_committed(run_faust):
    copies, log = await run_faust("raising", [b"a", b"b", b"raises"])
    assert copies == [b"a", b"b"]
    assert "a second try would succeed" in log


async def test_acks_out_of_order_commit_past_an_unfinished_event(run_faust):
    copies, _ = await run_faust("concurrent", [b"a", b"slow", b"b", b"c"])
    assert copies == [b"a", b"b", b"c"]


async def test_an_event_whose_output_kafka_refused_is_committed(run_faust):
    copies, log = await run_faust("refused", [b"a", b"b", b"too large"])
    assert copies == [b"a", b"b"]
    assert "MessageSizeTooLargeError" in log
