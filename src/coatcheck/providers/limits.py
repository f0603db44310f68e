"""Keeps calls to a provider within its concurrency and rate limits, and shares those fairly between tenants."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiolimiter import AsyncLimiter

from coatcheck.settings import ProviderSettings, TenantAtProvider

# By default one tenant leaves a fifth of the calls to the others.
_DEFAULT_SHARE = 0.8
_MAX_WAITING = 500
_MAX_TENANT_BYTES = 24 * 2**20
# While a provider is down, all its tenants' requests pile up. Past this total, each tenant may add only a few.
_CROWDED_BYTES = 32 * 2**20
_MAX_TENANT_BYTES_WHEN_CROWDED = 128 * 1024


class _Limit:
    def __init__(self, concurrency: int, per_minute: float | None) -> None:
        self.concurrency = concurrency
        self.bytes = 0
        self.slots = asyncio.Semaphore(concurrency)
        burst = max((per_minute or 0) / 60, 1)
        self._rate = AsyncLimiter(burst, 60 * burst / per_minute) if per_minute else None

    async def enter(self) -> None:
        await self.slots.acquire()
        try:
            if self._rate:
                await self._rate.acquire()
        except BaseException:
            self.slots.release()
            raise


class Lane:
    """One tenant's calls to one provider."""

    def __init__(self, own: _Limit, shared: _Limit) -> None:
        self._own, self._shared = own, shared
        self._queue_lock = asyncio.Lock()
        self._requests = 0

    @property
    def is_full(self) -> bool:
        max_bytes = _MAX_TENANT_BYTES if self._shared.bytes < _CROWDED_BYTES else _MAX_TENANT_BYTES_WHEN_CROWDED
        return self._requests >= self._own.concurrency + _MAX_WAITING or self._own.bytes >= max_bytes

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Counts a request for as long as it is in memory: waiting, calling or between retries."""
        self._add(1, size)
        try:
            yield
        finally:
            self._add(-1, -size)

    def _add(self, requests: int, size: int) -> None:
        self._requests += requests
        self._own.bytes += size
        self._shared.bytes += size

    @asynccontextmanager
    async def admitted(self, within: float | None) -> AsyncIterator[None]:
        entered: list[_Limit] = []
        try:
            # The lock lets only one call of a tenant queue for the shared limit, so tenants take turns.
            async with asyncio.timeout(within), self._queue_lock:
                # Start one call in each turn of the event loop, so that a flood cannot starve the worker's other tasks.
                await asyncio.sleep(0)
                for limit in (self._own, self._shared):
                    await limit.enter()
                    entered.append(limit)
            yield
        finally:
            for limit in entered:
                limit.slots.release()


class Lanes:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self._shared = _Limit(settings.concurrency, settings.requests_per_minute)
        self._lanes: dict[str, Lane] = {}

    def __getitem__(self, tenant: str) -> Lane:
        if tenant not in self._lanes:
            settings, own = self._settings, self._settings.tenants.get(tenant, TenantAtProvider())
            concurrency = (
                own.concurrency or settings.tenant_concurrency or math.ceil(settings.concurrency * _DEFAULT_SHARE)
            )
            limit = _Limit(concurrency, own.requests_per_minute or settings.tenant_requests_per_minute)
            self._lanes[tenant] = Lane(limit, self._shared)
        return self._lanes[tenant]
