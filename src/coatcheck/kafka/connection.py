"""Starting and stopping aiokafka's clients, with the TLS and SASL that the settings ask for."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.helpers import create_ssl_context

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.internals import cancel_fetches, connections_of, open_transports
from coatcheck.kafka.metadata import describe_topics, take_over_refreshing
from coatcheck.settings import KafkaSettings

_TLS_GOODBYE_SECONDS = 0.25


@asynccontextmanager
async def connected(kind: Any, settings: KafkaSettings, **options: Any) -> AsyncIterator[Any]:
    """A started producer, consumer, admin client or bare client."""
    # At DEBUG, aiokafka logs every payload.
    logger = logging.getLogger("aiokafka")
    logger.setLevel(max(logger.getEffectiveLevel(), logging.INFO))

    client = kind(bootstrap_servers=settings.servers, client_id="coatcheck", **await _security(settings), **options)
    connections = connections_of(client)
    take_over_refreshing(connections, settings.servers)
    if _uses_tls(settings):
        _close_promptly(connections)
    try:
        try:
            if settings.oauth.is_set:
                await describe_topics(connections, [])  # aiokafka overlooks that a token is refused
            await (client.bootstrap() if client is connections else client.start())
        except (KafkaError, OSError) as error:
            cause = type(error).__name__
            # aiokafka reports a refused password or certificate as it does a closed port.
            if settings.sasl_mechanism:
                account = "kafka.oauth" if settings.oauth.is_set else "kafka.username, its password"
                cause += f"; if it is up, check {account}, kafka.tls and kafka.ca_file"
            elif _uses_tls(settings):
                cause += "; if it is up, check kafka.ca_file and kafka.cert_file"
            raise CoatcheckError(f"cannot connect to Kafka at {settings.servers} (kafka.servers): {cause}") from None
        yield client
    finally:
        if isinstance(client, AIOKafkaConsumer):
            await _stop_quietly(client)
        else:
            await (client.stop() if isinstance(client, AIOKafkaProducer) else client.close())


async def _stop_quietly(consumer: AIOKafkaConsumer) -> None:
    """Just after a failed fetch, `stop` gives up halfway with a `CancelledError` that is not meant for us."""
    stopping = asyncio.create_task(consumer.stop())
    try:
        await asyncio.wait([stopping])
    finally:
        if stopping.cancel() or stopping.cancelled():
            cancel_fetches(consumer)
            await connections_of(consumer).close()
        else:
            stopping.result()


def _close_promptly(connections: AIOKafkaClient) -> None:
    """Kafka does not always answer a TLS goodbye, and the event loop would wait 30 s for it.

    This is the last step of stopping: by then a producer has delivered, and a consumer has left its group.
    """
    close = connections.close

    async def close_or_abort() -> None:
        transports = open_transports(connections)
        try:
            await asyncio.wait_for(close(), _TLS_GOODBYE_SECONDS)
        except TimeoutError:
            for transport in transports:
                transport.abort()

    connections.close = close_or_abort


def _uses_tls(settings: KafkaSettings) -> bool:
    if settings.tls is None:
        return bool(settings.ca_file or settings.cert_file or settings.sasl_mechanism)
    return settings.tls


async def _security(settings: KafkaSettings) -> dict[str, Any]:
    tls = _uses_tls(settings)
    options: dict[str, Any] = {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if tls:
        try:
            options["ssl_context"] = create_ssl_context(
                cafile=settings.ca_file, certfile=settings.cert_file, keyfile=settings.key_file
            )
        except ssl.SSLError:
            raise CoatcheckError("setting kafka: ca_file, cert_file or key_file is not valid PEM") from None
        except OSError as error:
            raise CoatcheckError(f"setting kafka: ca_file, cert_file or key_file: {error.strerror}") from None
    if settings.sasl_mechanism:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.read_password(),
        }
    if settings.oauth.is_set:
        from coatcheck.kafka.oauth import Tokens  # its HTTP client is slow to import

        options["sasl_oauth_token_provider"] = tokens = Tokens(settings.oauth)
        await tokens.current()  # here, a failure still has its cause
    return options
