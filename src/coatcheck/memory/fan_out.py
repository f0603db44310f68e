"""Driving each rebuild that is due: listing its documents as jobs on `ai.reembed`, until all are indexed."""

import asyncio
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from coatcheck import metrics
from coatcheck.batching import batched
from coatcheck.errors import CoatcheckError
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.memory.messages import ReembedJob
from coatcheck.memory.storage.rebuilds import LISTED, Status
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.store.redis.errors import CommandFailed, StoreError

_JOB_DOCUMENTS = 64
_PAUSE = 0.2
_MAX_BACKOFF_FACTOR = 16


class _Progress(NamedTuple):
    state: object
    since: float
    wait: float


class FanOut:
    def __init__(self, store: IndexedStore, retry_after: float) -> None:
        """After `retry_after` seconds without progress, documents that failed or went missing get new jobs."""
        self._rebuilds = store.rebuilds
        self._primary = store.primary
        self._retry_after = retry_after
        self._worker_id = secrets.token_hex(8)
        self._last_progress: dict[str, _Progress] = {}

    async def __call__(self, outbox: Outbox) -> None:
        while True:
            busy = False
            with suppress(StoreError):
                due, ours = await self._rebuilds.due(), []
                if server := self._primary.identity:
                    await self._rebuilds.list_again_on(server.run_id)
                for name in due:
                    with suppress(CommandFailed):  # one tenant's trouble does not stop the others' rebuilds
                        if status := await self._leased(name):
                            ours.append(status)
                            busy |= await self._step(status, outbox)
                self._last_progress = {name: seen for name, seen in self._last_progress.items() if name in due}
                metrics.REBUILDS.set(len(ours))
                metrics.REBUILD_DOCUMENTS.labels("all").set(sum(status.documents for status in ours))
                metrics.REBUILD_DOCUMENTS.labels("remaining").set(sum(status.remaining for status in ours))
                metrics.REBUILD_DOCUMENTS.labels("failed").set(sum(status.failed for status in ours))
            await asyncio.sleep(0.01 if busy else _PAUSE)

    async def _leased(self, name: str) -> Status | None:
        if not await self._rebuilds.lease(name, self._worker_id):
            return None
        if (status := await self._rebuilds.status(name)) is None:
            await self._rebuilds.drop(name)
        return status

    async def _step(self, status: Status, outbox: Outbox) -> bool:
        """True if there is more to do at once."""
        run = status.run
        if status.needs_new_run:
            await self._rebuilds.start(status)
        elif run.cursor != LISTED:
            slots, after = await self._rebuilds.list_next(status)
            await send_jobs(outbox, status, slots)
            await self._rebuilds.move(status, after)
        elif status.has_settled and run.oldest_generation < run.generation:
            await self._rebuilds.drop_old_vectors(status)
        elif not status.waiting:
            await self._rebuilds.finish(status)
        elif self._has_stalled(status):
            await self._rebuilds.move(status, run.model_copy(update={"cursor": 0}))
        else:
            return False
        return True

    def _has_stalled(self, status: Status) -> bool:
        """Whether it is time to retry. The wait doubles each time, as a document that always fails costs money."""
        now, state = time.monotonic(), (status.run.started, status.waiting, status.failed)
        last = self._last_progress.get(status.tenant)
        if last is None or last.state != state:
            self._last_progress[status.tenant] = _Progress(state, now, self._retry_after)
        elif now - last.since > last.wait:
            wait = min(2 * last.wait, _MAX_BACKOFF_FACTOR * self._retry_after)
            self._last_progress[status.tenant] = _Progress(state, now, wait)
            return True
        return False


def jobs_of(slots: Sequence[str]) -> Iterator[list[str]]:
    return batched(slots, _JOB_DOCUMENTS)


async def send_jobs(outbox: Outbox, status: Status, slots: Sequence[str]) -> None:
    deliveries = set()
    for documents in jobs_of(slots):
        job = ReembedJob(tenant=status.tenant, generation=status.generation, documents=documents)
        deliveries.add(outbox.send(topics.REEMBED, Message(status.tenant.encode(), job.model_dump_json().encode())))
    if any([await asyncio.shield(delivery) for delivery in deliveries]):
        raise CoatcheckError(f"{topics.REEMBED} does not take a job: run `coatcheck topics apply`")
