-- Included by the scripts that compare a document with what the index has of it.
local function revision_of(prefix, slot)
  return tonumber(string.match(redis.call('HGET', prefix .. 'revisions', slot) or '', '^%d+'))
end
local function indexed_of(prefix, slot)
  local json = redis.call('HGET', prefix .. 'indexed', slot)
  return json and cjson.decode(json)
end
