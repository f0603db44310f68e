"""OAUTHBEARER, against Kafka's validator of unsigned tokens."""

import asyncio
import base64
import json
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Endpoint
from aiokafka import AIOKafkaConsumer

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import reading
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.settings import KafkaSettings

TOPIC = "ai.test"
LIFETIME = 2


def token(lifetime=LIFETIME):
    parts = [{"alg": "none"}, {"sub": "worker", "exp": time.time() + lifetime}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def signing_in(address, **oauth):
    return KafkaSettings(servers=address, tls=False, sasl_mechanism="OAUTHBEARER", oauth=oauth)


@pytest.fixture
async def endpoint():
    async def grant(request):
        assert dict(await request.post()) == {"grant_type": "client_credentials", "scope": "kafka"}
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'worker:right').decode()}":
            return web.json_response({"error": "invalid_client"}, status=401)
        return web.json_response({"access_token": token(), "expires_in": LIFETIME})

    app = web.Application()
    app.router.add_post("/token", grant)
    async with Endpoint(app) as server:
        yield {"token_url": str(server.make_url("/token")), "client_id": "worker", "scope": "kafka"}


async def test_a_producer_a_reader_and_a_group_outlive_their_tokens(oauth_address, operator, endpoint):
    await operator.create(TOPIC)
    kafka = signing_in(oauth_address, **endpoint, client_secret="right")
    group = {"group_id": "members", "auto_offset_reset": "earliest", "heartbeat_interval_ms": 200}
    async with (
        asyncio.timeout(40),
        Outbox.open(kafka) as outbox,
        reading(kafka, TOPIC) as reader,
        connected(AIOKafkaConsumer, kafka, **group) as member,
    ):
        member.subscribe([TOPIC])
        for number in range(25):
            assert not await outbox.send(TOPIC, Message(None, b"%d" % number))
            assert (await reader.getone()).value == (await member.getone()).value == b"%d" % number
            await member.commit()
            await asyncio.sleep(LIFETIME / 10)


async def test_a_token_file_is_read_anew(oauth_address, operator, tmp_path):
    await operator.create(TOPIC)
    (file := tmp_path / "token").write_text(token())
    async with asyncio.timeout(20), Outbox.open(signing_in(oauth_address, token_file=file)) as outbox:
        assert not await outbox.send(TOPIC, Message(None, b"first"))
        await asyncio.sleep(LIFETIME)
        delivery = outbox.send(TOPIC, Message(None, b"second"))
        await asyncio.sleep(0.3)
        assert not delivery.done()
        file.write_text(token(60))
        assert not await delivery


async def test_a_wrong_secret_or_an_expired_token_is_named(kafka, oauth_address, endpoint, tmp_path):
    (file := tmp_path / "token").write_text(token(-60))
    for oauth, named in [
        (endpoint | {"client_secret": "wrong"}, "401 invalid_client"),
        ({"token_file": file}, "oauth"),
    ]:
        with pytest.raises(CoatcheckError, match=named):
            async with Outbox.open(signing_in(oauth_address, **oauth)):
                pass
