"""Bringing a cluster's topics in line with their specifications."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, errors
from aiokafka.protocol.admin import CreatePartitionsRequest, CreateTopicsRequest

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.survey import Survey, Topic, surveying
from coatcheck.kafka.cluster.topic_specs import TopicSpec, topic_specs
from coatcheck.kafka.connection import connected
from coatcheck.kafka.metadata import describe_topics, fetch_leaders
from coatcheck.kafka.protocol import SetTopicConfigRequest
from coatcheck.settings import KafkaSettings

__all__ = ["TopicSpec", "apply_topics", "topic_specs"]

_TIMEOUT_MS = 9_000
_LEADER_SECONDS = 10


async def apply_topics(settings: KafkaSettings, reply_topics: Iterable[str] = ()) -> dict[str, str]:
    """Creates or updates each topic, and says which of the two, if either. What an operator has set stays."""
    async with surveying(settings, reply_topics) as (client, survey):
        if not survey.live:
            raise CoatcheckError(f"none of Kafka's brokers answers: {', '.join(survey.down)}")
        setup = _Setup(client, survey)
        outcomes = {
            name: await setup.update(name, survey.topics[name]) for name in survey.specs if name in survey.topics
        }
        if new := {name: spec for name, spec in survey.specs.items() if name not in survey.topics}:
            await _wait_for_leaders(settings, await setup.create(new), survey.live)
        if setup.refusals:
            lines = [f"Kafka refused to set up {', '.join(names)}: {why}" for why, names in setup.refusals.items()]
            raise CoatcheckError("\n".join(lines))
        return {name: outcomes.get(name, "created") for name in survey.specs}


async def _wait_for_leaders(settings: KafkaSettings, topics: list[str], live: list[int]) -> None:
    """A broker lists a new partition a moment before it serves it, and clients log an error in between."""
    with suppress(errors.KafkaError, TimeoutError):  # the topics are made, and clients try again
        async with connected(AIOKafkaConsumer, settings) as consumer, asyncio.timeout(_LEADER_SECONDS):
            leaders = await fetch_leaders(consumer, *topics)
            await consumer.end_offsets([partition for partition, leader in leaders.items() if leader in live])


class _Setup:
    def __init__(self, client: AIOKafkaClient, survey: Survey) -> None:
        self._client = client
        self._survey = survey
        controller = client.cluster.controller
        self._node = controller.nodeId if controller and controller.nodeId in survey.live else survey.live[0]
        self.refusals: dict[str, list[str]] = {}
        """The topics that were refused for each reason. The others are set up all the same."""

    async def create(self, specs: Mapping[str, TopicSpec]) -> list[str]:
        """Returns the topics that were not refused, once every broker lists them."""
        new: list[tuple[object, ...]] = []
        for name, spec in specs.items():
            replicas = self._survey.replicas_for(spec)
            durable = {"min.insync.replicas": str(max(replicas - 1, 1))}
            config = {key: value for key, value in durable.items() if key not in spec.chosen.omit} | spec.changes({})
            new.append((name, spec.partitions, replicas, [], list(config.items())))
        response = await self._client.send(self._node, CreateTopicsRequest(new, _TIMEOUT_MS, False))
        made = [
            name
            for name, code, explanation in response.topic_errors
            if code == errors.TopicAlreadyExistsError.errno or self._accepted(name, code, explanation)
        ]
        try:
            async with asyncio.timeout(30):
                for node in self._survey.live:
                    while any(t["error_code"] for t in (await describe_topics(self._client, made, [node]))["topics"]):
                        await asyncio.sleep(0.05)
        except TimeoutError:
            raise CoatcheckError("Kafka has made the topics, but not all brokers list them after 30 s") from None
        return made

    async def update(self, name: str, topic: Topic) -> str:
        if topic.config is None:
            self._accepted(name, errors.TopicAuthorizationFailedError.errno, "This account may not see its settings")
            return "refused"
        outcome, own = "unchanged", topic.config.own
        if len(topic.partitions) < (partitions := topic.spec.least_partitions(own)):
            growth = CreatePartitionsRequest([(name, (partitions, None))], _TIMEOUT_MS, False)
            self._accepted(*(await self._client.send(self._node, growth)).topic_errors[0])
            outcome = "updated"
        if changes := topic.spec.changes(own):
            response = await self._client.send(self._node, SetTopicConfigRequest(name, changes))
            self._accepted(name, *response.resources[0][:2])
            outcome = "updated"
        kept = ", ".join(f"{key}={value}" for key, value in topic.spec.set_by_hand(own).items())
        return f"{outcome} (keeps {kept}, as set by hand)" if kept else outcome

    def _accepted(self, topic: str, code: int, explanation: str | None) -> bool:
        if not code:
            return True
        error = errors.for_code(code)
        reason = f"{error.__name__}: {explanation.rstrip('.')}" if explanation else error.__name__
        if error is errors.InvalidReplicationFactorError and self._survey.down:
            reason += f". Start the brokers that are down ({', '.join(self._survey.down)}), and try again"
        elif error in (
            errors.InvalidConfigurationError,
            errors.PolicyViolationError,
            errors.InvalidReplicationFactorError,
        ):
            reason += ". Under kafka.topics in the settings, choose another value or omit the key"
        self.refusals.setdefault(reason, []).append(topic)
        return False
