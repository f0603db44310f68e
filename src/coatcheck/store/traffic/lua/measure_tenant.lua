-- Documents that are not embedded yet count with the vectors that they will get. A rebuild's second set does not count.
local prefix = ARGV[1]
local function size(part) return tonumber(redis.pcall('MEMORY', 'USAGE', prefix .. part, 'SAMPLES', 200)) or 0 end
local documents = size('documents')
local total = documents + size('vectors:' .. (redis.call('HGET', prefix .. 'tenant', 'generation') or 0))
for _, part in ipairs({'handles', 'identifiers', 'people', 'revisions', 'indexed', 'edits'}) do
  total = total + size(part)
end
local count = redis.call('HLEN', prefix .. 'documents')
local unindexed = count - redis.call('HLEN', prefix .. 'indexed')
if unindexed > 0 then total = total + unindexed * ($PER_DOCUMENT + $PER_BYTE * documents / count) end
local today = math.floor(redis.call('TIME')[1] / 86400)
local memos = redis.call('HGETALL', prefix .. 'memo-bytes')
for i = 1, #memos, 2 do
  if tonumber(memos[i]) >= today then
    total = total + memos[i + 1]
  else
    redis.pcall('HDEL', prefix .. 'memo-bytes', memos[i])
  end
end
return total
