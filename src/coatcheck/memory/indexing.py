"""Embeddings on their way back: into the memory index, or to search it."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import announce
from coatcheck.messages.envelope import Failure, failure
from coatcheck.messages.memory import IndexTask, vectors_in
from coatcheck.stages.replies import ReplyJob
from coatcheck.store.redis.errors import StoreError
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.vectors import Insert

_REJECTING_A_TEXT = frozenset({400, 413, 422})


async def run_errands(store: Store, retry: RedisRetry, chunk: Chunk, jobs: Sequence[ReplyJob]) -> None:
    """Turns each job's reply into the one that its caller is to get. Safe to repeat."""
    errands = {job: job.ticket.errand for job in jobs if job.ticket.errand}
    outcomes: dict[ReplyJob, dict[str, Any] | Refusal] = {}
    inserts: list[tuple[ReplyJob, Insert]] = []
    for job, errand in errands.items():
        try:
            if errand.search_limit:
                outcomes[job] = await retry(partial(store.vectors.search, job.tenant, errand, *_vectors(job, 1)))
            else:
                inserts += [(job, insert) for insert in _inserts(job, errand)]
        except Refusal as refusal:
            outcomes[job] = refusal

    try:
        results = await retry(partial(store.vectors.store, [insert for _, insert in inserts]))
    except StoreError as error:
        if len(jobs) > 1:
            raise  # our caller finds out which job is at fault
        results = [error] * len(inserts)
    for (job, insert), stored in zip(inserts, results, strict=True):
        if stored is True:
            announce(chunk, job.record, insert)
        if not isinstance(outcomes.get(job), Refusal):
            outcomes[job] = (
                stored if isinstance(stored, Refusal) else {"document": insert.entry.document, "indexed": stored}
            )

    failed = {job: outcome.code for job, outcome in outcomes.items() if isinstance(outcome, Refusal)}
    # One text may be to blame for a whole call. The reembed stage finds out which.
    rejected = {job: code for job, code in failed.items() if _may_be_split(job, errands[job])}
    failures = [
        (Insert(job.tenant.name, errands[job], entry), code)
        for job, code in failed.items()
        if job not in rejected
        for entry in errands[job].entries
    ]
    await retry(partial(store.vectors.fail, failures))
    for job in (job for job, errand in errands.items() if errand.in_background):
        await retry(partial(store.rebuilds.signal, job.ticket.id, rejected.get(job, "")))

    for job, outcome in outcomes.items():
        if not isinstance(outcome, Refusal):
            job.reply.body = outcome
        elif not job.reply.error:
            job.reply.status, job.reply.error = outcome.status, Failure(**failure(outcome))


def _may_be_split(job: ReplyJob, errand: IndexTask) -> bool:
    return errand.in_background and job.reply.status in _REJECTING_A_TEXT


def _vectors(job: ReplyJob, count: int) -> list[bytes]:
    if error := job.reply.error:
        raise Refusal(error.code, error.message)
    return vectors_in(job.reply.body, count)


def _inserts(job: ReplyJob, errand: IndexTask) -> list[Insert]:
    vectors = iter(_vectors(job, sum(len(entry.spans) for entry in errand.entries)))
    return [Insert(job.tenant.name, errand, entry, list(islice(vectors, len(entry.spans)))) for entry in errand.entries]
