import pytest

from coatcheck.local.ports import LOOPBACK, free_port
from coatcheck.local.servers import Kafka
from coatcheck.settings import KafkaSettings
from tests.support.topics import Operator


@pytest.fixture(scope="session")
def oauth_address():
    return f"{LOOPBACK}:{free_port()}"


@pytest.fixture(scope="session")
def own_broker(tmp_path_factory, oauth_address):
    """One that no worker uses. Like most, it makes any topic that it is asked about."""
    port, controller = free_port(), f"{LOOPBACK}:{free_port()}"
    oauth = "listener.name.sasl_plaintext.oauthbearer"
    properties = {
        "auto.create.topics.enable": "true",
        "socket.request.max.bytes": 8 * 2**20,
        "broker.session.timeout.ms": 2000,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},SASL_PLAINTEXT://{oauth_address},CONTROLLER://{controller}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{oauth}.sasl.jaas.config": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;",
        f"{oauth}.connections.max.reauth.ms": 3_600_000,
    }
    broker = Kafka(tmp_path_factory.mktemp("broker"), port=port, properties=properties)
    yield broker
    broker.kill()


@pytest.fixture
def kafka(own_broker):
    own_broker.start()
    return KafkaSettings(servers=own_broker.address)


@pytest.fixture
async def operator(kafka):
    """Of a broker that has none of our topics."""
    async with Operator.open(kafka) as opened:
        if left := [topic for topic in await opened.admin.list_topics() if topic.startswith("ai.")]:
            await opened.delete(*left)
        yield opened
