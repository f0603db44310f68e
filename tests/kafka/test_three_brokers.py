"""A cluster in which a broker dies."""

import asyncio

import pytest

from coatcheck.kafka.cluster.diagnosis import diagnose
from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.kafka.consuming.reader import history, reading
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.messages import topics
from coatcheck.settings import KafkaSettings
from tests.support.cluster import Cluster
from tests.support.pipeline import until
from tests.support.topics import Operator

pytestmark = pytest.mark.broker


async def problems(kafka):
    return "\n".join((await diagnose(kafka)).problems)


async def test_nothing_is_lost_repeated_or_made_with_too_few_replicas_and_status_names_the_broker(tmp_path):
    with Cluster(tmp_path) as cluster:
        # Through one address, so that only the cluster can tell of the broker that is down.
        kafka = KafkaSettings(servers=cluster.brokers[0].address)
        async with Operator.open(kafka) as operator:
            await operator.create("busy", 6, {"min.insync.replicas": "2"}, replicas=3)
            await operator.create(topics.AUDIT, 3, replicas=2)

        async def names_the_short_topic():
            return "topic ai.audit is short of replicas, with 2 of 3" in await problems(kafka)

        await until(names_the_short_topic)  # a broker hears of a new topic a moment after the controller

        values = [b"%d" % number for number in range(600)]
        async with asyncio.timeout(60), reading(kafka, "busy") as consumer, Outbox.open(kafka) as outbox:
            deliveries = set()
            for at, value in enumerate(values):
                deliveries.add(outbox.send("busy", Message(value, value)))
                await asyncio.sleep(0.002)
                if at == 300:
                    cluster.brokers[2].kill()
            assert f"broker 3 at {cluster.brokers[2].address} is down" in await problems(kafka)
            assert not any(await asyncio.gather(*deliveries))
            assert sorted([(await consumer.getone()).value for _ in values]) == sorted(values)
        assert sorted([record.value async for record in history(kafka, "busy")]) == sorted(values)

        await apply_topics(kafka)
        async with Operator.open(kafka) as operator:
            assert {len(each["replicas"]) for each in await operator.partitions(topics.REQUESTS)} == {3}
            assert (await operator.config(topics.REQUESTS))["min.insync.replicas"] == "2"

        async def names_the_broker_alone():
            found = await problems(kafka)
            return "broker 3" in found and "out of sync" in found and "topics apply" not in found

        await until(names_the_broker_alone)
        cluster.brokers[1].kill()
        diagnosis = await diagnose(kafka)
        assert not diagnosis.is_readable
        assert "without a leader" in "".join(diagnosis.problems)
    assert "cannot connect" in await problems(kafka)
