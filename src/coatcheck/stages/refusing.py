"""Failing closed: a dead letter, and an error for the caller."""

import asyncio
import logging
from collections.abc import Sequence

from prometheus_client import Counter

from coatcheck import metrics
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.dead_letter import DeadLetter, with_first_place
from coatcheck.messages.envelope import Caller, failure, response
from coatcheck.messages.erasures import Place
from coatcheck.shield.log_safe import quotable, quotable_unscanned
from coatcheck.shield.shield import Shield
from coatcheck.store.redis.errors import StoreError, StoreUnavailable
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant, UnknownTenant

log = logging.getLogger(__name__)

_WAIT_FOR_KNOWLEDGE = 0.05


def as_refusal(error: Exception) -> Refusal:
    """A fault of ours on one record refuses that record, and spares the others."""
    if isinstance(error, Refusal):
        return error
    log.error("unexpected error", exc_info=error)
    return Refusal("internal_error", f"coatcheck failed on this request: {type(error).__name__}", status=500)


class Refuser:
    def __init__(self, stage: str, store: Store) -> None:
        self._stage = stage
        self._store = store
        self._counters: dict[str, Counter] = {}
        for fault, reasons in metrics.REASONS.items():
            self._counters |= metrics.series(metrics.DEAD_LETTERS, stage, fault, each=reasons)

    async def all(self, chunk: Chunk, refused: Sequence[tuple[Record, Refusal, Caller]]) -> None:
        """Refuses each record, and shows its id if a scan with its tenant's knowledge allows that."""
        names = {c.tenant for _, refusal, c in refused if c.tenant and not isinstance(refusal, StoreUnavailable)}
        shields = await self._shields_of(names) if names else {}
        for record, refusal, caller in refused:
            shown_id = None
            if caller.tenant is None or caller.tenant in shields:
                shown_id = _shown(caller.id, shields.get(caller.tenant or ""))
            self(chunk, record, refusal, caller, shown_id=shown_id)

    def __call__(
        self,
        chunk: Chunk,
        record: Record,
        refusal: Refusal,
        caller: Caller,
        *,
        origin: str | None = None,
        shown_id: str | None = None,
    ) -> None:
        readable = {
            "stage": self._stage,
            "origin": origin or record.origin,
            "tenant": _shown(caller.tenant),
            "id": shown_id or quotable_unscanned(caller.id),
        }
        headers = with_first_place(record.headers, place_of(record))

        def letter(value: bytes | None) -> bytes:
            written = DeadLetter.write(refusal, record.key, value, headers, self._store.keys, **readable)
            return written.model_dump_json().encode()

        chunk.send(record, topics.DEAD_LETTERS, readable["tenant"], letter(record.value), fallback=letter(None))
        if caller.id is not None:
            key = caller.tenant if readable["tenant"] == caller.tenant else None
            chunk.send(record, caller.reply_to, key, response(caller, refusal.status, error=failure(refusal)))
        self._counters.get(refusal.code, self._counters["other"]).inc()
        log.warning("refused", extra={"reason": refusal.code, **readable})

    async def _shields_of(self, names: set[str]) -> dict[str, Shield | None]:
        """None for a name that is no tenant's. Leaves out those whose knowledge cannot be had quickly."""
        try:
            tenants = await self._store.tenants.load(names, fresh=True)
        except StoreError:
            return {}
        building = {name: self._store.shields.of(each) for name, each in tenants.items() if isinstance(each, Tenant)}
        if building:
            await asyncio.wait(building.values(), timeout=_WAIT_FOR_KNOWLEDGE)
        unknown = dict.fromkeys(name for name, each in tenants.items() if isinstance(each, UnknownTenant))
        return unknown | {
            name: task.result() for name, task in building.items() if task.done() and not task.exception()
        }


def place_of(record: Record) -> Place:
    return Place(record.partition, record.offset, record.timestamp, record.has_broker_time)


def _shown(name: str | None, shield: Shield | None = None) -> str | None:
    try:
        return quotable(name, shield)
    except Exception:  # the detector's failure may be the very reason for this refusal
        return None
