"""Waiting for Redis to come back."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from coatcheck import metrics
from coatcheck.store.redis.errors import StoreFull, StoreUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSE = 0.2
_FULL_OUTAGE_ENDS_AFTER = 300


@dataclass
class _Outage:
    limit: float
    """For how many seconds work is repeated."""
    ends_after: float
    """A failure that comes this long after the last one begins a new outage."""
    began: float | None = None
    last_failure: float = 0


class RedisRetry:
    """Repeats a stage's work while Redis is away, until the outage is `seconds` old. From then on work fails at once.

    A full Redis still serves work that needs no room, so there a success does not end the outage. Otherwise each
    request that does need room would hold the stage up anew.
    """

    def __init__(self, stage: str, seconds: float, *, when_full: float | None = None) -> None:
        self._away = _Outage(seconds, ends_after=seconds)
        self._full = _Outage(seconds if when_full is None else when_full, ends_after=_FULL_OUTAGE_ENDS_AFTER)
        self._errors = metrics.REDIS_ERRORS.labels(stage)

    async def __call__(self, work: Callable[[], Awaitable[T]]) -> T:
        while True:
            started = time.monotonic()
            try:
                result = await work()
            except StoreUnavailable as error:
                self._errors.inc()
                outage = self._full if isinstance(error, StoreFull) else self._away
                if outage.began is None or started - outage.last_failure > outage.ends_after + 2 * _PAUSE:
                    outage.began = started
                    log.error("Redis is unavailable", extra={"cause": error.message})
                outage.last_failure = time.monotonic()
                if outage.last_failure - outage.began >= outage.limit:
                    raise
                await asyncio.sleep(_PAUSE)
            else:
                self._away.began = None
                return result
