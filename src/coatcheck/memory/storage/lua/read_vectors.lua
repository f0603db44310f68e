-- include document_state
local prefix, slot, digest = unpack(ARGV)
local indexed, vectors = indexed_of(prefix, slot), {}
if not indexed or indexed.digest ~= digest then return false end
for passage = 1, #indexed.spans do
  vectors[passage] = redis.call('VEMB', prefix .. 'vectors:' .. indexed.generation, slot .. ':' .. passage, 'RAW')
  if not vectors[passage] then return false end
end
return vectors
