"""The queue for large records. Handling one can take a hundred times its size in memory, so only a few run at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from functools import cache
from weakref import WeakValueDictionary

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned
from coatcheck.engine.intake import Intake

LARGE_BYTES = 64 * 1024
_HUGE_BYTES = 512 * 1024


class _Queue:
    """Lets `overall` records in at once. Only `per_tenant` of one tenant compete for that, so tenants alternate."""

    def __init__(self, overall: int, per_tenant: int) -> None:
        self._overall = asyncio.Semaphore(overall)
        self._per_tenant = per_tenant
        self._tenants: WeakValueDictionary[bytes | None, asyncio.Semaphore] = WeakValueDictionary()

    def gates(self, tenant: bytes | None) -> tuple[asyncio.Semaphore, asyncio.Semaphore]:
        return self._tenants.setdefault(tenant, asyncio.Semaphore(self._per_tenant)), self._overall


@cache
def _queue(topic: str, is_huge: bool) -> _Queue:
    """Huge records have a queue of their own, as each would hold the merely large ones up for seconds."""
    return _Queue(overall=1, per_tenant=1) if is_huge else _Queue(overall=4, per_tenant=2)


@asynccontextmanager
async def turn_of(intake: Intake, record: Record) -> AsyncIterator[None]:
    gates = _queue(record.topic, len(record.value) > _HUGE_BYTES).gates(record.key)
    async with AsyncExitStack() as entered:
        async with intake.set_aside(record) if any(gate.locked() for gate in gates) else nullcontext():
            for gate in gates:
                await entered.enter_async_context(gate)
        if record.progress.is_revoked:
            raise Abandoned
        yield
