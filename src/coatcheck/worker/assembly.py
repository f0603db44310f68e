"""Putting a worker together from the stages that it is asked to run."""

from collections.abc import Collection
from contextlib import AsyncExitStack
from functools import partial

import aiohttp

from coatcheck.agents.control import ApplyChanges, ApplyTierChanges
from coatcheck.agents.mask import Mask
from coatcheck.agents.provider import CallParked, CallProvider
from coatcheck.agents.reembed import Reembed
from coatcheck.agents.unmask import Unmask
from coatcheck.detect.detector import scan
from coatcheck.engine.chunk import Stage
from coatcheck.engine.worker import BackgroundTask, serve
from coatcheck.errors import CoatcheckError
from coatcheck.memory.fan_out import FanOut
from coatcheck.providers.provider import Provider
from coatcheck.settings import Settings
from coatcheck.store.store import Store
from coatcheck.worker.redis_watch import RedisWatch
from coatcheck.worker.relay import relay_pending


async def run_worker(names: Collection[str], settings: Settings) -> None:
    stages: list[Stage] = []
    chores: list[BackgroundTask] = []
    async with AsyncExitStack() as stack:
        watch = None
        # A worker that only calls providers gets neither the master key nor Redis.
        if set(names) != {"provider"}:
            store = await stack.enter_async_context(Store.open(settings, for_requests=True))
            watch = RedisWatch(store, set(names) - {"provider"})
            stack.push_async_callback(watch.stop)
            chores += watch.keep_probing, watch.keep_comparing
        if not settings.providers and ("mask" in names or "provider" in names):
            raise CoatcheckError("setting providers: none is configured; set providers.default.url")
        if "mask" in names:
            scan("Loads the detector before Ilka Brandvold's request, from +44 20 7946 0000, has to wait for it.")
            stages.append(Mask(settings, store))
        if "provider" in names:
            # No cookies: they would carry from one tenant's call to another's.
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
            await stack.enter_async_context(session)
            providers = {name: Provider(name, provider, session) for name, provider in settings.providers.items()}
            stages += CallProvider(providers), CallParked(providers)
        if "unmask" in names:
            stages.append(Unmask(settings, store))
        if "control" in names:
            stages += ApplyChanges(store), ApplyTierChanges(store)
            chores.append(FanOut(store, settings.reembed_retry_after))
        if "reembed" in names:
            stages.append(Reembed(settings, store))
        if "mask" in names or "control" in names:
            chores.append(partial(relay_pending, store))
        await serve(stages, settings, chores, watch)
