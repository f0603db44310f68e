"""`topics apply`, and what status says of its result."""

from datetime import timedelta

import pytest
from aiokafka import AIOKafkaClient
from aiokafka.protocol.offset import OffsetRequest

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.diagnosis import diagnose, expiry_faults
from coatcheck.kafka.cluster.retention import retention_bounds
from coatcheck.kafka.cluster.survey import Topic
from coatcheck.kafka.cluster.topics import apply_topics, topic_specs
from coatcheck.kafka.connection import connected
from coatcheck.kafka.metadata import Config
from coatcheck.messages import topics
from coatcheck.settings import KafkaSettings
from tests.support.pipeline import until

HOUR = timedelta(hours=1)
TIMESTAMPS = "message.timestamp.type"
BILLING = "ai.responses.billing"
STATED = {
    topics.REQUESTS: 6 * HOUR,
    topics.RESPONSES: HOUR,
    topics.OPERATOR_RESPONSES: HOUR,
    BILLING: HOUR,
    topics.TENANT_CHANGES: 24 * HOUR,
    topics.TIER_CHANGES: 7 * 24 * HOUR,
}


def choosing(kafka, overrides):
    return KafkaSettings(servers=kafka.servers, topics=overrides)


async def settled(kafka):
    async def is_well():
        return not (await diagnose(kafka)).problems

    await until(is_well, timeout=10)


async def test_an_earlier_releases_topics_come_within_the_stated_times(kafka, operator):
    await operator.create(topics.REQUESTS, 12, {"retention.ms": "21600000", "segment.ms": "1800000"})
    await operator.create(BILLING, 12, {"retention.ms": "3600000", "segment.ms": "900000"})
    assert (await retention_bounds(kafka))[BILLING] is None
    diagnosis = await diagnose(kafka)
    assert diagnosis.lacks_a_topic
    assert any(BILLING in each and "out of date" in each and "topics apply" in each for each in diagnosis.problems)

    outcomes = await apply_topics(kafka)
    assert outcomes[topics.REQUESTS] == outcomes[BILLING] == "updated"
    await settled(kafka)
    bounds = await retention_bounds(kafka)
    assert {name for name, spec in topic_specs([BILLING]).items() if spec.clear} == STATED.keys()
    assert all(0.9 * stated < bounds[name] <= stated for name, stated in STATED.items())
    assert [name for name, bound in bounds.items() if bound is None] == [topics.TENANT_VERSIONS]


async def test_what_was_set_by_hand_stays_and_is_no_problem(kafka, operator):
    await operator.create(topics.RESPONSES, 3, {"retention.ms": "60000", "segment.ms": "900000"})
    await apply_topics(kafka)
    by_hand = {
        topics.REQUESTS: {"retention.ms": "21600000"},
        topics.AUDIT: {"retention.ms": "-1", "compression.type": "lz4"},
        topics.DEAD_LETTERS: {"max.message.bytes": "1000000"},
    }
    for topic, config in by_hand.items():
        await operator.set(topic, config)
    assert (await apply_topics(kafka))[topics.AUDIT] == "unchanged (keeps retention.ms=-1, as set by hand)"
    for topic, config in (by_hand | {topics.RESPONSES: {"retention.ms": "60000", "segment.ms": "600000"}}).items():
        assert config.items() <= (await operator.config(topic)).items()
    assert len(await operator.partitions(topics.RESPONSES)) == 3
    await settled(kafka)

    await operator.set(topics.REQUESTS, {"message.timestamp.type": "CreateTime"})
    [problem] = (await diagnose(kafka)).problems
    assert "LogAppendTime" in problem
    assert "topics apply" not in problem


async def test_a_refusal_keeps_the_brokers_explanation_and_overrides_get_round_it(kafka, operator):
    refused = choosing(kafka, {topics.AUDIT: {"config": {"segment.ms": 0}}})
    with pytest.raises(CoatcheckError, match=r"ai\.audit: .*segment\.ms.*at least 1.*kafka\.topics"):
        await apply_topics(refused)
    await operator.delete(topics.REQUESTS)
    managed = {
        "*": {"config": {"max.message.bytes": 8 * 2**20}, "omit": ["segment.ms"]},
        topics.RESPONSES: {"partitions": 14, "config": {"retention.ms": 5000}},
    }
    await apply_topics(chosen := choosing(kafka, managed), [BILLING])
    await settled(chosen)
    assert "segment.ms" not in await operator.config(topics.REQUESTS)
    for topic in (topics.RESPONSES, BILLING):
        assert {"retention.ms": "5000", "max.message.bytes": "8388608"}.items() <= (
            await operator.config(topic)
        ).items()
        assert len(await operator.partitions(topic)) == 14
    assert (await retention_bounds(chosen))[topics.REQUESTS] > 7 * 24 * HOUR
    with pytest.raises(CoatcheckError, match=r"ai\.audit: .*at least 1"):
        await apply_topics(refused)


async def test_each_new_partition_is_served_as_soon_as_its_topic_is_applied(kafka, operator):
    async with connected(AIOKafkaClient, kafka) as client:
        await apply_topics(choosing(kafka, {topics.AUDIT: {"partitions": 100}}))
        ends = OffsetRequest(-1, 0, [(topics.AUDIT, [(partition, -1) for partition in range(100)])])
        [(_, answers)] = (await client.send(client.get_random_node(), ends)).topics
    assert [code for _, code, *_ in answers] == [0] * 100


async def test_a_reply_topic_that_keeps_clear_text_for_ever_is_named_until_it_is_applied(kafka, operator):
    await apply_topics(kafka)
    await operator.create(BILLING)
    await operator.create("ai.responses.archive", config={"retention.ms": "-1", TIMESTAMPS: "LogAppendTime"})
    [problem] = (await diagnose(kafka)).problems
    assert problem.startswith(f"topic {BILLING} is keeping text in clear with no limit")
    assert "topics apply --reply-topic" in problem
    await apply_topics(kafka, [BILLING])
    await settled(kafka)


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("retention.ms", "-1", "run `coatcheck topics apply`"),
        ("retention.ms", str(2**63 - 1), "run `coatcheck topics apply`"),
        (TIMESTAMPS, "CreateTime", "run `coatcheck topics apply`"),
        ("cleanup.policy", "compact", "set cleanup.policy to delete"),
    ],
)
def test_no_limit_in_time_is_a_fault_only_in_a_clear_topic_and_if_nobody_chose_it(key, value, remedy):
    def faults(name=topics.REQUESTS, by_hand=False, **chosen):
        spec = topic_specs(overrides=KafkaSettings(topics={name: chosen}).topics)[name]
        own = {other: setting for other, setting in spec.defaults().items() if other != key}
        effective = own | {key: value}
        return list(expiry_faults(Topic(spec, [], Config(effective if by_hand else own, effective)), True))

    [fault] = faults()
    assert remedy in fault
    assert faults(by_hand=True) == faults(config={key: value}) == faults(omit=[key]) == faults(topics.AUDIT) == []


@pytest.mark.parametrize("overrides", [{"ai.reqests": {}}, {topics.TIER_CHANGES: {"partitions": 2}}])
def test_an_override_that_cannot_be_meant_is_named(overrides):
    with pytest.raises(CoatcheckError, match=f"kafka.topics: {min(overrides)}"):
        topic_specs(overrides=KafkaSettings(topics=overrides).topics)
