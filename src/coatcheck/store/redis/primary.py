"""Connecting to Redis's primary, wherever it is at the moment."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Connection, Redis, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import MasterNotFoundError
from redis.backoff import NoBackoff

from coatcheck.errors import CoatcheckError
from coatcheck.settings import RedisSettings
from coatcheck.store.redis.client import RedisClient
from coatcheck.store.redis.errors import FailingOver, NotThePrimary, StoreUnavailable, translating_errors

Admission = Callable[[], Awaitable[None]]
"""Runs before a new connection carries its first command."""

_FAIL_OVER_SECONDS = 6


class ServerIdentity(NamedTuple):
    """Differs after each restart and fail-over, which is when data may have gone missing."""

    run_id: str
    replication_id: str


class Primary:
    """Makes clients that never talk to a replica, and all leave a server once one of them has found a new primary."""

    def __init__(self, settings: RedisSettings) -> None:
        self.identity: ServerIdentity | None = None
        self._replicas, self._replicas_seen_at = 0, 0.0
        self._last_address: tuple[str, int] | None = None
        self._name = settings.sentinel.primary
        self._options = _connection_options(settings)
        self._sentinel = _sentinel(settings, self._options) if settings.sentinel.servers else None

    async def aclose(self) -> None:
        if self._sentinel:
            await self._sentinel.aclose()

    def client(self, admission: Admission | None = None) -> Redis:
        return RedisClient.from_pool(self._pool(admission))

    async def locate(self) -> None:
        """Connects anew to find the primary. A replaced one may stay up, and open connections would not notice."""
        connection = self._pool().make_connection()  # type: ignore[no-untyped-call]
        with translating_errors():
            await connection.connect()
            await connection.disconnect(nowait=True)

    def _pool(self, admission: Admission | None = None) -> BlockingConnectionPool:
        base = self._options.get("connection_class", Connection)
        kind = type("Connection", (_ToPrimary, base), {"primary": self, "admission": staticmethod(admission)})  # type: ignore[arg-type]
        options: dict[str, Any] = self._options | {"connection_class": kind}
        return BlockingConnectionPool(**options)

    async def address(self) -> tuple[str, int] | None:
        """The primary that the Sentinels name or, while they cannot, the last that they did. None without Sentinels."""
        if self._sentinel:
            try:
                self._last_address = await self._sentinel.discover_master(self._name)
            except MasterNotFoundError:
                if not self._last_address:
                    raise
        return self._last_address

    def note_server(self, info: dict[str, str]) -> ServerIdentity:
        """Records which server a new connection has reached. A drop in its replicas counts only after some seconds."""
        identity = ServerIdentity(info.get("run_id", ""), info.get("master_replid", ""))
        replicas, now = int(info.get("connected_slaves", 0)), time.monotonic()
        is_same_server = self.identity and self.identity.run_id == identity.run_id
        if not is_same_server or replicas >= self._replicas or now > self._replicas_seen_at + _FAIL_OVER_SECONDS:
            self._replicas, self._replicas_seen_at = replicas, now
        self.identity = identity
        return identity

    @asynccontextmanager
    async def writing(self, redis: Redis) -> AsyncIterator[None]:
        """Fails if the writes inside may have gone to a server that is being replaced, so that they are repeated.

        A planned fail-over promotes a replica first, and tells the old primary seconds later. All that the old one
        notices meanwhile is that a replica has left. So for those seconds, its writes do not count.
        """
        identity, replicas = self.identity, self._replicas
        yield
        if replicas:
            info = await redis.info("replication")
            if self.identity != identity or info.get("connected_slaves", 0) < replicas:
                raise FailingOver


class _ToPrimary:
    """Mixed into redis-py's class for TCP, TLS or a Unix socket."""

    primary: Primary
    admission: Admission | None
    identity: ServerIdentity | None = None

    async def connect_check_health(self: Any, *args: Any, **options: Any) -> None:
        """redis-py calls this each time that it takes a connection from its pool."""
        if self.is_connected:
            if self.identity == self.primary.identity:
                return
            await self.disconnect(nowait=True)
        if address := await self.primary.address():
            self.host, self.port = address
        await super().connect_check_health(*args, **options)  # type: ignore[misc]

    async def on_connect_check_health(self: Any, check_health: bool = True) -> None:
        await super().on_connect_check_health(check_health)  # type: ignore[misc]
        await self.send_command("INFO", "server", "replication")
        try:
            lines = (await self.read_response()).decode().splitlines()
        except exceptions.NoPermissionError:
            raise StoreUnavailable("does not let our account run INFO") from None
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        if info.get("role") == "slave":
            raise NotThePrimary
        self.identity = self.primary.note_server(info)
        if self.admission:
            await self.admission()
            if self.identity != self.primary.identity:
                raise NotThePrimary

    async def read_response(self: Any, *args: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*args, **options)  # type: ignore[misc]
        except exceptions.ReadOnlyError:
            self.primary.identity = None
            await self.disconnect(nowait=True)
            raise NotThePrimary from None


def _connection_options(settings: RedisSettings) -> dict[str, Any]:
    given = {
        "username": settings.username,
        "password": settings.read_password(),
        "ssl_ca_certs": settings.ca_file,
        "ssl_certfile": settings.cert_file,
        "ssl_keyfile": settings.key_file,
    }
    try:
        in_url = parse_url(settings.url.get_secret_value())
    except ValueError:
        raise CoatcheckError("setting redis.url: is not a valid Redis URL") from None
    return {
        "protocol": 2,
        "socket_timeout": settings.timeout,
        "socket_connect_timeout": settings.timeout,
        # Once, for a pooled connection that a restart has closed. Callers decide how long to wait beyond that.
        "retry": Retry(NoBackoff(), 1, (exceptions.ConnectionError,)),
        **{name: str(value) for name, value in given.items() if value},
        **in_url,
    }


def _sentinel(settings: RedisSettings, redis_options: dict[str, Any]) -> Sentinel:
    """The Sentinels have an account of their own, and use TLS if Redis does."""
    options = {name: value for name, value in redis_options.items() if name.startswith(("socket_", "ssl_", "protocol"))}
    options |= {
        "ssl": settings.url.get_secret_value().startswith("rediss"),
        "username": settings.sentinel.username,
        "password": settings.sentinel.read_password(),
    }
    servers = [server.rpartition(":") for server in (settings.sentinel.servers or "").split(",")]
    return Sentinel([(host.strip("[]"), int(port)) for host, _, port in servers], sentinel_kwargs=options)
