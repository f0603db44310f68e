"""Running some stages' apps in one process, until a signal or a failure ends it."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import AIOKafkaConsumer

from coatcheck.engine.faust_app import StageApp
from coatcheck.engine.group.commits import Commits
from coatcheck.engine.health import Dependency, serving_health
from coatcheck.engine.intake import Intake, consumer_options
from coatcheck.engine.lookup import Lookup
from coatcheck.engine.runner import Runner
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.connection import connected
from coatcheck.kafka.producing.outbox import Outbox
from coatcheck.messages.topics import group_of
from coatcheck.settings import Settings

log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 4

BackgroundTask = Callable[[Outbox], Coroutine[Any, Any, None]]
"""Background work that lasts as long as the worker."""


async def serve(
    apps: Sequence[StageApp],
    settings: Settings,
    background: Sequence[BackgroundTask] = (),
    store: Dependency | None = None,
) -> None:
    """Runs until SIGTERM or SIGINT. Raises what a stage could not deal with, and then commits nothing more."""
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[None] = loop.create_future()
    runners: list[Runner] = []
    async with serving_health(runners, len(apps), settings.metrics, store), AsyncExitStack() as stack:
        outbox = await stack.enter_async_context(Outbox.open(settings.kafka))
        if missing := await outbox.missing({app.stage.topic for app in apps}):
            raise CoatcheckError(
                f"topic {min(missing)} does not exist or is not ours to read: run `coatcheck topics apply`"
            )
        if store:
            await store.start()
        commits = await stack.enter_async_context(Commits.open(settings.kafka))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stopped.cancel)
        for app in apps:
            lookup = await stack.enter_async_context(Lookup.open(settings.kafka))
            options = consumer_options(group_of(app.stage.name), settings.kafka)
            consumer = await stack.enter_async_context(connected(AIOKafkaConsumer, settings.kafka, **options))
            intake = Intake(app.stage, consumer, commits, lookup)
            runners.append(Runner(app, intake, outbox, settings.kafka.session_timeout))
            await app.start()
            stack.push_async_callback(app.stop)
        for task in background:
            runners[0].run_in_background(task(outbox))

        done, _ = await asyncio.wait([stopped, *(r.failure for r in runners)], return_when=asyncio.FIRST_COMPLETED)
        if failed := done - {stopped}:
            # No goodbye: it would clear the count of crashes, and may wait for the very thing that broke.
            stack.pop_all()
            await failed.pop()

        log.info("stopping")
        connections = stack.pop_all()
        await asyncio.gather(*(runner.stop(settings.shutdown_grace) for runner in runners))
        try:
            async with asyncio.timeout(_GOODBYE_SECONDS):
                await asyncio.gather(*(runner.say_goodbye() for runner in runners))
                await connections.aclose()
        except TimeoutError:
            log.warning("Kafka did not answer the goodbye; unfinished records will be delivered again")
