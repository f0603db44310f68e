"""Topics that take less than coatcheck would send."""

import secrets

import pytest
from aiokafka import AIOKafkaClient

from coatcheck.kafka.connection import connected
from coatcheck.kafka.metadata import ask_any_broker, describe_config
from coatcheck.kafka.protocol import SetTopicConfigRequest
from tests.support.pipeline import said, until

LIMIT = "max.message.bytes"


@pytest.fixture
async def one_megabyte(stack, workers):
    async with connected(AIOKafkaClient, stack.settings.kafka) as kafka:

        async def limit(topic, size):
            async def holds():
                return (await describe_config(kafka, topic)).own[LIMIT] == size

            await ask_any_broker(kafka, SetTopicConfigRequest(topic, {LIMIT: size}))
            await until(holds)

        usual = {
            name: (await describe_config(kafka, name)).own[LIMIT] for name in ("ai.requests.masked", "ai.dead-letters")
        }
        for topic in usual:
            await limit(topic, "1000000")
        yield
        for topic, size in usual.items():
            await limit(topic, size)


async def test_only_the_request_that_does_not_fit_fails(one_megabyte, wire, workers, cli, tenant, model):
    texts = "before", " ".join(secrets.token_hex(3) + "z" for _ in range(250_000)), "after"
    before, large, after = await wire.await_responses([await wire.publish(tenant, model.chat(text)) for text in texts])
    assert (said(before), large["status"], said(after)) == ("before", 413, "after")
    assert '"content": null' in cli("dead-letters", "show", large["id"], "--content").stdout
    assert workers.shield.child.running
