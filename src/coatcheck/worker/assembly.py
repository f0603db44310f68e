"""Putting a worker together from the stages that it is asked to run."""

import math
from collections.abc import Collection
from contextlib import AsyncExitStack
from functools import partial

import aiohttp

from coatcheck.agents import control, provider
from coatcheck.agents.mask import mask_app
from coatcheck.agents.reembed import reembed_app
from coatcheck.agents.unmask import unmask_app
from coatcheck.detect.detector import scan
from coatcheck.engine.faust_app import StageApp
from coatcheck.engine.worker import BackgroundTask, serve
from coatcheck.errors import CoatcheckError
from coatcheck.memory.fan_out import FanOut
from coatcheck.memory.replies import index_or_search
from coatcheck.memory.requests import OPERATIONS, MemoryApi
from coatcheck.memory.store import IndexedStore
from coatcheck.providers.provider import Provider
from coatcheck.settings import Settings
from coatcheck.stages.refusing import Refuser
from coatcheck.stages.requests import Prepare
from coatcheck.stages.resolve import resolve_all
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.worker.redis_watch import RedisWatch
from coatcheck.worker.relay import relay_pending


async def run_worker(names: Collection[str], settings: Settings) -> None:
    apps: list[StageApp] = []
    background: list[BackgroundTask] = []
    watch = None
    async with AsyncExitStack() as stack:
        # A worker that only calls providers gets neither the master key nor Redis.
        if with_redis := set(names) - {"provider"}:
            store = await stack.enter_async_context(IndexedStore.open(settings, for_requests=True))
            watch = RedisWatch(store, with_redis)
            stack.push_async_callback(watch.stop)
            background += watch.keep_probing, watch.keep_comparing
        if not settings.providers and ("mask" in names or "provider" in names):
            raise CoatcheckError("setting providers: none is configured; set providers.default.url")
        if "mask" in names:
            apps.append(mask_with_own_apis(settings, store))
        if "provider" in names:
            # No cookies: they would carry from one tenant's call to another's.
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
            await stack.enter_async_context(session)
            providers = {name: Provider(name, each, session) for name, each in settings.providers.items()}
            apps += (provider.provider_app(stage, providers) for stage in (provider.STAGE, provider.PARKED_STAGE))
        if "unmask" in names:
            apps.append(unmask_with_memory(settings, store))
        if "control" in names:
            apps += (control.control_app(stage, store) for stage in (control.STAGE, control.TIERS_STAGE))
            background.append(FanOut(store, settings.reembed_retry_after))
        if "reembed" in names:
            apps.append(reembed_app(settings, store))
        if "mask" in names or "control" in names:
            background.append(partial(relay_pending, store))
        await serve(apps, settings, background, watch)


def mask_with_own_apis(settings: Settings, store: IndexedStore) -> StageApp:
    scan("Loads the detector before Ilka Brandvold's request, from +44 20 7946 0000, has to wait for it.")
    retry = RedisRetry("mask", settings.redis.patience)
    own_apis: dict[str, Prepare] = dict.fromkeys(OPERATIONS, MemoryApi(store, retry).prepare)
    own_apis["handles.resolve"] = partial(resolve_all, store, retry, Refuser("mask", store))
    return mask_app(settings, store, retry, own_apis)


def unmask_with_memory(settings: Settings, store: IndexedStore) -> StageApp:
    # A reply is paid for, so it waits out an outage of Redis however long that takes, but not a full Redis.
    retry = RedisRetry("unmask", math.inf, when_full=settings.redis.patience)
    return unmask_app(store, retry, follow_up=partial(index_or_search, store, retry))
