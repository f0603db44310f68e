"""What is wrong with Kafka's brokers and our topics, and what to do about it."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.retention import unbounded_by
from coatcheck.kafka.cluster.survey import Survey, Topic, surveying
from coatcheck.settings import KafkaSettings

_TIMEOUT = 30
_APPLY = "run `coatcheck topics apply`"


class Diagnosis(NamedTuple):
    problems: list[str]
    lacks_a_topic: bool = False
    is_readable: bool = False
    """Every topic exists, and each partition has a leader that answers. Otherwise reading may wait for long."""


async def diagnose(settings: KafkaSettings) -> Diagnosis:
    """Returns within half a minute. Even a cluster that cannot be reached is a problem, and not an error."""
    try:
        async with asyncio.timeout(_TIMEOUT), surveying(settings) as (_, survey):
            return _diagnosis(survey)
    except TimeoutError:
        return Diagnosis([f"Kafka at {settings.servers} did not answer within {_TIMEOUT} s: check its brokers"])
    except CoatcheckError as error:
        return Diagnosis([str(error)])


def _diagnosis(survey: Survey) -> Diagnosis:
    missing = [name for name in survey.specs if name not in survey.topics]
    # One fault tends to affect all topics at once, so they share its sentence.
    topics_by_fault = {f"missing, or hidden from this account: {_APPLY}": missing} if missing else {}
    for name, topic in survey.topics.items():
        is_applied = name in survey.specs
        faults = _replica_faults(topic, survey), _setting_faults(topic, is_applied), expiry_faults(topic, is_applied)
        for fault in chain(*faults):
            topics_by_fault.setdefault(fault, []).append(name)
    problems = [
        f"Kafka's broker {broker} is down: start it, or if it is gone for good, remove it from the cluster"
        " and from kafka.servers"
        for broker in survey.down
    ]
    for fault, names in topics_by_fault.items():
        problems.append(f"topic {names[0]} is {fault}" if len(names) == 1 else f"topics {', '.join(names)} are {fault}")
    has_leaders = not any(_lacks_a_leader(survey.topics[name], survey) for name in survey.specs if name not in missing)
    return Diagnosis(problems, bool(missing), has_leaders and not missing)


def _lacks_a_leader(topic: Topic, survey: Survey) -> bool:
    return any(partition["leader"] not in survey.live for partition in topic.partitions)


def _replica_faults(topic: Topic, survey: Survey) -> Iterator[str]:
    remedy = "start the brokers that are down" if survey.down else "if this lasts, read the brokers' logs"
    needed = int(topic.config.effective.get("min.insync.replicas", 1)) if topic.config else 1
    copies = [(len({*each["isr"]} & {*survey.live}), len(each["replicas"])) for each in topic.partitions]
    if _lacks_a_leader(topic, survey):
        yield f"without a leader for a partition, which can be neither read nor written: {remedy}"
    elif any(in_sync < min(needed, replicas) for in_sync, replicas in copies):
        yield f"taking no writes, as too few replicas are in sync: {remedy}"
    elif any(in_sync < replicas for in_sync, replicas in copies):
        yield f"running with a replica out of sync: {remedy}"
    if (fewest := min(replicas for _, replicas in copies)) < (wanted := survey.replicas_for(topic.spec)):
        yield (
            f"short of replicas, with {fewest} of {wanted}: add them with kafka-reassign-partitions.sh and then raise"
            " min.insync.replicas, or set replicas under kafka.topics if you want no more"
        )


def _setting_faults(topic: Topic, is_applied: bool) -> Iterator[str]:
    """`is_applied` is false for a reply topic that `topics apply` leaves alone unless it is named."""
    if topic.config is None or not is_applied:
        return
    spec, own = topic.spec, topic.config.own
    too_few = len(topic.partitions) < spec.least_partitions(own)
    if outdated := [*spec.changes(own), *["partitions"] * too_few]:
        yield f"out of date in {', '.join(outdated)}: {_APPLY}"
    by_hand = spec.set_by_hand(own)
    if "cleanup.policy" in by_hand:
        yield f"set to drop records that we need: set cleanup.policy back to {spec.config['cleanup.policy']}"
    if spec.clear and "message.timestamp.type" in by_hand:
        yield "set to trust producers' clocks, so text may never expire: set message.timestamp.type to LogAppendTime"


def expiry_faults(topic: Topic, is_applied: bool) -> Iterator[str]:
    """Where a broker's default, which nobody chose for this topic, keeps clear text for ever."""
    if topic.config is None or not topic.spec.clear:
        return
    own, chosen = topic.config.own, topic.spec.chosen
    intended = {*own, *chosen.omit, *unbounded_by({**topic.spec.config, **chosen.config})}
    for_ever = "keeping text in clear with no limit in time"
    causes = set(unbounded_by(topic.config.effective)) - intended
    if causes & topic.spec.changes(own).keys():
        yield f"{for_ever}: {_APPLY if is_applied else 'run `coatcheck topics apply --reply-topic NAME` for each'}"
    if causes - topic.spec.changes(own).keys():
        yield f"{for_ever}, as the brokers compact by default: set cleanup.policy to delete on the topic"
