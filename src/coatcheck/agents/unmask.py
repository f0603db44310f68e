"""ai.replies.masked ─▶ unmask ─▶ ai.responses"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from coatcheck import metrics
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory.indexing import run_errands
from coatcheck.messages import topics
from coatcheck.messages.envelope import Caller
from coatcheck.messages.transit import MaskedReply, Ticket, decode
from coatcheck.settings import Settings
from coatcheck.stages.answers import Answers
from coatcheck.stages.isolation import isolating_failures
from coatcheck.stages.jobs import advance, handle_by_size
from coatcheck.stages.refusing import Refuser
from coatcheck.stages.replies import ReplyJob
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.memos import Handles, Memo

log = logging.getLogger(__name__)


class Unmask:
    name = "unmask"
    topic = topics.MASKED_REPLIES
    capacity = 16 * 2**20

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._refuse = Refuser(self.name, store)
        # A reply is paid for, so it waits for Redis however long that takes.
        self._retry = RedisRetry(self.name, math.inf, when_full=settings.redis.patience)

    async def handle(self, chunk: Chunk) -> None:
        await handle_by_size(chunk, self._handle)

    async def _handle(self, chunk: Chunk, records: list[Record]) -> None:
        jobs = [ReplyJob(len(record.value), record=record) for record in records]
        await isolating_failures(await advance(jobs, self._read), self._prepare)
        ready = [job for job in jobs if not job.refusal]
        await self._answer(chunk, [job for job in ready if not job.ticket.errand])
        errands = [job for job in ready if job.ticket.errand]
        await isolating_failures(errands, partial(run_errands, self._store, self._retry, chunk))
        await self._answer(chunk, [job for job in errands if not job.ticket.in_background])
        for job in jobs:
            if job.refusal:
                self.refuse(chunk, job.record, job.refusal)

    async def _prepare(self, jobs: Sequence[ReplyJob]) -> None:
        """Fetches the values behind each reply's handles, and stores its memos before the caller can refer to them."""
        waiting, fresh = jobs, False
        while waiting:
            waiting, fresh = await self._retry(partial(self._look_up, waiting, fresh)), True
        if memos := [memo for job in jobs if not job.refusal and job.reply.final for memo in job.memos()]:
            await self._retry(partial(self._write_memos, memos))

    async def _write_memos(self, memos: list[tuple[Memo, Handles]]) -> None:
        async with self._store.writing():
            await self._store.memos.write(memos)

    def _read(self, job: ReplyJob) -> None:
        job.reply = reply = decode(MaskedReply, job.record.value)
        if reply.refused and reply.error and not self._is_errand(reply):
            raise Refusal(reply.error.code, reply.error.message, status=reply.status)
        job.ticket = Ticket.open(reply.ticket, self._store.keys)

    def _is_errand(self, reply: MaskedReply) -> bool:
        """The memory index notes its own refused calls, and makes them again."""
        with suppress(Refusal):
            return Ticket.open(reply.ticket, self._store.keys).errand is not None
        return False

    async def _look_up(self, jobs: Sequence[ReplyJob], fresh: bool) -> list[ReplyJob]:
        """Returns the jobs whose tenant has changed since it was cached."""
        tenants = await self._store.tenants.load({job.ticket.tenant for job in jobs}, fresh=fresh)
        ids: dict[Tenant, set[str]] = {}
        for job in jobs:
            tenant = tenants[job.ticket.tenant]
            if isinstance(tenant, Refusal):
                job.refusal = tenant
            else:
                job.tenant, job.refusal = tenant, None
                ids.setdefault(tenant, set()).update(job.ticket.handles)
        tables = await self._store.handles.look_up(ids, fresh=fresh)
        jobs = [job for job in jobs if not job.refusal]
        for job in jobs:
            job.table = tables.get(job.tenant, {})
        return [job for job in jobs if job.tenant not in tables]

    async def _answer(self, chunk: Chunk, jobs: list[ReplyJob]) -> None:
        def send(job: ReplyJob) -> None:
            for message in job.messages:
                chunk.send(job.record, job.ticket.reply_to, job.tenant.name, message)

        await advance(await advance(jobs, _restore), send, in_thread=False)

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        caller, origin, shown_id = Caller(), None, None
        with suppress(Refusal):
            reply = decode(MaskedReply, record.value)
            origin = reply.refused
            caller = Ticket.open(reply.ticket, self._store.keys).caller
            shown_id = reply.id if caller.id else None
        self._refuse(chunk, record, refusal, caller, origin=origin, shown_id=shown_id)


def _restore(job: ReplyJob) -> None:
    answers = Answers(job.reply, job.ticket, job.table, job.tenant.policy)
    job.messages = answers.messages
    if answers.unresolved:
        metrics.UNRESOLVED.inc(answers.unresolved)
    if job.reply.final and log.isEnabledFor(logging.DEBUG):
        log.debug("restored", extra={"id": job.reply.id, "tenant": job.tenant.name, "unresolved": answers.unresolved})
