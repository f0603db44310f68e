"""The servers that a campaign runs on."""

import asyncio
import os
from contextlib import ExitStack, asynccontextmanager

from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.local.directory import StackDirectory
from coatcheck.local.servers import Kafka, Redis
from coatcheck.settings import load_settings
from coatcheck.shield.keys import generate_key
from tests.support.cluster import Cluster
from tests.support.replicas import Sentinel, replicate, twin_of


class Site:
    """One broker and one Redis or, if `is_replicated`, three brokers and two Redis servers under Sentinel."""

    @classmethod
    @asynccontextmanager
    async def open(cls, directory, settings, *, is_replicated):
        with ExitStack() as running:
            site = await asyncio.to_thread(cls, running, directory, settings, is_replicated)
            await apply_topics(site.settings.kafka)
            yield site

    def __init__(self, running, directory, settings, is_replicated):
        self.directory = StackDirectory(directory)
        running.enter_context(self.directory.claimed())
        path = self.directory.path
        self.kafka = running.enter_context(Cluster(path) if is_replicated else Kafka(self.directory.kafka))
        self.redis_servers = [first := running.enter_context(Redis(self.directory.redis))]
        self.sentinel = None
        self.env = {
            "COATCHECK_CONFIG": os.devnull,
            "COATCHECK_KAFKA__SERVERS": self.kafka.address,
            "COATCHECK_REDIS__URL": first.url,
            "COATCHECK_MASTER_KEY": generate_key(),
            **{f"COATCHECK_{name}": value for name, value in settings.items()},
        }
        if is_replicated:
            self.redis_servers.append(replica := running.enter_context(twin_of(first, path / "replica")))
            replicate(replica, first)
            self.sentinel = running.enter_context(Sentinel(path / "sentinel", first, down_after=3))
            self.sentinel.await_replica()
            self.env |= self.sentinel.env
        self.settings = load_settings(self.env)

    @property
    def redis(self):
        """The primary."""
        port = self.sentinel.primary_port if self.sentinel else self.redis_servers[0].port
        return next(server for server in self.redis_servers if server.port == port)

    def mend_replication(self):
        """Returns once the other server runs, and is a replica that Sentinel would promote."""
        primary = self.redis
        [other] = [server for server in self.redis_servers if server is not primary]
        other.start()
        replicate(other, primary)
        self.sentinel.await_replica()
