#!lua flags=allow-oom
-- include document_state
-- include if_latest_write
local revision, indexed = take_next_revision(), indexed_of(prefix, slot)
redis.call('HEXPIRE', prefix .. 'revisions', $TOMBSTONE_SECONDS, 'FIELDS', 1, slot)
for passage = 1, indexed and #indexed.spans or 0 do
  redis.call('VREM', prefix .. 'vectors:' .. indexed.generation, slot .. ':' .. passage)
end
for _, part in ipairs({'documents', 'indexed', 'failed'}) do redis.call('HDEL', prefix .. part, slot) end
redis.call('SREM', prefix .. 'waiting', slot)
return revision
