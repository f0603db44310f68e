"""ai.requests ─▶ mask ─▶ ai.requests.masked"""

import logging
from collections.abc import Sequence
from functools import partial

from aiokafka.errors import KafkaError

from coatcheck import metrics
from coatcheck.detect.findings import Category, Tier
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory import requests
from coatcheck.messages import topics
from coatcheck.messages.audit import audit_event
from coatcheck.messages.envelope import Caller, caller_of, parse_request
from coatcheck.settings import Settings
from coatcheck.shield.log_safe import quotable
from coatcheck.stages.isolation import isolating_failures
from coatcheck.stages.jobs import advance, handle_by_size
from coatcheck.stages.masker import Masker
from coatcheck.stages.refusing import Refuser, as_refusal
from coatcheck.stages.requests import RequestJob
from coatcheck.stages.resolve import resolve
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.quotas import BYTES_PER_ENTRY
from coatcheck.store.vectors import no_vector_sets

log = logging.getLogger(__name__)

_NO_REPLY_TOPIC = "unknown_reply_topic"


class Mask:
    name = "mask"
    topic = topics.REQUESTS
    capacity = 24 * 2**20

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._retry = RedisRetry(self.name, settings.redis.patience)
        self._masker = Masker(store, self._retry)
        self._refuse = Refuser(self.name, store)
        metrics.series(metrics.MASKED, each=Tier)
        metrics.series(metrics.FINDINGS, each=Category)

    async def handle(self, chunk: Chunk) -> None:
        await handle_by_size(chunk, self._handle)

    async def _handle(self, chunk: Chunk, records: list[Record]) -> None:
        jobs = [RequestJob(len(record.value), record=record, is_metered=True) for record in records]
        accepted = await _with_reply_topics(chunk, await advance(jobs, self._read))
        await isolating_failures([job for job in accepted if job.memory], self._check_vector_sets)
        await self._masker.mask([job for job in accepted if job.api and not job.refusal], hurry=not chunk.is_detached)

        masked = await advance([job for job in accepted if job.handles is not None], _name, in_thread=False)
        await advance([job for job in masked if not job.memory], partial(self._send, chunk), in_thread=False)
        await isolating_failures([job for job in masked if job.memory], partial(self._submit_to_memory, chunk))
        for job in jobs:
            if not job.refusal and not job.api:
                chunk.detach(job.record, partial(self._resolve, job))
            elif not job.refusal and job.handles is None:
                chunk.detach(job.record, lambda own: self._handle(own, own.records))
        _account_for(chunk, [job for job in masked if not job.refusal and job.handles is not None])
        await self._refuse.all(chunk, [(job.record, job.refusal, _caller(job)) for job in jobs if job.refusal])

    def _read(self, job: RequestJob) -> None:
        job.request = request = parse_request(job.record.key, job.record.value, self._settings.max_request_bytes)
        job.tenant_name = request.tenant
        if request.api in requests.BODIES:
            requests.prepare(job)
        elif dialect := DIALECTS.get(request.api):
            if request.provider not in self._settings.providers:
                raise Refusal("unknown_provider", "field provider: the operator has configured none of that name")
            if request.body.get("stream") not in (None, False, bool(dialect.recutter)):
                raise Refusal("invalid_request", "field body.stream: should be a boolean, and embeddings do not stream")
            job.api, job.body = request.api, request.body
            if request.api == "openai.responses" or "thinking" in request.body:  # its reply leaves a memo
                job.more_bytes = BYTES_PER_ENTRY

    def _send(self, chunk: Chunk, job: RequestJob) -> None:
        chunk.send(job.record, topics.MASKED_REQUESTS, job.tenant_name, job.masked_request(self._store.keys))
        if log.isEnabledFor(logging.DEBUG):
            log.debug("masked", extra={"id": job.shown_id, "tenant": job.tenant_name, "found": job.masked.counts})

    async def _check_vector_sets(self, _: Sequence[RequestJob]) -> None:
        if not await self._retry(self._store.vectors.are_supported):
            raise no_vector_sets()

    async def _submit_to_memory(self, chunk: Chunk, jobs: Sequence[RequestJob]) -> None:
        await self._retry(partial(requests.record_deletions, self._store, jobs))
        await self._retry(partial(requests.submit, self._store, chunk, jobs))

    async def _resolve(self, job: RequestJob, chunk: Chunk) -> None:
        try:
            job.answer(chunk, await self._retry(partial(resolve, self._store, chunk, job.record, job.request)))
        except Exception as error:
            await self._refuse.all(chunk, [(job.record, as_refusal(error), _caller(job))])

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        self._refuse(chunk, record, refusal, caller_of(record.value))


def _name(job: RequestJob) -> None:
    job.shown_id = quotable(job.request.id, job.shield)


def _caller(job: RequestJob) -> Caller:
    caller = caller_of(job.record.value)
    has_nowhere_to_go = job.refusal and job.refusal.code == _NO_REPLY_TOPIC
    return caller._replace(reply_to=topics.RESPONSES) if has_nowhere_to_go else caller


def _account_for(chunk: Chunk, jobs: list[RequestJob]) -> None:
    """One audit event for each tenant in the chunk, with what each request had masked."""
    by_tenant: dict[Tenant, list[RequestJob]] = {}
    counts: dict[str, int] = {}
    for job in jobs:
        by_tenant.setdefault(job.tenant, []).append(job)
        for category, count in job.masked.counts.items():
            counts[category] = counts.get(category, 0) + count
    for tenant, group in by_tenant.items():
        requests = [job.audit_entry() for job in group]
        event = audit_event(tenant.name, "requests_masked", tier=tenant.policy.tier, requests=requests)
        chunk.send(group[0].record, topics.AUDIT, tenant.name, event)
        metrics.MASKED.labels(tenant.policy.tier).inc(len(group))
    for category, count in counts.items():
        metrics.FINDINGS.labels(category).inc(count)


async def _with_reply_topics(chunk: Chunk, jobs: list[RequestJob]) -> list[RequestJob]:
    """Refuses requests whose reply would have nowhere to go, before it is paid for."""
    try:
        missing = await chunk.outbox.missing({job.request.reply_to for job in jobs} - {topics.RESPONSES})
    except KafkaError:
        return jobs  # Kafka is away. If the topic is missing too, the reply will be dead-lettered
    for job in jobs:
        if job.request.reply_to in missing:
            message = "field reply_to: there is no such topic; `coatcheck topics apply --reply-topic` makes one"
            job.refusal = Refusal(_NO_REPLY_TOPIC, message)
    return [job for job in jobs if not job.refusal]
