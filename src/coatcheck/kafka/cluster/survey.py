"""Finding out which of a cluster's brokers are up, and which of our topics it has, with their settings."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaConnectionError, KafkaError

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.topic_specs import TopicSpec, topic_specs
from coatcheck.kafka.connection import connected
from coatcheck.kafka.internals import configured_nodes, with_own_connect_lock
from coatcheck.kafka.metadata import BROKER_TIMEOUT, Config, ask_any_broker, describe_config, describe_topics
from coatcheck.kafka.protocol import AllBrokersRequest, TopicsRequest
from coatcheck.messages.envelope import REPLY_TOPIC
from coatcheck.settings import KafkaSettings

_REPLICAS = 3


class Topic(NamedTuple):
    spec: TopicSpec
    partitions: list[dict[str, Any]]
    """Each with its `leader`, `replicas` and `isr`."""
    config: Config | None
    """None if this account may not see it."""


class Survey(NamedTuple):
    live: list[int]
    down: list[str]
    """Each broker that is down, by its id or address."""
    topics: dict[str, Topic]
    """Those of ours that exist, all reply topics included."""
    specs: dict[str, TopicSpec]
    """The topics that must exist, and the reply topics that an earlier release made."""

    def replicas_for(self, spec: TopicSpec) -> int:
        """Brokers that are down count too: a topic keeps the number of replicas that it was made with."""
        return spec.chosen.replicas or min(_REPLICAS, len(self.live) + len(self.down))


@asynccontextmanager
async def surveying(
    settings: KafkaSettings, reply_topics: Iterable[str] = ()
) -> AsyncIterator[tuple[AIOKafkaClient, Survey]]:
    specs = topic_specs(reply_topics, settings.topics)
    async with connected(AIOKafkaClient, settings, request_timeout_ms=10_000) as client:
        try:
            yield client, await _survey(client, settings, specs)
        except KafkaError as error:
            raise CoatcheckError(f"Kafka at {settings.servers} does not answer: {type(error).__name__}") from None


async def _survey(client: AIOKafkaClient, settings: KafkaSettings, specs: dict[str, TopicSpec]) -> Survey:
    described = await describe_topics(client, None)
    live, down = await _brokers(client, described)
    existing = {topic["topic"]: topic["partitions"] for topic in described["topics"] if topic["partitions"]}
    topics = {}
    for name, spec in topic_specs(filter(REPLY_TOPIC.fullmatch, existing), settings.topics).items():
        if name not in existing:
            continue
        config = await _config(client, name, live)
        topics[name] = Topic(spec, existing[name], config)
        if config and any(config.own.get(key) == str(value) for key, value in spec.formerly.items()):
            specs.setdefault(name, spec)
    return Survey(live, down, topics, specs)


async def _config(client: AIOKafkaClient, topic: str, live: list[int]) -> Config | None:
    try:
        return await describe_config(client, topic, live)
    except KafkaError as error:
        if isinstance(error, KafkaConnectionError):
            raise
        return None


async def _brokers(client: AIOKafkaClient, described: dict[str, Any]) -> tuple[list[int], list[str]]:
    """The live brokers' ids, and a name for each that is down.

    Metadata lists only brokers that the cluster takes to be up. The others show in its register of brokers, as
    partitions' replicas, or in `kafka.servers`.
    """
    listed = described["brokers"]
    registered: list[dict[str, Any]] = []
    with suppress(NotImplementedError, KafkaConnectionError):  # an older Kafka
        registered = (await ask_any_broker(client, AllBrokersRequest())).to_object()["brokers"]
    addresses = {each["node_id"]: f"{each['host']}:{each['port']}" for each in (*registered, *listed)}
    replicas = {node for topic in described["topics"] for each in topic["partitions"] for node in each["replicas"]}
    others = {node: at for node, at in configured_nodes(client).items() if at not in addresses.values()}
    asked = [*(each["node_id"] for each in listed), *others]
    answers = dict(zip(asked, await asyncio.gather(*(_answers(client, node) for node in asked)), strict=True))
    live = sorted(each["node_id"] for each in listed if answers[each["node_id"]])
    down = [
        f"{node} at {addresses[node]}" if node in addresses else str(node)
        for node in sorted({*addresses, *replicas} - {*live})
    ]
    # A silent address in the settings is a broker that never started, unless it is another name for one that is down.
    return live, down or [f"at {address}" for node, address in others.items() if not answers[node]]


async def _answers(client: AIOKafkaClient, node: int | str) -> bool:
    """Asks the broker itself, as the cluster takes seconds to notice that one has died."""
    with suppress(KafkaError, TimeoutError):
        async with asyncio.timeout(BROKER_TIMEOUT):
            return bool(await with_own_connect_lock(client).send(node, TopicsRequest([])))
    return False
