"""The Kubernetes workloads, each under its own account, on Kafka with TLS, SASL and ACLs and on Redis with TLS."""

import asyncio
import os
import signal

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, NoError, TopicAuthorizationFailedError, for_code
from aiokafka.protocol.fetch import FetchRequest

from coatcheck import Client
from coatcheck.client.tiers import change_tier
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.acls import apply_acls
from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import history
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.topics import group_of
from coatcheck.operations.audit_trail import audit_trail
from coatcheck.operations.dead_letters import Selection, find_letters
from coatcheck.operations.replay import replay_letters
from coatcheck.operations.status import overview
from coatcheck.settings import load_settings
from tests.deploy.containers import kubernetes_containers
from tests.deploy.site import Site, write_certificate
from tests.support.memory import Embedder, Memory, mail
from tests.support.pipeline import said, until

pytestmark = pytest.mark.broker

TEXT = "Write to maren@example.org"


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    made = Site(tmp_path_factory.mktemp("secured"), kubernetes_containers(), provider.url)
    with made.running(tls=True, more_accounts=["service-billing"]):
        yield made


@pytest.fixture
async def store(site):
    async with IndexedStore.open(site.settings("admin", account="operator")) as opened:
        yield opened


@pytest.fixture
async def client(site, tenant):
    async with Client(tenant, settings=site.settings("topics", account="service")) as opened:
        yield opened


async def test_a_request_goes_there_and_back(client, model):
    assert said(await client.request("openai.chat", model.chat(TEXT), timeout=20)) == TEXT
    [call] = model.calls
    assert "maren" not in call.text
    assert call.headers["Authorization"] == "Bearer key-of-the-provider"


async def test_a_tier_change_from_the_admin_page_rebuilds_the_index(site, store, client, provider):
    memory = Memory(site.settings("admin"), store, client, Embedder())
    await memory.change(embedding_model=provider.model(memory.embedder).name)
    await memory.put(first=mail(1), second=mail(2))
    assert mail(1) not in memory.embedder.texts
    await memory.set_tier("off")
    await memory.rebuilt()
    assert {mail(1), mail(2)} <= set(memory.embedder.texts)
    assert await memory.exact(mail(1)) == ["first"]
    await memory.answer("delete", document="second")
    assert [record async for record in history(site.settings("topics", account="service").kafka, topics.VECTORS)]


async def fetch_requests(kafka):
    """A bare fetch, so that it is the broker that refuses, and not a client that finds no such topic."""
    async with connected(AIOKafkaConsumer, kafka) as consumer:
        request = FetchRequest(0, 0, 2**20, 0, [(topics.REQUESTS, [(0, 0, 2**20)])])
        response = await consumer._client.send(consumer._client.get_random_node(), request)
    [(_, [(_, code, *_, records)])] = response.topics
    return for_code(code), records or b""


async def test_the_providers_account_cannot_read_requests(site):
    async with connected(AIOKafkaProducer, site.settings("topics", account="service").kafka) as producer:
        await producer.send_and_wait(topics.REQUESTS, TEXT.encode(), partition=0)
    outcome, records = await fetch_requests(site.settings("mask").kafka)
    assert outcome is NoError and TEXT.encode() in records
    assert await fetch_requests(site.settings("provider").kafka) == (TopicAuthorizationFailedError, b"")


@pytest.mark.parametrize(
    ("account", "visible"),
    [
        ("provider", {topics.MASKED_REQUESTS, topics.PARKED_REQUESTS, topics.MASKED_REPLIES}),
        ("service", {topics.REQUESTS, topics.RESPONSES, topics.VECTORS}),
        ("upstream", {topics.TENANT_CHANGES, topics.TIER_CHANGES, topics.OPERATOR_RESPONSES}),
        ("admin", {topics.TIER_CHANGES, topics.OPERATOR_RESPONSES}),
    ],
)
async def test_an_account_sees_only_its_own_topics(site, account, visible):
    async with connected(AIOKafkaConsumer, site.settings("topics", account=account).kafka) as consumer:
        assert await consumer.topics() == visible


async def test_a_service_cannot_write_past_the_mask_stage(site):
    async with connected(AIOKafkaProducer, site.settings("topics", account="service").kafka) as producer:
        with pytest.raises(TopicAuthorizationFailedError):
            await producer.send_and_wait(topics.MASKED_REQUESTS, TEXT.encode())


async def test_a_service_joins_only_its_own_groups(site):
    async def join(group):
        kafka = site.settings("topics", account="service").kafka
        async with connected(AIOKafkaConsumer, kafka, group_id=group) as consumer:
            await consumer.committed(TopicPartition(topics.RESPONSES, 0))

    await join(group_of("service.billing"))
    with pytest.raises(GroupAuthorizationFailedError):
        await join(group_of("mask"))


async def test_an_operator_sees_the_status_and_the_audit_and_replays(site, store, model):
    operator = site.settings("admin", account="operator")
    async with Client("latecomer", settings=site.settings("topics", account="service")) as client:
        assert (await client.request("openai.chat", model.chat(TEXT), timeout=20)).error
    await store.tenants.create("latecomer", actor="test")
    await change_tier(operator.kafka, "latecomer", "identities", actor="rosa", reason=None)

    async def has_both():
        actors = [event.actor async for event in audit_trail(operator.kafka, "latecomer")]
        letters = [letter async for letter in find_letters(operator.kafka, Selection(tenant="latecomer"))]
        return "rosa" in actors and letters

    await until(has_both)
    replayed = replay_letters(operator.kafka, store, Selection(tenant="latecomer"), again=False, dry_run=False)
    assert [outcome async for outcome in replayed] == [None]
    await until(lambda: model.calls)
    seen = await overview(operator)
    assert seen.problems == []
    assert {state.workers for state in seen.stages.values()} == {1}


async def test_setting_up_again_changes_nothing_and_adds_a_reply_topic(site, tenant, model):
    kafka = site.settings("topics").kafka
    outcomes = await apply_topics(kafka, ["ai.responses.billing"])
    assert outcomes.pop("ai.responses.billing") == "created"
    assert set(outcomes.values()) == {"unchanged"}
    await apply_acls(kafka, "User:coatcheck-", ["ai.responses.billing"])
    async with connected(AIOKafkaConsumer, site.settings("topics", account="service").kafka) as consumer:
        assert "ai.responses.billing" not in await consumer.topics()

    billing = site.settings("topics", account="service-billing")
    async with connected(AIOKafkaConsumer, billing.kafka) as consumer:

        async def sees_its_own():
            return await consumer.topics() == {topics.REQUESTS, "ai.responses.billing"}

        await until(sees_its_own, timeout=10)
    async with Client(tenant, settings=billing, reply_to="ai.responses.billing") as client:
        assert said(await client.request("openai.chat", model.chat(TEXT), timeout=20)) == TEXT


async def test_erasing_needs_no_more_of_redis_than_its_user_may(site, store, client, model):
    await client.request("openai.chat", model.chat(TEXT), timeout=20)
    assert await store.redis.exists(handles := f"coatcheck:{client.tenant}:handles")
    site.run("admin", "erase", client.tenant, "--everything", "--yes", account="operator")
    assert not await store.redis.exists(handles)


async def test_only_the_setup_account_may_add_rules(site):
    with pytest.raises(CoatcheckError, match="ClusterAuthorizationFailed"):
        await apply_acls(site.settings("provider").kafka, "User:coatcheck-")


async def test_a_prefix_that_is_no_principal_is_named(site):
    with pytest.raises(CoatcheckError, match="--principal-prefix"):
        await apply_acls(site.settings("topics").kafka, "coatcheck-")


@pytest.mark.parametrize(
    ("server", "setting", "named"),
    [
        ("KAFKA", "PASSWORD_FILE", "kafka.username"),
        ("KAFKA", "CA_FILE", "kafka.ca_file"),
        ("REDIS", "PASSWORD_FILE", "credentials"),
        ("REDIS", "CA_FILE", "Redis"),
    ],
)
async def test_a_wrong_password_or_authority_is_refused_and_named(site, tmp_path, server, setting, named):
    write_certificate(tmp_path / "CA_FILE", tmp_path / "key")
    (tmp_path / "PASSWORD_FILE").write_text("hunter2")
    wrong = {f"COATCHECK_{server}__{setting}": str(tmp_path / setting)}
    settings = load_settings(site.environ("mask") | wrong)
    with pytest.raises(CoatcheckError, match=named):
        async with connected(AIOKafkaConsumer, settings.kafka), IndexedStore.open(settings) as store:
            await store.info("memory")


async def test_closing_does_not_wait_for_the_brokers_tls_goodbye(site):
    """A running broker omits it only now and then, and a frozen one always."""
    try:
        async with asyncio.timeout(5), connected(AIOKafkaConsumer, site.settings("mask").kafka) as consumer:
            assert await consumer.topics()
            os.kill(site.kafka.pid, signal.SIGSTOP)
    finally:
        os.kill(site.kafka.pid, signal.SIGCONT)


def test_no_workload_needs_to_write_a_file(site):
    assert {path.name for path in site.directory.glob("scratch/*/*")} == {"log"}
