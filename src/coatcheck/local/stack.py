"""The whole local stack, as one context manager for `dev`, `demo`, tests and benchmarks."""

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from coatcheck.agents import STAGES
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.topics import apply_topics
from coatcheck.local import toolchain
from coatcheck.local.directory import StackDirectory
from coatcheck.local.echo.server import EchoProvider
from coatcheck.local.servers import Kafka, Redis
from coatcheck.local.workers import AdminPage, Supervisor, WorkerProcess
from coatcheck.memory.store import IndexedStore
from coatcheck.settings import PREFIX, Settings, load_settings
from coatcheck.shield.policy.changes import Change
from coatcheck.store.tenants.records import TenantExists
from coatcheck.web.sessions import hashed

TENANT = "demo"
ADMINISTRATOR = "developer"

_NOT_FOR_PROVIDER_WORKERS = ("COATCHECK_MASTER_KEY", "COATCHECK_REDIS__")


class LocalStack:
    """Kafka, Redis, the topics, the tenant `demo` and the workers, with their data in `directory`.

    Entering blocks until all of it is up. Then `env` holds the variables that a client or a worker needs, and
    `settings` the same, parsed. Without `provider_url`, the echo provider answers. `extra_env` adds settings.
    With `admin`, the Data Map page runs too.
    """

    kafka: Kafka
    redis: Redis
    env: dict[str, str]
    settings: Settings

    def __init__(
        self,
        directory: Path | str,
        *,
        provider_url: str | None = None,
        provider_key_env: str | None = None,
        embedding_model: str | None = None,
        workers: bool = True,
        admin: bool = False,
        extra_env: Mapping[str, str] | None = None,
        say: Callable[[str], None] = lambda message: None,
    ) -> None:
        _check_provider(provider_url, provider_key_env)
        self.directory = StackDirectory(directory)
        self.workers: list[WorkerProcess] = []
        self.admin: AdminPage | None = None
        self._provider_url = provider_url
        self._provider_key_env = provider_key_env
        self._embedding_model = embedding_model
        self._with_workers = workers
        self._with_admin = admin
        self._extra_env = extra_env or {}
        self._say = say

    def __enter__(self) -> Self:
        with ExitStack() as running:
            try:
                self._start(running)
            except OSError as error:
                place = error.filename2 or error.filename or self.directory.path
                raise CoatcheckError(f"the local stack did not start: {place}: {error.strerror}") from None
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def _start(self, running: ExitStack) -> None:
        running.enter_context(self.directory.claimed())
        master_key = self.directory.master_key()
        ports = self.directory.ports("kafka", "redis", "echo", "shield", "provider", "admin")
        self.kafka = Kafka(self.directory.kafka, port=ports["kafka"])
        self.redis = Redis(self.directory.redis, port=ports["redis"])
        provider_url = self._provider_url or running.enter_context(EchoProvider(port=ports["echo"])).url
        self.env = self._variables(master_key, provider_url)
        self.settings = load_settings(self.env)

        self._say(f"Starting Redis and Kafka {toolchain.KAFKA_VERSION}")
        running.enter_context(self.redis)
        running.enter_context(self.kafka)
        # On a thread of its own, because the caller's may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _create_topics_and_tenant(self.settings, self._embedding_model)).result()

        if self._with_workers:
            self._say("Starting the workers")
            self._start_workers(running, ports)
        if self._with_admin:
            token = {f"COATCHECK_ADMIN__TOKENS__{ADMINISTRATOR.upper()}": hashed(self.directory.admin_token())}
            self.admin = AdminPage(self._shield_environ() | token, self.directory.logs / "admin.log", ports["admin"])
            running.callback(self.admin.stop)
        running.enter_context(Supervisor([*self.workers, *filter(None, [self.admin])], self._say))
        admin_url = self.admin.url if self.admin else None
        running.enter_context(self.directory.announced(self.kafka.address, admin_url, self.env))

    def _variables(self, master_key: str, provider_url: str) -> dict[str, str]:
        key = {"COATCHECK_PROVIDERS__DEFAULT__KEY_ENV": self._provider_key_env} if self._provider_key_env else {}
        return {
            # Naming a file keeps a coatcheck.toml in the working directory from being read.
            "COATCHECK_CONFIG": str(self.directory.config),
            "COATCHECK_KAFKA__SERVERS": self.kafka.address,
            "COATCHECK_REDIS__URL": self.redis.url,
            "COATCHECK_MASTER_KEY": master_key,
            "COATCHECK_PROVIDERS__DEFAULT__URL": provider_url,
            "COATCHECK_METRICS__PORT": "0",
            **key,
            **self._extra_env,
        }

    def _start_workers(self, running: ExitStack, ports: Mapping[str, int]) -> None:
        """Two processes, as in production: one has the master key and Redis, the other the provider's key."""
        key_env = self._provider_key_env
        shield = self._shield_environ()
        provider = {name: value for name, value in shield.items() if not name.startswith(_NOT_FOR_PROVIDER_WORKERS)}
        if key_env:
            provider[key_env] = os.environ[key_env]

        for name, stages, environ in [
            ("shield", [stage for stage in STAGES if stage != "provider"], shield),
            ("provider", ["provider"], provider),
        ]:
            worker = WorkerProcess(stages, environ, self.directory.logs / f"{name}.log", ports[name])
            running.callback(worker.stop)
            self.workers.append(worker)

    def _shield_environ(self) -> dict[str, str]:
        """This process's environment, with the stack's settings in place of the user's, and no provider key."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        return {name: value for name, value in (inherited | self.env).items() if name != self._provider_key_env}


def _check_provider(url: str | None, key_env: str | None) -> None:
    if url is not None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise CoatcheckError("--provider-url should be an OpenAI-compatible base, such as https://host/v1")
    if key_env and not url:
        raise CoatcheckError("--provider-key-env needs --provider-url")
    if key_env and not os.environ.get(key_env, "").strip():
        raise CoatcheckError("--provider-key-env takes the name of a variable, and that variable is not set")


async def _create_topics_and_tenant(settings: Settings, embedding_model: str | None) -> None:
    await apply_topics(settings.kafka)
    async with IndexedStore.open(settings) as store:
        with suppress(TenantExists):
            await store.tenants.create(TENANT, actor="local stack")
        if embedding_model:
            await store.editor.apply(TENANT, Change(embedding_model=embedding_model), actor="local stack")
