import socket
import stat

import pytest
import redis
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.consuming.reader import history
from coatcheck.local.servers import Kafka, Redis
from coatcheck.settings import KafkaSettings
from tests.support.pipeline import until

pytestmark = pytest.mark.broker


async def test_kafka_keeps_a_large_transactional_message_through_a_kill(tmp_path):
    large = b"x" * 39_000_000
    with Kafka(tmp_path / "größe, with a space") as kafka:
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka.address)
        await admin.start()
        await admin.create_topics([NewTopic("kept", 1, 1)])
        await admin.close()
        producer = AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id="t", max_request_size=40_000_000)
        async with producer, producer.transaction():
            await producer.send_and_wait("kept", large)

        async def lengths():
            return [len(record.value) async for record in history(KafkaSettings(servers=kafka.address), "kept")]

        await until(lengths)  # the commit's marker is written after the commit returns
        kafka.kill()
        kafka.start()
        assert await lengths() == [len(large)]


def test_redis_keeps_keys_and_vectors_through_a_kill(tmp_path):
    with Redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.set("handle", "kept")
        client.vset().vadd("vectors", [1.0, 0.0], "first")
        server.kill()
        server.start()
    with Redis(tmp_path, port=server.port), redis.Redis.from_url(server.url) as client:
        assert client.get("handle") == b"kept"
        assert client.vset().vcard("vectors") == 1
        assert client.config_get("appendfsync") == {"appendfsync": "always"}


def test_redis_is_private(tmp_path):
    with Redis(tmp_path / "redis") as server, pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", server.port, retry=None).get("handle")
    assert stat.S_IMODE(server.directory.stat().st_mode) == 0o700


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CoatcheckError, match=r"port \d+ is in use"):
        Redis(tmp_path, port=taken.getsockname()[1]).start()


def test_a_failed_redis_start_names_cause_and_log(tmp_path):
    with pytest.raises(CoatcheckError, match=r"Redis did not start: .*memory value.*redis\.log"):
        Redis(tmp_path, options=["--maxmemory", "plenty"]).start()


def test_a_failed_kafka_start_names_cause_and_log(tmp_path):
    with pytest.raises(CoatcheckError, match=r"num\.io\.threads.*kafka\.log"):
        Kafka(tmp_path, properties={"num.io.threads": "many"}).start()
