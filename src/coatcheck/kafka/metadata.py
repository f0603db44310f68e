"""Asking Kafka which brokers, topics and partitions it has, and how a topic is set."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import KafkaConnectionError, KafkaError, for_code
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataResponse_v1

from coatcheck.kafka import internals
from coatcheck.kafka.protocol import TopicsRequest

PAUSE = 0.1
"""Seconds between two tries, while Kafka is away or has no leader for a partition."""
BROKER_TIMEOUT = 3
_SET_ON_THE_TOPIC = 1
_T = TypeVar("_T")


class Config(NamedTuple):
    own: dict[str, str]
    """What is set on the topic itself."""
    effective: dict[str, str]
    """With the broker's defaults."""


async def until_answered(ask: Callable[..., Awaitable[_T]], *arguments: object) -> _T:
    """Calls `ask` again for as long as it raises `KafkaError`."""
    while True:
        with suppress(KafkaError):
            return await ask(*arguments)
        await asyncio.sleep(PAUSE)


async def ask_any_broker(client: AIOKafkaClient, request: Any, nodes: Sequence[int | str] = ()) -> Any:
    """Without `nodes`, tries the known brokers, and then the addresses in the settings, in case all have moved."""
    if not nodes:
        known = [broker.nodeId for broker in client.cluster.brokers()]
        nodes = [*random.sample(known, len(known)), *internals.configured_nodes(client)]
    for node in nodes:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(None if node == nodes[-1] else BROKER_TIMEOUT):
                # On a connection of its own, since a broker answers in order, and a fetch waits for records.
                return await client.send(node, request, group="metadata")
    raise KafkaConnectionError("no broker answers")


async def describe_topics(
    client: AIOKafkaClient, topics: Collection[str] | None, nodes: Sequence[int] = ()
) -> dict[str, Any]:
    """Kafka's metadata response, as dicts and lists."""
    request = TopicsRequest(None if topics is None else list(topics))
    described: dict[str, Any] = (await ask_any_broker(client, request, nodes)).to_object()
    if not described["brokers"]:
        raise KafkaConnectionError("the broker is still starting, or has refused our token")
    return described


async def describe_config(client: AIOKafkaClient, topic: str, nodes: Sequence[int] = ()) -> Config:
    response = await ask_any_broker(client, DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, None)]), nodes)
    [(code, explanation, _, _, entries)] = response.resources
    if code:
        raise for_code(code)(explanation)
    own = {key: value for key, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
    return Config(own, {key: value for key, value, *_ in entries})


def known_leader(client: Any, partition: TopicPartition) -> int | None:
    """As of the last refresh of the client's metadata."""
    leader: int | None = internals.connections_of(client).cluster.leader_for_partition(partition)
    return None if leader == -1 else leader


def known_leaders(client: Any, *topics: str) -> dict[TopicPartition, int | None]:
    """For each partition of `topics`. A topic that is missing has no partitions."""
    cluster = internals.connections_of(client).cluster
    partitions = [TopicPartition(topic, at) for topic in topics for at in cluster.partitions_for_topic(topic) or ()]
    return {each: known_leader(client, each) for each in partitions}


async def fetch_leaders(client: Any, *topics: str) -> dict[TopicPartition, int | None]:
    """`known_leaders` after a refresh. The client's later refreshes cover these topics too."""
    connections = internals.connections_of(client)
    connections.set_topics({*internals.tracked_topics(connections), *topics})
    if not await connections.force_metadata_update():
        raise KafkaConnectionError("no broker answers")
    return known_leaders(client, *topics)


def take_over_refreshing(client: AIOKafkaClient, servers: str) -> None:
    """Replaces the way in which `client` refreshes its metadata, and adds `client.cluster.topic_ids`.

    aiokafka's own way makes most brokers create a deleted topic anew, with their default retention of a week.
    It also waits long for a frozen broker, and asks again without a pause while a topic is missing.
    """
    internals.configure_nodes(client, servers)
    client.cluster.topic_ids = {}

    async def refresh(cluster: ClusterMetadata, topics: Collection[str] | None) -> bool:
        try:
            described = await describe_topics(client, topics or None)
        except KafkaError:
            await asyncio.sleep(PAUSE)
            return False
        cluster.topic_ids = {topic["topic"]: topic.get("id") for topic in described["topics"]}
        cluster.update_metadata(_as_aiokafka_reads_it(described))
        if topics and not all(_has_leaders(topic) for topic in described["topics"]):
            await asyncio.sleep(PAUSE)
        return True

    internals.replace_refresh(client, refresh)


def _has_leaders(topic: dict[str, Any]) -> bool:
    return not topic["error_code"] and all(partition["leader"] >= 0 for partition in topic["partitions"])


def _as_aiokafka_reads_it(described: dict[str, Any]) -> MetadataResponse_v1:
    brokers = [(each["node_id"], each["host"], each["port"], each["rack"]) for each in described["brokers"]]
    topics = [
        (
            topic["error_code"],
            topic["topic"],
            topic["is_internal"],
            [(p["error_code"], p["partition"], p["leader"], p["replicas"], p["isr"]) for p in topic["partitions"]],
        )
        for topic in described["topics"]
    ]
    return MetadataResponse_v1(brokers, described["controller_id"], topics)
