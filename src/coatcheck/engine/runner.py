"""Running one stage: handing chunks to its agent, and finishing their records once Kafka has the output."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from coatcheck import metrics
from coatcheck.engine.backlog import CHUNK_BYTES, Record
from coatcheck.engine.chunk import CURRENT, Abandoned, Chunk, Chunks, Work
from coatcheck.engine.faust_app import StageApp
from coatcheck.engine.intake import Intake
from coatcheck.engine.large_records import LARGE_BYTES, turn_of
from coatcheck.errors import Refusal
from coatcheck.kafka.producing.outbox import TOO_LARGE, Outbox
from coatcheck.messages.topics import REQUESTS

_STUCK_AFTER = 120
_WATCH_LARGE_SUSPECT = 10
_QUICK_WORK = 0.3
"""Most work ends within this time, and so needs no handover."""
_WAIT_BEFORE_SENDING = 0.5
_WAIT_AFTER_SENDING = 15
"""Seconds that work may idle after losing its partition. Longer once it has sent, as a redo may repeat a paid call."""


class Runner:
    def __init__(self, app: StageApp, intake: Intake, outbox: Outbox, session_timeout: float) -> None:
        self.stage = stage = app.stage
        self.intake = intake
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Gets the first unexpected exception, which must end the process."""
        self._app = app
        self._outbox = outbox
        self._work: set[asyncio.Task[None]] = set()
        self._interrupts: dict[Chunk, asyncio.Timeout] = {}
        self._handling_since: float | None = None
        self._stopping = False
        self._disconnecting: asyncio.Task[None] | None = None
        self._records = metrics.RECORDS.labels(stage.name)
        self._seconds = metrics.STAGE_SECONDS.labels(stage.name)
        metrics.STAGE_READY.labels(stage.name).set_function(lambda: intake.assigned)
        metrics.LAG.labels(stage.name, stage.topic).set_function(intake.lag)
        metrics.KAFKA_SILENCE.labels(stage.name).set_function(lambda: time.monotonic() - intake.watch.last_probe)
        handover = intake.membership.handover
        self._reading = [
            self._watched(intake.keep_fetching()),
            self._watched(intake.keep_committing()),
            self._watched(intake.watch.keep_probing(intake.has_leader)),
            self._watched(handover.keep_listening(intake.membership.owned, session_timeout)),
        ]
        app.chunks.source = self._chunks()
        self._background: list[asyncio.Task[None]] = []
        self.run_in_background(handover.keep_reporting())
        self.run_in_background(self._keep_interrupting())

    def run_in_background(self, task: Coroutine[Any, Any, None]) -> None:
        self._background.append(self._watched(task))

    @property
    def stuck(self) -> bool:
        handling_for = time.monotonic() - self._handling_since if self._handling_since else 0
        return max(handling_for, self._outbox.stalled_for) > _STUCK_AFTER

    async def stop(self, grace: float) -> None:
        """Gives the partitions up at once. Work that has begun gets `grace` seconds to finish."""
        deadline = time.monotonic() + grace
        self._stopping = True
        self.intake.close()
        for task in self._reading:
            task.cancel()
        await self._await_work(min(grace, _QUICK_WORK))
        await self.intake.membership.leave()
        self._disconnecting = asyncio.create_task(self.intake.disconnect())
        await self._await_work(deadline - time.monotonic())
        for task in (*self._background, *self._work):
            task.cancel()
        if self.failure.done():
            await self.failure

    async def say_goodbye(self) -> None:
        """After `stop`: leaves what is unfinished to the next owner. Waits for as long as Kafka is away."""
        await self.intake.membership.handover.close()
        if self._disconnecting:
            # aiokafka lets a CancelledError of its own escape when it stops just after a failed fetch.
            await asyncio.gather(self._disconnecting, return_exceptions=True)

    async def _await_work(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (self._work or self._handling_since) and not self.failure.done():
                    await asyncio.sleep(0.02)

    async def _keep_interrupting(self) -> None:
        """Cancels work that is only waiting, say for Redis, once its partition is lost. The next owner does it."""
        waiting_since: dict[Chunk, float] = {}
        while True:
            await asyncio.sleep(0.1)
            now = time.monotonic()
            waiting_since = {
                chunk: waiting_since.get(chunk, now)
                for chunk in self._interrupts
                if not chunk.is_under_way
                and (self._stopping or all(each.progress.is_revoked for each in chunk.records))
            }
            for chunk, since in waiting_since.items():
                if now - since > (_WAIT_AFTER_SENDING if chunk.has_sent else _WAIT_BEFORE_SENDING):
                    self._interrupts.pop(chunk).reschedule(0)

    async def _chunks(self) -> AsyncIterator[Chunk]:
        """The agent's stream. Each `yield` returns when the agent asks for its next chunk."""
        while True:
            records = await self.intake.take()
            if self._stopping or self.failure.done():
                self.intake.release(records)
                continue
            self._handling_since = time.monotonic()
            try:
                if any(record.offset < record.progress.careful_until for record in records):
                    async for chunk in self._suspects(records):
                        yield chunk
                else:
                    yield self._chunk_of(records)
            except Exception as error:
                self._fail(error)
            self.intake.step_aside(records)
            self._handling_since = None

    async def _suspects(self, records: list[Record]) -> Chunks:
        """After crashes: one record at a time, each named in a commit first, so the next worker knows the culprit."""
        for record in records:
            if (progress := record.progress).is_revoked:
                self.intake.release([record])
                continue
            progress.suspect = record.offset
            await self.intake.commit()
            if progress.is_poison(record.offset):
                refusal = Refusal("poison", "workers died on this record again and again", status=500)
                self._app.refuse(chunk := Chunk([record], self._outbox), record, refusal)
                await self._settle(chunk)
            else:
                is_large, earlier_work = len(record.value) > CHUNK_BYTES // 4, set(self._work)
                yield self._chunk_of([record])
                if is_large and (its_work := self._work - earlier_work):
                    await asyncio.wait(its_work, timeout=_WATCH_LARGE_SUSPECT)
            if self.failure.done():
                return  # the suspect stays in the commit
            progress.suspect = None
            await self.intake.commit()
            self._handling_since = time.monotonic()

    def _chunk_of(self, records: list[Record]) -> Chunk:
        limit = LARGE_BYTES if self._app.large_records_alone else math.inf
        chunk = Chunk([record for record in records if len(record.value) <= limit], self._outbox, self._supervising)
        for record in records:
            if len(record.value) > limit:
                chunk.detach(record, self._run_agent_in_turn)
        return chunk

    async def _run_agent_in_turn(self, chunk: Chunk) -> None:
        async with turn_of(self.intake, *chunk.records):
            await self._app.run_agent_on(chunk)

    async def _run_alone(self, record: Record, work: Work | None) -> None:
        async with (chunk := Chunk([record], self._outbox, self._supervising, is_alone=True)):
            await (work or self._app.run_agent_on)(chunk)
            while chunk.detached:
                await (chunk.detached.pop(record) or self._app.run_agent_on)(chunk)

    @asynccontextmanager
    async def _supervising(self, chunk: Chunk) -> AsyncIterator[None]:
        """Implements `async with chunk`: finishes the records after the block, or gives them back if it is cut off."""
        outer = CURRENT.set(chunk)
        try:
            async with asyncio.timeout(None) as interrupt:
                self._interrupts[chunk] = interrupt
                yield
        except Exception as error:
            if isinstance(error, Abandoned) or interrupt.expired():
                self.intake.release({*chunk.records, *chunk.detached})
            else:
                self._fail(error)
            return
        finally:
            self._interrupts.pop(chunk, None)
            CURRENT.reset(outer)
        if chunk.is_alone:
            await self._settle(chunk)
            return
        for record, work in chunk.detached.items():
            self._spawn(self._run_alone(record, work))
        chunk.records = [record for record in chunk.records if record not in chunk.detached]
        if chunk.records:
            self._spawn(self._settle(chunk))

    async def _settle(self, chunk: Chunk) -> None:
        if rejected := await chunk.delivered():
            for record in chunk.records:
                if reason := rejected.get(record):
                    self._app.refuse(chunk, record, _undeliverable(record, reason))
            await chunk.delivered()
        self.intake.finish(chunk.records)
        self._records.inc(len(chunk.records))
        self._seconds.observe(time.monotonic() - chunk.records[0].fetched_at)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._work.add(self._watched(work))

    def _watched(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._check)
        return task

    def _check(self, task: asyncio.Task[None]) -> None:
        self._work.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)


def _undeliverable(record: Record, reason: str) -> Refusal:
    if reason == TOO_LARGE and record.topic == REQUESTS:
        return Refusal("too_large", "the request is larger than Kafka takes once it is masked", status=413)
    return Refusal("undeliverable", f"Kafka did not take the output: {reason}", status=502)
