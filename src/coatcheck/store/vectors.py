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
from coatcheck.messages.memory import IndexEntry, IndexTask, Put
from coatcheck.store.documents import open_document
from coatcheck.store.rebuilds import IS_REBUILDING, REBUILDING
from coatcheck.store.redis.errors import StoreError, reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.primary import Identity, Primary
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run, run_each
from coatcheck.store.tenants.records import Tenant

# Redis runs one thing at a time, and live requests wait behind each batch of inserts.
_VECTORS_AT_ONCE = 4
_BUILD_EFFORT = 48
_SEARCH_EFFORT = 400

_IF_STILL_WANTED = """
local prefix, birth, slot, new = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation')
if tenant[1] ~= birth or tonumber(tenant[2]) ~= new.generation then return 0 end
local revision = string.match(redis.call('HGET', prefix .. 'revisions', slot) or '', '^%d+')
if tonumber(revision) ~= new.revision then return 0 end
local old = redis.call('HGET', prefix .. 'indexed', slot)
old = old and cjson.decode(old)
if old and old.generation ~= new.generation then old = false end
if old and old.revision == new.revision and old.epoch > new.epoch then return 0 end
"""
_STORE = f"""{_IF_STILL_WANTED}
local set, unchanged = prefix .. 'vectors:' .. new.generation, old and old.digest == new.digest
if not unchanged then
  if #ARGV == 4 then return 0 end
  if redis.call('EXISTS', set) == 1 and redis.call('VDIM', set) * 4 ~= #ARGV[5] then return -1 end
  -- A VADD that replaces a vector reaches neither the append-only file nor a replica (Redis 8.8), so it must only add.
  for chunk = 1, math.max(#new.spans, old and #old.spans or 0) do redis.call('VREM', set, slot .. ':' .. chunk) end
  for chunk = 1, #new.spans do
    redis.call('VADD', set, 'FP32', ARGV[4 + chunk], slot .. ':' .. chunk, 'EF', {_BUILD_EFFORT})
  end
end
redis.call('HSET', prefix .. 'indexed', slot, ARGV[4])
if new.epoch >= tonumber(redis.call('HGET', prefix .. 'rebuild', 'epoch') or 0) then
  redis.call('SREM', prefix .. 'waiting', slot)
  redis.call('HDEL', prefix .. 'failed', slot)
end
return 1
"""
_FAIL = f"""{EVEN_WHEN_FULL}{_IF_STILL_WANTED}
if old and old.revision == new.revision and old.epoch == new.epoch then return 0 end
redis.call('SADD', prefix .. 'waiting', slot)
redis.call('HSET', prefix .. 'failed', slot, ARGV[5])
redis.call('SADD', '{REBUILDING}', ARGV[6])
return 1
"""
_SEARCH = f"""
local prefix, birth, generation, query, limit = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
{IS_REBUILDING}
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation')
if tenant[1] ~= birth or tenant[2] ~= generation then return {{1}} end
local set = prefix .. 'vectors:' .. generation
if redis.call('EXISTS', set) == 0 then return {{is_rebuilding(prefix)}} end
if redis.call('VDIM', set) * 4 ~= #query then return {{-1}} end

-- One long document may fill the first places with its chunks, so look further until there are enough.
local count, results = limit * 4
repeat
  local seen = {{}}
  local effort = math.max(count, {_SEARCH_EFFORT})
  local near = redis.call('VSIM', set, 'FP32', query, 'WITHSCORES', 'COUNT', count, 'EF', effort)
  local order = {{}}
  for i = 1, #near, 2 do order[#order + 1] = i end
  table.sort(order, function(a, b) return tonumber(near[a + 1]) > tonumber(near[b + 1]) end)
  results = {{}}
  for _, i in ipairs(order) do
    local slot, chunk = string.match(near[i], '(%x+):(%d+)')
    if not seen[slot] and #results < limit then
      seen[slot] = true
      local indexed = redis.call('HGET', prefix .. 'indexed', slot)
      indexed = indexed and cjson.decode(indexed)
      local revision = string.match(redis.call('HGET', prefix .. 'revisions', slot) or '', '^%d+')
      if indexed and indexed.revision == tonumber(revision) then
        results[#results + 1] = {{slot, near[i + 1], indexed.spans[tonumber(chunk)]}}
      end
    end
  end
  local exhausted = #near / 2 < count
  count = count * 4
until #results == limit or exhausted or count > 20000
for _, result in ipairs(results) do result[4] = redis.call('HGET', prefix .. 'documents', result[1]) end
return {{is_rebuilding(prefix), unpack(results)}}
"""


class Indexed(NamedTuple):
    generation: int
    epoch: int
    revision: int
    digest: str
    spans: list[list[int]]


class Insert(NamedTuple):
    tenant: str
    errand: IndexTask
    entry: IndexEntry
    vectors: Sequence[bytes] = ()
    """None are needed if the index has this masked text already."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        errand, entry = self.errand, self.entry
        indexed = Indexed(errand.generation, errand.epoch, entry.revision, entry.digest, entry.spans)  # type: ignore[arg-type]
        return key(self.tenant, ""), errand.birth, entry.slot, orjson.dumps(indexed._asdict())


class Vectors:
    def __init__(self, redis: Redis, primary: Primary) -> None:
        self._redis = redis
        self._primary = primary
        self._inserting = asyncio.Lock()
        self._support: tuple[Identity | None, bool] = None, False

    async def are_supported(self) -> bool:
        """Valkey and Redis 7 have no vector sets. Each new primary is asked once."""
        if not self._primary.identity or self._support[0] != self._primary.identity:
            is_known = await run(self._redis, "return pcall(redis.acl_check_cmd, 'VCARD', 'any')")
            self._support = self._primary.identity, bool(is_known)
        return self._support[1]

    async def store(self, inserts: Sequence[Insert]) -> list[bool | Refusal]:
        """False for each that came too late: its generation is over, or its document has changed or gone."""
        outcomes: list[int] = []
        for portion in batched(inserts, _VECTORS_AT_ONCE, lambda insert: len(insert.vectors) or 1):
            calls = [(*insert.arguments, *insert.vectors) for insert in portion]
            async with self._inserting:  # or live requests would wait behind one batch from each concurrent call
                outcomes += await run_each(self._redis, _STORE, calls)
        return [_other_dimensions() if outcome < 0 else bool(outcome) for outcome in outcomes]

    async def fail(self, failures: Sequence[tuple[Insert, str]]) -> None:
        """Notes documents that are stored but not indexed, each with a reason code. They will be tried again."""
        await run_each(self._redis, _FAIL, [(*insert.arguments, code, insert.tenant) for insert, code in failures])

    async def indexed(self, documents: Sequence[tuple[str, str]]) -> list[Indexed | None]:
        """For each tenant and slot."""
        pipeline = self._redis.pipeline(transaction=False)
        for tenant, group in groupby(documents, key=lambda document: document[0]):
            pipeline.hmget(key(tenant, "indexed"), [slot for _, slot in group])
        with reaching_redis():
            return [Indexed(**orjson.loads(each)) if each else None for each in chain(*await pipeline.execute())]

    async def read(self, wanted: Sequence[tuple[str, str, Indexed]]) -> list[list[bytes] | None]:
        """The vectors for each tenant and slot, unless the document was indexed anew in the meantime."""
        calls = [(key(tenant, ""), slot, indexed.digest) for tenant, slot, indexed in wanted]
        return [raw and [_as_floats(*each) for each in raw] for raw in await run_each(self._redis, _READ, calls)]

    async def search(self, tenant: Tenant, errand: IndexTask, query: bytes) -> dict[str, Any]:
        call = key(tenant.name, ""), errand.birth, errand.generation, query, errand.search_limit
        [(rebuilding, *found)] = await run_each(self._redis, _SEARCH, [call])
        if rebuilding < 0:
            raise _other_dimensions()
        results = []
        for slot, score, (start, end), sealed in found:
            if isinstance(body := open_document(tenant, slot.decode(), sealed), Put):
                # Redis scales the cosine to lie between 0 and 1.
                result = {"document": body.document, "score": round(2 * float(score) - 1, 4), "text": body.written}
                results.append(result | ({"start": start, "end": end} if body.record is None else {}))
        return {"results": results, "rebuilding": bool(rebuilding)}


_READ = """
local prefix, slot, vectors = ARGV[1], ARGV[2], {}
local indexed = redis.call('HGET', prefix .. 'indexed', slot)
indexed = indexed and cjson.decode(indexed)
if not indexed or indexed.digest ~= ARGV[3] then return false end
for chunk = 1, #indexed.spans do
  vectors[chunk] = redis.call('VEMB', prefix .. 'vectors:' .. indexed.generation, slot .. ':' .. chunk, 'RAW')
  if not vectors[chunk] then return false end
end
return vectors
"""


def _as_floats(_kind: bytes, quantized: bytes, length: bytes, widest: bytes) -> bytes:
    """Redis keeps a vector as bytes that span its widest component, and its length."""
    step = float(length) * float(widest) / 127
    return array("f", [component * step for component in array("b", quantized)]).tobytes()


def no_vector_sets() -> StoreError:
    message = "the memory APIs need the vector sets of Redis 8, which this server (Valkey or Redis 7) does not have"
    return StoreError("memory_unavailable", message, status=501)


def _other_dimensions() -> Refusal:
    message = "the model's vectors do not have the index's dimensions: run `coatcheck reembed start --all`"
    return Refusal("other_dimensions", message, status=502)
