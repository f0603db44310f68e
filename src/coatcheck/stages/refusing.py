"""Refusing a record that cannot be served: it becomes a dead letter, and its caller gets an error."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import Counter

from coatcheck import metrics
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Abandoned, Chunk
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.dead_letter import DeadLetter, with_first_place
from coatcheck.messages.envelope import Caller, caller_of, failure, response
from coatcheck.messages.erasures import Place
from coatcheck.shield.log_safe import quotable, quotable_unscanned
from coatcheck.shield.shield import Shield
from coatcheck.store.redis.errors import StoreError, StoreUnavailable
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant, UnknownTenant

log = logging.getLogger(__name__)

_WAIT_FOR_A_SHIELD = 0.05


def as_refusal(error: Exception) -> Refusal:
    """An unexpected error is logged, and refuses only the record that caused it."""
    if isinstance(error, Refusal):
        return error
    log.error("unexpected error", exc_info=error)
    return Refusal("internal_error", f"coatcheck failed on this request: {type(error).__name__}", status=500)


@contextmanager
def refusing(refuse: Callable[[Chunk, Record, Refusal], None], chunk: Chunk, record: Record) -> Iterator[None]:
    """Refuses `record` if the block fails."""
    try:
        yield
    except Abandoned:
        raise
    except Exception as error:
        refuse(chunk, record, as_refusal(error))


class Refuser:
    def __init__(self, stage: str, store: Store) -> None:
        self._stage = stage
        self._store = store
        self._counters: dict[str, Counter] = {}
        for fault, reasons in metrics.REASONS.items():
            self._counters |= metrics.series(metrics.DEAD_LETTERS, stage, fault, each=reasons)

    async def refuse_all(self, chunk: Chunk, refused: Mapping[Record, Refusal]) -> None:
        """Like `refuse`, but scans each id with its tenant's shield, so that a harmless one can be shown in clear."""
        callers = {record: caller_of(record.value) for record in refused}
        names = {c.tenant for r, c in callers.items() if c.tenant and not isinstance(refused[r], StoreUnavailable)}
        shields = await self._shields_of(names) if names else {}
        for record, caller in callers.items():
            is_scannable = caller.tenant is None or caller.tenant in shields
            shown_id = _shown(caller.id, shields.get(caller.tenant or "")) if is_scannable else None
            self.refuse(chunk, record, refused[record], caller, shown_id=shown_id)

    def refuse(
        self,
        chunk: Chunk,
        record: Record,
        refusal: Refusal,
        caller: Caller | None = None,
        *,
        origin: str | None = None,
        shown_id: str | None = None,
    ) -> None:
        """By default, the caller is whoever the record's own `id`, `tenant` and `reply_to` name."""
        caller = caller or caller_of(record.value)
        if refusal.code == "unknown_reply_topic":
            caller = caller._replace(reply_to=topics.RESPONSES)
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
        """Each tenant's shield, or None if there is no such tenant. Leaves out shields that are slow to load."""
        try:
            tenants = await self._store.tenants.load(names, fresh=True)
        except StoreError:
            return {}
        building = {name: self._store.shields.of(each) for name, each in tenants.items() if isinstance(each, Tenant)}
        if building:
            await asyncio.wait(building.values(), timeout=_WAIT_FOR_A_SHIELD)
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
