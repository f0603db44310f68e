"""Apache Kafka and Redis as child processes on loopback."""

import base64
import secrets
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from coatcheck.errors import CoatcheckError
from coatcheck.local import toolchain
from coatcheck.local.directory import private_directory, stored_secret, write_private
from coatcheck.local.ports import LOOPBACK, free_port, is_free
from coatcheck.local.process import Child

MAX_MESSAGE_BYTES = 40 * 1024 * 1024

_KAFKA_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "replica.fetch.max.bytes": MAX_MESSAGE_BYTES,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 2,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
    # After a kill, the broker cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4000,
    # There is no other broker to hand partitions to.
    "controlled.shutdown.enable": "false",
}

_JAVA_OPTIONS = [
    "-Xms64m",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]


def kafka_java() -> list[str | Path]:
    """The command that runs one of Kafka's classes."""
    return [toolchain.java(), *_JAVA_OPTIONS, "-cp", toolchain.kafka_jars() / "*"]


class Server(ABC):
    """A server that can be stopped or killed, and started again with the same data and port."""

    name: str

    def __init__(self, directory: Path | str, port: int | None) -> None:
        self.directory = private_directory(Path(directory).absolute())
        self.port = port or free_port()
        self.log = self.directory / f"{self.name.lower()}.log"
        self._child: Child | None = None

    @property
    def pid(self) -> int:
        if self._child is None:
            raise CoatcheckError(f"{self.name} has not been started")
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def start(self) -> None:
        """Returns once the server takes requests."""
        if self.running:
            return
        self.kill()
        if not is_free(self.port):
            raise CoatcheckError(f"{self.name} did not start: port {self.port} is in use (log: {self.log})")
        child = self._child = Child(self.name, self._prepare(), self.log)
        child.wait_until(lambda: self._serves(child))

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        if self._child:
            self._child.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @abstractmethod
    def _prepare(self) -> list[str | Path]:
        """Write the server's files, and return its command."""

    @abstractmethod
    def _serves(self, child: Child) -> bool: ...


class Kafka(Server):
    """One KRaft node. `properties` override the broker's settings. Nodes of one cluster share a `cluster_id`."""

    name = "Kafka"

    def __init__(
        self,
        directory: Path | str,
        *,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        cluster_id: uuid.UUID | None = None,
    ) -> None:
        super().__init__(directory, port)
        self.address = f"{LOOPBACK}:{self.port}"
        self._properties = properties or {}
        self._cluster_id = cluster_id or uuid.uuid4()

    def _prepare(self) -> list[str | Path]:
        controller = f"{LOOPBACK}:{free_port()}"
        properties = {
            **_KAFKA_PROPERTIES,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            # Relative, because Kafka splits this setting at commas and reads the file as Latin-1.
            "log.dirs": "data",
            **self._properties,
        }
        write_private(self.directory / "server.properties", "".join(f"{k}={v}\n" for k, v in properties.items()))
        java = kafka_java()
        if not (self.directory / "data" / "meta.properties").exists():
            cluster_id = base64.urlsafe_b64encode(self._cluster_id.bytes).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "--config=server.properties"]
            Child("Formatting Kafka's storage", [*java, *tool], self.log).finish()
        return [*java, "kafka.Kafka", "server.properties"]

    def _serves(self, child: Child) -> bool:
        # An open port is not enough: it opens before the broker is allowed to take requests.
        return "Kafka Server started" in child.output()


class Redis(Server):
    """Redis with every write on disk before it is confirmed. `options` are further redis-server arguments."""

    name = "Redis"

    def __init__(self, directory: Path | str, *, port: int | None = None, options: Sequence[str] = ()) -> None:
        super().__init__(directory, port)
        self._password = stored_secret(self.directory / "password", secrets.token_hex)
        self._options = options
        self.url = f"redis://:{self._password}@{LOOPBACK}:{self.port}/0"

    def _prepare(self) -> list[str | Path]:
        # The password goes in a file, because every user of the machine can read a command line.
        settings = [
            f"bind {LOOPBACK}",
            f"port {self.port}",
            f"requirepass {self._password}",
            "appendonly yes",
            "appendfsync always",
            'save ""',
            "maxmemory-policy noeviction",
            "locale-collate C",
        ]
        write_private(self.directory / "redis.conf", "\n".join(settings) + "\n")
        return [toolchain.redis_server(), self.directory / "redis.conf", *self._options]

    def _serves(self, child: Child) -> bool:
        try:
            with redis.Redis.from_url(self.url, socket_timeout=2, retry=Retry(NoBackoff(), 0)) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
