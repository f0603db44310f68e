"""A deployment at a glance, and what is wrong with it."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from aiokafka.errors import KafkaError

from coatcheck.engine.group.state import GroupState, group_states
from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.kafka.cluster.diagnosis import diagnose
from coatcheck.memory.storage.rebuilds import Status
from coatcheck.memory.storage.vectors import no_vector_sets
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.operations.dead_letters import Selection, find_letters
from coatcheck.phrasing import count_of
from coatcheck.settings import Settings
from coatcheck.store.redis.errors import CommandFailed
from coatcheck.store.rollback.journal import JournalUnavailable
from coatcheck.store.store import may_evict
from coatcheck.store.tenants.records import Tenant, lost_tenant

_KAFKA_TIMEOUT = 60
_INPUTS = {
    "mask": topics.REQUESTS,
    "provider": topics.MASKED_REQUESTS,
    "provider-parked": topics.PARKED_REQUESTS,
    "unmask": topics.MASKED_REPLIES,
    "control": topics.TENANT_CHANGES,
    "control-tiers": topics.TIER_CHANGES,
    "reembed": topics.REEMBED,
}


@dataclass
class Overview:
    stages: dict[str, GroupState] = field(default_factory=dict)
    dead_letters: Counter[str] = field(default_factory=Counter)
    """How many there were in the last day, by reason."""
    tenants: int | None = None
    rebuilds: list[Status] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def overview(settings: Settings) -> Overview:
    seen = Overview()
    for look in (_look_at_kafka, _look_at_redis):
        try:
            await look(settings, seen)
        except CoatcheckError as error:
            seen.problems.append(str(error))
    if not settings.providers:
        seen.problems.append("setting providers: none is configured")
    return seen


async def _look_at_kafka(settings: Settings, seen: Overview) -> None:
    diagnosis = await diagnose(settings.kafka)
    seen.problems += diagnosis.problems
    if not diagnosis.is_readable:
        return
    try:
        async with asyncio.timeout(_KAFKA_TIMEOUT):
            await _look_at_stages(settings, seen)
    except (KafkaError, TimeoutError) as error:
        seen.problems.append(f"Kafka did not tell how the stages are doing ({type(error).__name__}): try again")


async def _look_at_stages(settings: Settings, seen: Overview) -> None:
    seen.stages = await group_states(settings.kafka, _INPUTS)
    for stage, state in seen.stages.items():
        seen.problems += [fault for fault in _stage_faults(stage, state) if fault not in seen.problems]
    async for _, letter in find_letters(settings.kafka, Selection(since=datetime.now(UTC) - timedelta(days=1))):
        seen.dead_letters[letter.reason] += 1


def _stage_faults(stage: str, state: GroupState) -> Iterator[str]:
    topic, worker = _INPUTS[stage], stage.partition("-")[0]
    if not state.known:
        yield f"Kafka does not tell the state of the stage {worker}: look at the brokers"
    elif not state.workers:
        yield f"no worker runs the stage {worker}"
    if state.lost:
        records = count_of(state.lost, "record")
        yield f"Kafka removed {records} from {topic} unread, for good: {_remedy_for_a_loss(topic)}"
    if state.rewound or state.past_the_end:
        yield _made_anew(topic)


def _made_anew(topic: str) -> str:
    if topic == topics.ERASURES:
        return f"{topic} was made anew, so a restore would undo earlier erasures: replace your backups of Redis"
    return f"{topic} was made anew or lost its last records, and any unread ones are gone: {_remedy_for_a_loss(topic)}"


def _remedy_for_a_loss(topic: str) -> str:
    has_changes = topic in (topics.TENANT_CHANGES, topics.TIER_CHANGES)
    return "publish the changes again" if has_changes else "have services send again what went unanswered"


async def _look_at_redis(settings: Settings, seen: Overview) -> None:
    async with IndexedStore.open(settings) as store:
        seen.problems += await _redis_faults(store)
        try:
            missing = (await store.guard.compare()).missing
            seen.problems += [f"tenant {name}: {lost_tenant().message}" for name in missing]
            made_anew = {*_INPUTS.values(), topics.ERASURES}.intersection(await store.guard.topics_made_anew())
            seen.problems += [fault for fault in map(_made_anew, sorted(made_anew)) if fault not in seen.problems]
        except JournalUnavailable:
            seen.problems.append("Redis cannot be compared with Kafka, so an older copy of it would go unnoticed here")
        tenants = await store.tenants.load(await store.tenants.names())
        seen.tenants = len(tenants)
        if wrong_key := await store.key_check.fault_with_tenants():
            seen.problems.append(wrong_key)
            return
        for name, tenant in tenants.items():
            try:
                faults = await _tenant_faults(settings, store, tenant)
            except CommandFailed as error:
                faults = [f"{error.message}; something else has written to its keys, so restore Redis"]
            seen.problems += [f"tenant {name}: {fault}" for fault in faults]
        seen.rebuilds = [status for name in await store.rebuilds.due() if (status := await store.rebuilds.status(name))]
        seen.problems += [
            f"tenant {each.tenant}: {each.failed:,} documents failed to embed" for each in seen.rebuilds if each.failed
        ]


async def _redis_faults(store: IndexedStore) -> list[str]:
    info = await store.info()
    faults = [danger] if (danger := may_evict(info)) else []
    if not info.get("aof_enabled"):
        faults.append("Redis loses handles when it restarts: set appendonly to yes")
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        faults.append("Redis cannot write to its disk: make room there")
    if info.get("maxmemory") and info["used_memory"] > 0.9 * info["maxmemory"]:
        faults.append("Redis has used more than 90% of its maxmemory: raise that, or erase what is not needed")
    if not await store.quotas.can_measure():
        faults.append("tenants' quotas are not enforced: let our account in Redis run MEMORY USAGE")
    return faults


async def _tenant_faults(settings: Settings, store: IndexedStore, tenant: Tenant | Refusal) -> list[str]:
    if isinstance(tenant, Refusal):
        return [tenant.message]
    faults = [tenant.hold.message] if tenant.hold else []
    used, quota = (await store.quotas.measure([tenant.name]))[tenant.name]
    if used > 0.9 * quota:
        faults.append(
            f"it has used {used / 1e6:,.1f} MB of its {quota / 1e6:,.1f} MB in Redis: "
            "have it delete documents, or raise redis.tenant_quota"
        )
    if (status := await store.rebuilds.status(tenant.name)) and status.documents:
        if tenant.policy.embedding_provider not in settings.providers:
            faults.append("its embedding provider is not among the providers")
        if not await store.vectors.are_supported():
            faults.append(no_vector_sets().message)
    return faults
