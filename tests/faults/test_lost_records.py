"""What `coatcheck status` says of requests that Kafka has lost, and that the later ones are served."""

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from coatcheck.kafka.connection import connected
from coatcheck.local.stack import LocalStack
from tests.support.pipeline import Wire, Workers, run_cli, said, until

pytestmark = pytest.mark.broker


async def test_status_names_each_loss(tmp_path, provider, model):
    """It has a stack of its own, as `status` goes on naming a loss for a day."""
    with LocalStack(tmp_path, provider_url=provider.url, workers=False) as stack:
        workers, kafka = Workers(stack), stack.settings.kafka

        async def serve(count):
            async with Wire.open(kafka) as wire:
                ids = [await wire.publish("demo", model.chat("hello")) for _ in range(count)]
                workers.ensure()
                assert set(map(said, await wire.await_responses(ids))) == {"hello"}
            workers.stop()

        try:
            await serve(30)
            async with connected(AIOKafkaAdminClient, kafka) as admin, Wire.open(kafka) as wire:
                for _ in range(5):
                    sent = await wire.producer.send_and_wait("ai.requests", b"{}", b"demo")
                partition = TopicPartition("ai.requests", sent.partition)
                await admin.delete_records({partition: RecordsToDelete(sent.offset + 1)})
                assert "Kafka removed 5 records from ai.requests unread" in run_cli(stack.env, "status").stdout
                await admin.delete_topics(["ai.requests"])
            await until(lambda: "created" in run_cli(stack.env, "topics", "apply").stdout)
            assert "ai.requests was made anew" in run_cli(stack.env, "status").stdout
            await serve(35)
        finally:
            workers.stop()
