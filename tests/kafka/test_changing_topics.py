"""Producers, readers and clients while topics change under them."""

import asyncio
import json
import os
import random
from contextlib import asynccontextmanager

from coatcheck import Client
from coatcheck.kafka.consuming.reader import history, reading
from coatcheck.kafka.producing.outbox import TOO_LARGE, Message, Outbox
from coatcheck.messages.envelope import CORRELATION_HEADER, Caller, response
from coatcheck.messages.topics import REQUESTS, RESPONSES
from coatcheck.settings import Settings
from tests.support.pipeline import until

TOPIC = "ai.test"


async def write(outbox, name, count):
    values = [f"{name}-{number}".encode() for number in range(count)]
    async with asyncio.timeout(30):
        assert not any(await asyncio.gather(*{outbox.send(TOPIC, Message(value, value)) for value in values}))
    return values


async def read(consumer, wanted):
    """All that comes until the last of `wanted` has."""
    values = []
    async with asyncio.timeout(20):
        while not set(wanted) <= set(values):
            values += [each.value for records in (await consumer.getmany(timeout_ms=200)).values() for each in records]
    return sorted(values)


async def stored(kafka):
    return [record.value async for record in history(kafka, TOPIC)]


async def test_a_reader_gets_what_was_written_to_new_partitions_before_it_noticed_them(kafka, operator):
    await operator.create(TOPIC, 2)
    async with Outbox.open(kafka) as outbox:
        await write(outbox, "before", 20)
    async with reading(kafka, TOPIC) as consumer, Outbox.open(kafka) as outbox:
        await operator.grow(TOPIC, 6)
        values = await write(outbox, "after", 60)
        assert await read(consumer, values) == sorted(values)


async def test_a_topic_that_is_made_anew_with_fewer_partitions_is_written_and_read(kafka, operator):
    await operator.create(TOPIC, 6)
    async with reading(kafka, TOPIC) as consumer, Outbox.open(kafka) as outbox:
        await read(consumer, await write(outbox, "old", 60))
        await operator.delete(TOPIC)
        writing = asyncio.create_task(write(outbox, "new", 200))
        await asyncio.sleep(1)
        assert not await operator.partitions(TOPIC), "asking about the topic made the broker create it"
        await operator.create(TOPIC, 2)
        await read(consumer, values := await writing)
    assert sorted(await stored(kafka)) == sorted(values)


async def test_a_lost_tail_that_is_written_over_is_read_and_an_intact_log_is_not_read_again(
    own_broker, kafka, operator
):
    await operator.create(TOPIC)
    await operator.create(REQUESTS)
    segment = own_broker.directory / "data" / f"{TOPIC}-0" / f"{0:020}.log"
    async with reading(kafka, TOPIC) as consumer, reading(kafka, REQUESTS) as intact, Outbox.open(kafka) as outbox:
        await write(outbox, "kept", 10)
        kept = segment.stat().st_size
        await read(consumer, await write(outbox, "lost", 10))
        await outbox.send(REQUESTS, Message(None, b"first"))
        await read(intact, [b"first"])
        # A reader with records in hand fetches no more, so it never sees the log while that is short.
        await write(outbox, "unread", 1)
        await asyncio.sleep(0.3)
        own_broker.kill()
        os.truncate(segment, kept)
        own_broker.start()
        await read(consumer, await write(outbox, "new", 30))
        await outbox.send(REQUESTS, Message(None, b"second"))
        assert await read(intact, [b"second"]) == [b"second"]


async def test_only_what_is_too_large_is_rejected_and_the_rest_is_written_once_in_order(kafka, operator):
    await operator.create(TOPIC, config={"max.message.bytes": "50000"})
    sizes = [*random.Random(1).choices([10, 20_000, 60_000], k=40), 2_000_000, 9_000_000, 10]
    messages = [Message(None, b"%d " % at + bytes(size), source=at) for at, size in enumerate(sizes)]
    async with Outbox.open(kafka) as outbox, asyncio.timeout(30):
        [delivery] = {outbox.send(TOPIC, message) for message in messages}
        assert await delivery == {at: TOO_LARGE for at, size in enumerate(sizes) if size > 50_000}
        for size in (60_000, 40 * 2**20):
            assert not await outbox.send(TOPIC, Message(None, bytes(size), fallback=b"short"))
    assert await stored(kafka) == [*(each.value for each in messages if len(each.value) < 50_000), b"short", b"short"]


async def test_a_batch_whose_answer_was_lost_is_not_written_twice(kafka, operator):
    await operator.create(TOPIC)
    async with Outbox.open(kafka) as outbox:
        values = await write(outbox, "first", 3)
        [connection] = [each for (_, group), each in outbox._client._conns.items() if group == TOPIC]
        connection._handle_frame = lambda _: connection.close()
        values += await write(outbox, "second", 3) + await write(outbox, "third", 3)
        assert not connection.connected()
    assert await stored(kafka) == values


@asynccontextmanager
async def answering(kafka):
    """Stands in for the workers: each response has its request's body and headers."""

    async def answer():
        async for record in requests:
            request = json.loads(record.value)
            value = json.loads(response(Caller(request["id"], request["tenant"]), 200)) | {"body": request["body"]}
            outbox.send(RESPONSES, Message(record.key, json.dumps(value).encode(), record.headers))
            seen.append(dict(record.headers)[CORRELATION_HEADER])

    seen = []
    async with reading(kafka, REQUESTS) as requests, Outbox.open(kafka) as outbox:
        task = asyncio.create_task(answer())
        yield seen
        task.cancel()


async def test_a_request_over_the_topics_limit_fails_alone(kafka, operator):
    await operator.create(REQUESTS, config={"max.message.bytes": "100000"})
    await operator.create(RESPONSES)
    async with answering(kafka), Client("acme", settings=Settings(kafka=kafka)) as client:
        for _ in range(2):
            asked = [client.request("openai.chat", {"a": "x" * n}, timeout=20) for n in (1, 200_000, 1, 2_000_000, 1)]
            responses = await asyncio.gather(*asked)
            assert [each.status for each in responses] == [200, 413, 200, 413, 200]
            assert responses[1].error.code == "too_large"


async def test_two_services_that_use_one_id_get_their_own_replies(kafka, operator):
    await operator.create(REQUESTS)
    await operator.create(RESPONSES)
    settings = Settings(kafka=kafka)
    async with answering(kafka) as seen, Client("acme", settings=settings) as a, Client("acme", settings=settings) as b:
        asked = [each.request("openai.chat", {"from": at}, id="1", timeout=20) for at, each in enumerate((a, b))]
        assert [each.body for each in await asyncio.gather(*asked)] == [{"from": 0}, {"from": 1}]
    assert len(set(seen)) == 2


async def test_closing_just_after_a_failed_fetch_is_quiet(kafka, operator):
    await operator.create(TOPIC)
    async with reading(kafka, TOPIC) as consumer:
        connections = consumer._client._conns
        fetching = await until(
            lambda: [each for (_, group), each in connections.items() if not group and each._requests]
        )
        fetching[0].close()
        await asyncio.sleep(0.02)
    assert not any(each.connected() for each in connections.values())
