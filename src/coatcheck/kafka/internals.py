"""Every use of aiokafka's private attributes, each with its reason. Check this file when aiokafka is upgraded."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import CloseReason
from aiokafka.protocol.api import Request


class CustomRequest:
    """A request that aiokafka lacks. A connection picks the newest of its `versions` that the broker knows."""

    ALLOW_UNKNOWN_API_VERSION = False
    prepare = Request.prepare

    def __init_subclass__(cls: Any, versions: tuple[Any, ...]) -> None:
        cls.API_KEY, cls._CLASSES = versions[0].API_KEY, versions


def connections_of(client: Any) -> AIOKafkaClient:
    """The part of a producer, consumer or admin client that holds the metadata and can send any request."""
    if isinstance(client, AIOKafkaClient):
        return client
    return client.client if isinstance(client, AIOKafkaProducer) else client._client


def configured_nodes(client: AIOKafkaClient) -> dict[str, str]:
    """The addresses in `kafka.servers`, by a node id that `client.send` takes. They serve when all brokers move."""
    return {node: f"{broker.host}:{broker.port}" for node, broker in client.cluster._bootstrap_brokers.items()}


def configure_nodes(client: AIOKafkaClient, servers: str) -> None:
    """aiokafka uses `servers` for its first connection only, and gives them no node ids."""
    client.cluster._bootstrap_brokers = ClusterMetadata(bootstrap_servers=servers)._bootstrap_brokers


def tracked_topics(client: AIOKafkaClient) -> set[str]:
    """`set_topics` replaces these. `add_topic` is no substitute: a refresh that is under way misses what it adds."""
    return set(client._topics)


def replace_refresh(
    client: AIOKafkaClient, refresh: Callable[[ClusterMetadata, Collection[str] | None], Awaitable[bool]]
) -> None:
    """aiokafka has no option that keeps its metadata requests from creating topics."""
    client._metadata_update = refresh


def on_connection_lost(client: AIOKafkaClient, callback: Callable[[], None]) -> None:
    """aiokafka reconnects silently, though the broker may have restarted. Call this before the client connects."""
    original = client._on_connection_closed

    def on_closed(connection: object, reason: CloseReason | None) -> None:
        original(connection, reason)
        if reason != CloseReason.SHUTDOWN:
            callback()

    client._on_connection_closed = on_closed


def with_own_connect_lock(client: AIOKafkaClient) -> AIOKafkaClient:
    """A client connects to one broker at a time, so a frozen broker holds up the others. This copy does not wait."""
    twin = copy.copy(client)
    twin._get_conn_lock_value = None
    return twin


def open_transports(client: AIOKafkaClient) -> list[asyncio.Transport]:
    """aiokafka can only close a connection politely. A transport can also be aborted."""
    return [each._writer.transport for each in client._conns.values() if each._writer]


def cancel_fetches(consumer: AIOKafkaConsumer) -> None:
    """A `stop` that gives up halfway leaves them running."""
    for fetch in consumer._fetcher._pending_tasks if consumer._fetcher else ():
        fetch.cancel()


def generation_and_member_id(consumer: AIOKafkaConsumer) -> tuple[int, str]:
    """A commit has to name both, and we send our commits ourselves."""
    return consumer._coordinator.generation, consumer._coordinator.member_id


def background_tasks(consumer: AIOKafkaConsumer) -> list[asyncio.Future[None]]:
    """If one of these fails, the consumer only falls silent."""
    return [consumer._coordinator._coordination_task, consumer._fetcher.error_future]


def raise_group_error(consumer: AIOKafkaConsumer) -> None:
    """aiokafka holds such an error for the next fetch and stands still until then, but a full worker does not fetch."""
    consumer._coordinator.check_errors()


def rejoin_group(consumer: AIOKafkaConsumer) -> None:
    """aiokafka does not do this by itself after an answer that it did not expect."""
    consumer._coordinator.request_rejoin()
