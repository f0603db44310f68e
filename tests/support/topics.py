"""What an operator does to topics by hand."""

from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic

from coatcheck.kafka.connection import connected, connections_of
from coatcheck.kafka.metadata import describe_config
from coatcheck.kafka.protocol import SetTopicConfigRequest
from tests.support.pipeline import until


class Operator:
    def __init__(self, admin):
        self.admin = admin

    @classmethod
    @asynccontextmanager
    async def open(cls, kafka):
        async with connected(AIOKafkaAdminClient, kafka) as admin:
            yield cls(admin)

    async def partitions(self, topic):
        described = await self.admin.describe_topics()
        return next((each["partitions"] for each in described if each["topic"] == topic), [])

    async def config(self, topic):
        return (await describe_config(connections_of(self.admin), topic)).own

    async def create(self, topic, partitions=1, config=None, replicas=1):
        created = await self.admin.create_topics([NewTopic(topic, partitions, replicas, topic_configs=config)])
        assert not created.topic_errors[0][1]
        await self._until_it_has(topic, partitions)

    async def delete(self, *topics):
        await self.admin.delete_topics(list(topics))
        for topic in topics:
            await self._until_it_has(topic, 0)

    async def grow(self, topic, partitions):
        await self.admin.create_partitions({topic: NewPartitions(partitions)})
        await self._until_it_has(topic, partitions)

    async def set(self, topic, config):
        await self.admin._send_request(SetTopicConfigRequest(topic, config))

        async def holds():
            return config.items() <= (await self.config(topic)).items()

        await until(holds)

    async def _until_it_has(self, topic, partitions):
        async def has():
            return len(await self.partitions(topic)) == partitions

        await until(has)
