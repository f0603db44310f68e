#!lua flags=allow-oom
local prefix, erasure, event, empty_entry = ARGV[1], cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
if redis.call('HGET', prefix .. 'tenant', 'birth') ~= erasure.birth then return end
-- The mark in `edits` keeps a second run from removing a person who has since been loaded again.
if redis.call('SADD', prefix .. 'edits', erasure.audit.id) == 0 then return end

local function bytes(hex) return (hex:gsub('..', function(pair) return string.char(tonumber(pair, 16)) end)) end
-- Erased handles stay in the table, empty, so that they are never given out again.
for _, id in ipairs(erasure.handles) do redis.call('HSET', prefix .. 'handles', id, empty_entry) end
for _, hex in ipairs(erasure.fingerprints) do redis.call('SADD', prefix .. 'erased', bytes(hex)) end
for _, hex in ipairs(erasure.people) do redis.call('SADD', prefix .. 'erased-people', bytes(hex)) end
for _, part in ipairs({'people', 'identifiers'}) do
  for _, hex in ipairs(erasure[part]) do redis.call('HDEL', prefix .. part, bytes(hex)) end
  if #erasure[part] > 0 then redis.call('XADD', prefix .. 'log', '*', part, '') end
end
redis.call('HSET', prefix .. 'tenant', 'version', erasure.audit.id)
redis.call('LPUSH', prefix .. 'history', event)
redis.call('XADD', $PENDING, '*', 'topic', $AUDIT, 'tenant', erasure.tenant, 'value', event)
