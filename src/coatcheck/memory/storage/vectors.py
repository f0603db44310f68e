"""The memory index: one Redis vector set for each tenant and generation.

A *generation* ends when old vectors stop matching new queries: another tier, locale or model. An *epoch* ends with
any change to masking. The hash `indexed` says, for each document, which revision was embedded under which of them.
"""

import asyncio
from array import array
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis

from coatcheck.batching import batched
from coatcheck.errors import Refusal
from coatcheck.memory.messages import IndexEntry, IndexTask, Put
from coatcheck.memory.storage.documents import open_document
from coatcheck.memory.storage.rebuilds import LISTED
from coatcheck.store.redis.errors import StoreError
from coatcheck.store.redis.names import REBUILDING, key, prefix
from coatcheck.store.redis.primary import Primary, ServerIdentity
from coatcheck.store.redis.scripts import Script
from coatcheck.store.tenants.records import Tenant

# Redis runs one thing at a time, and live requests wait behind each batch of inserts.
_VECTORS_AT_ONCE = 4

_HAS_VECTOR_SETS = Script(__file__, "has_vector_sets")
_STORE = Script(__file__, "store_vectors", EFFORT=48)
_FAIL = Script(__file__, "note_failure", REBUILDING=REBUILDING)
_READ = Script(__file__, "read_vectors")
_SEARCH = Script(__file__, "search", EFFORT=400, LISTED=LISTED)


class Indexed(NamedTuple):
    generation: int
    epoch: int
    revision: int
    digest: str
    spans: list[list[int]]


class Insert(NamedTuple):
    tenant: str
    task: IndexTask
    entry: IndexEntry
    vectors: Sequence[bytes] = ()
    """May be empty if the index has this masked text already."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        _, task, entry, _ = self
        indexed = Indexed(task.generation, task.epoch, entry.revision, entry.digest, entry.spans)  # type: ignore[arg-type]
        return prefix(self.tenant), task.birth, entry.slot, orjson.dumps(indexed._asdict())


class Vectors:
    def __init__(self, redis: Redis, primary: Primary) -> None:
        self._redis = redis
        self._primary = primary
        self._inserting = asyncio.Lock()
        self._support: tuple[ServerIdentity | None, bool] = None, False

    async def are_supported(self) -> bool:
        """Valkey and Redis 7 have no vector sets. Each new primary is asked once."""
        if not self._primary.identity or self._support[0] != self._primary.identity:
            is_supported = await _HAS_VECTOR_SETS.run(self._redis)
            self._support = self._primary.identity, bool(is_supported)
        return self._support[1]

    async def store(self, inserts: Sequence[Insert]) -> list[bool | Refusal]:
        """False for each that came too late: its generation is over, or its document has changed or gone."""
        outcomes: list[int] = []
        for batch in batched(inserts, _VECTORS_AT_ONCE, lambda insert: len(insert.vectors) or 1):
            calls = [(*insert.arguments, *insert.vectors) for insert in batch]
            async with self._inserting:  # or live requests would wait behind one batch from each concurrent call
                outcomes += await _STORE.run_each(self._redis, calls)
        return [_other_dimensions() if outcome < 0 else bool(outcome) for outcome in outcomes]

    async def fail(self, failures: Sequence[tuple[Insert, str]]) -> None:
        """Notes documents that are stored but not indexed, each with a reason code. They will be tried again."""
        await _FAIL.run_each(self._redis, [(*insert.arguments, code, insert.tenant) for insert, code in failures])

    async def indexed(self, documents: Sequence[tuple[str, str]]) -> list[Indexed | None]:
        """What the index has of each document, which is given by its tenant and slot."""
        pipeline = self._redis.pipeline(transaction=False)
        for tenant, group in groupby(documents, key=lambda document: document[0]):
            pipeline.hmget(key(tenant, "indexed"), [slot for _, slot in group])
        return [Indexed(**orjson.loads(each)) if each else None for each in chain(*await pipeline.execute())]

    async def read(self, wanted: Sequence[tuple[str, str, Indexed]]) -> list[list[bytes] | None]:
        """The vectors for each tenant and slot, unless the document was indexed anew in the meantime."""
        calls = [(prefix(tenant), slot, indexed.digest) for tenant, slot, indexed in wanted]
        return [raw and [_as_floats(*each) for each in raw] for raw in await _READ.run_each(self._redis, calls)]

    async def search(self, tenant: Tenant, task: IndexTask, query: bytes) -> dict[str, Any]:
        arguments = prefix(tenant.name), task.birth, task.generation, query, task.search_limit
        rebuilding, *found = await _SEARCH.run(self._redis, *arguments)
        if rebuilding < 0:
            raise _other_dimensions()
        results = []
        for slot, score, (start, end), sealed in found:
            if isinstance(body := open_document(tenant, slot.decode(), sealed), Put):
                # Redis scales the cosine to lie between 0 and 1.
                result = {"document": body.document, "score": round(2 * float(score) - 1, 4), "text": body.written}
                results.append(result | ({"start": start, "end": end} if body.record is None else {}))
        return {"results": results, "rebuilding": bool(rebuilding)}


def _as_floats(_kind: bytes, quantized: bytes, length: bytes, widest: bytes) -> bytes:
    """Undoes quantization. Redis scales a vector to length 1, and keeps its widest component as 127 or -127."""
    step = float(length) * float(widest) / 127
    return array("f", [component * step for component in array("b", quantized)]).tobytes()


def no_vector_sets() -> StoreError:
    message = "the memory APIs need the vector sets of Redis 8, which this server (Valkey or Redis 7) does not have"
    return StoreError("memory_unavailable", message, status=501)


def _other_dimensions() -> Refusal:
    message = "the model's vectors do not have the index's dimensions: run `coatcheck reembed start --all`"
    return Refusal("other_dimensions", message, status=502)
