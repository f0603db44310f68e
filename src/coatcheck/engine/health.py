"""A worker's HTTP endpoints."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from coatcheck.engine.runner import Runner
from coatcheck.errors import CoatcheckError
from coatcheck.settings import MetricsSettings

log = logging.getLogger(__name__)


class Dependency(Protocol):
    """A server besides Kafka that the stages cannot work without."""

    fault: str | None
    """Why it is not usable right now."""

    async def start(self) -> None:
        """Returns once the stages may take partitions. Raises if they never may."""


@asynccontextmanager
async def serving_health(
    runners: Sequence[Runner], expected: int, settings: MetricsSettings, store: Dependency | None
) -> AsyncIterator[None]:
    async def live(_: web.Request) -> web.Response:
        stuck = [runner.stage.name for runner in runners if runner.stuck]
        return web.Response(status=503, text=f"stuck: {', '.join(stuck)}\n") if stuck else web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if store and store.fault:
            return web.Response(status=503, text=f"{store.fault}\n")
        if sum(runner.intake.assigned for runner in runners) < expected:
            return web.Response(status=503, text="waiting for partitions\n")
        return web.Response(text="ok\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", scrape)])
    server = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        try:
            await web.TCPSite(server, settings.host, settings.port).start()
        except OSError:
            raise CoatcheckError(f"setting metrics.port: cannot listen on {settings.host}:{settings.port}") from None
        log.info("serving metrics and health", extra={"port": server.addresses[0][1]})
        yield
    finally:
        await server.cleanup()
