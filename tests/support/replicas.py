"""Redis as it runs in production: with a replica, under Sentinel or behind one address."""

import asyncio
import shutil
import time
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from coatcheck.local import toolchain
from coatcheck.local.ports import LOOPBACK, free_port
from coatcheck.local.servers import Redis, Server


def command(server, *words):
    with redis.Redis.from_url(server.url, socket_timeout=5, retry=Retry(NoBackoff(), 0), protocol=2) as client:
        return client.execute_command(*words)


def _wait(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "Redis did not get there in time"
        time.sleep(0.05)


def password_of(server):
    return (server.directory / "password").read_text().strip()


def twin_of(primary, directory):
    """Another server, not yet started, with the same password."""
    directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(primary.directory / "password", directory)
    return Redis(directory)


def replicate(replica, primary):
    """Returns once `replica` has all of `primary`'s data."""
    for server in (replica, primary):
        command(server, "CONFIG", "SET", "masterauth", password_of(primary), "repl-diskless-sync-delay", 0)
    command(replica, "REPLICAOF", LOOPBACK, primary.port)
    _wait(lambda: command(replica, "INFO", "replication").get("master_link_status") == "up")
    _wait(lambda: command(primary, "INFO", "replication").get("slave0", {}).get("state") == "online")


def promote(replica):
    command(replica, "REPLICAOF", "NO", "ONE")


class Sentinel(Server):
    """One that decides alone, `down_after` seconds after the primary has fallen silent."""

    name = "Sentinel"

    def __init__(self, directory, primary, down_after=1):
        super().__init__(directory, None)
        self.url = f"redis://:sentinel-secret@{LOOPBACK}:{self.port}"
        self.env = {
            "COATCHECK_REDIS__SENTINEL__SERVERS": f"{LOOPBACK}:{free_port()},{LOOPBACK}:{self.port}",
            "COATCHECK_REDIS__SENTINEL__PASSWORD": "sentinel-secret",
            "COATCHECK_REDIS__URL": f"redis://:{password_of(primary)}@unused.invalid",
        }
        settings = [
            *(f"bind {LOOPBACK}", f"port {self.port}", "requirepass sentinel-secret", "locale-collate C"),
            f"sentinel monitor mymaster {LOOPBACK} {primary.port} 1",
            f"sentinel auth-pass mymaster {password_of(primary)}",
            f"sentinel down-after-milliseconds mymaster {down_after * 1000}",
            "sentinel failover-timeout mymaster 3000",
        ]
        (self.directory / "sentinel.conf").write_text("\n".join(settings) + "\n")

    @property
    def primary_port(self):
        return int(command(self, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")[1])

    def await_replica(self):
        """Returns once there is a replica that it would promote."""

        def is_fit(fields):
            state = dict(zip(fields[::2], fields[1::2], strict=True))
            return state[b"flags"] == b"slave" and state[b"master-link-status"] == b"ok"

        _wait(lambda: any(map(is_fit, command(self, "SENTINEL", "REPLICAS", "mymaster"))), timeout=60)

    def _prepare(self):
        return [toolchain.redis_server(), self.directory / "sentinel.conf", "--sentinel"]

    def _serves(self, child):
        with suppress(redis.RedisError):
            return command(self, "PING")


class OneAddress:
    """Like a DNS name or a load balancer: new connections go to `target`, and open ones stay where they are."""

    def __init__(self, target):
        self.target = target
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._forward, LOOPBACK, 0)
        port = self._server.sockets[0].getsockname()[1]
        self.env = {"COATCHECK_REDIS__URL": self.target.url.replace(f":{self.target.port}/", f":{port}/")}
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()

    async def _forward(self, reader, writer):
        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        self._tasks.add(asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self.target.port)
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        writer.close()
