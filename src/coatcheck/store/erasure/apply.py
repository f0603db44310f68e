"""Applying deletions and erasures to Redis. Each may be applied any number of times, also when Redis is full."""

from collections.abc import Sequence

from redis.asyncio import Redis

from coatcheck.messages import topics
from coatcheck.messages.erasures import DocumentDeleted, Erasure, TenantErased, ValuesErased
from coatcheck.shield.handles import ERASED as ERASED_ENTRY
from coatcheck.store.documents import delete_again
from coatcheck.store.pending import PENDING
from coatcheck.store.rebuilds import REBUILDING
from coatcheck.store.redis.errors import reaching_redis
from coatcheck.store.redis.names import key
from coatcheck.store.redis.scripts import EVEN_WHEN_FULL, run, run_each
from coatcheck.store.tenants.mask_lists import ERASED, IDENTIFIERS, LOG, PEOPLE
from coatcheck.store.tenants.records import ALL_TENANTS

# Erased handles stay in the table, empty, so that they are never given out again.
# The mark in `edits` keeps a second run from removing a person who has since been loaded again.
_ERASE_VALUES = f"""{EVEN_WHEN_FULL}
local prefix, erasure, event, empty_entry = ARGV[1], cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
if redis.call('HGET', prefix .. 'tenant', 'birth') ~= erasure.birth then return 0 end
if redis.call('SADD', prefix .. 'edits', erasure.audit.id) == 0 then return 0 end

local function bytes(hex) return (hex:gsub('..', function(pair) return string.char(tonumber(pair, 16)) end)) end
for _, id in ipairs(erasure.handles) do redis.call('HSET', prefix .. 'handles', id, empty_entry) end
for _, hex in ipairs(erasure.fingerprints) do redis.call('SADD', prefix .. '{ERASED}', bytes(hex)) end
for _, part in ipairs({{'{PEOPLE}', '{IDENTIFIERS}'}}) do
  for _, hex in ipairs(erasure[part]) do redis.call('HDEL', prefix .. part, bytes(hex)) end
  if #erasure[part] > 0 then redis.call('XADD', prefix .. '{LOG}', '*', part, '') end
end
redis.call('HSET', prefix .. 'tenant', 'version', erasure.audit.id)
redis.call('LPUSH', prefix .. 'history', event)
redis.call('XADD', '{PENDING}', '*', 'topic', '{topics.AUDIT}', 'tenant', erasure.tenant, 'value', event)
return 1
"""
# The key goes first, and at once: without it, whatever a crash leaves behind cannot be read.
_ERASE_TENANT = f"""{EVEN_WHEN_FULL}
local prefix, name, birth, event = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if redis.call('EXISTS', prefix .. 'tenant') == 0 then return 0 end
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation')
if (tenant[1] or '') ~= birth then return 0 end
redis.call('DEL', prefix .. 'tenant', prefix .. 'edits')
redis.call('SREM', '{ALL_TENANTS}', name)
redis.call('SREM', '{REBUILDING}', name)
local notice = cjson.encode({{format = 1, type = 'erase', tenant = name, generation = tonumber(tenant[2]) or 0}})
redis.call('XADD', '{PENDING}', '*', 'topic', '{topics.VECTORS}', 'tenant', name, 'value', notice)
redis.call('XADD', '{PENDING}', '*', 'topic', '{topics.AUDIT}', 'tenant', name, 'value', event)
return 1
"""
_REMOVE_UNLESS_CREATED_AGAIN = f"""{EVEN_WHEN_FULL}
return redis.call('EXISTS', ARGV[1]) == 0 and redis.call('UNLINK', ARGV[2])
"""


async def apply_erasures(redis: Redis, erasures: Sequence[Erasure]) -> None:
    for erasure in erasures:
        if isinstance(erasure, ValuesErased | TenantErased):
            prefix, event = key(erasure.tenant, ""), erasure.audit.model_dump_json()
            if isinstance(erasure, ValuesErased):
                await run(redis, _ERASE_VALUES, prefix, erasure.model_dump_json(), event, ERASED_ENTRY)
            elif await run(redis, _ERASE_TENANT, prefix, erasure.tenant, erasure.birth, event):
                await remove_remains(redis, erasure.tenant)
    await delete_again(redis, [erasure for erasure in erasures if isinstance(erasure, DocumentDeleted)])


async def remove_remains(redis: Redis, name: str) -> bool:
    """Removes the keys of a tenant that is erased. False if there were none."""
    with reaching_redis():
        remains = [(key(name, "tenant"), left) async for left in redis.scan_iter(key(name, "*"), count=10_000)]
    return any(await run_each(redis, _REMOVE_UNLESS_CREATED_AGAIN, remains))
