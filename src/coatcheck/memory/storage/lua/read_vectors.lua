-- include document_state
local prefix, slot, digest = unpack(ARGV)
local indexed, vectors = indexed_of(prefix, slot), {}
if not indexed or indexed.digest ~= digest then return false end
for chunk = 1, #indexed.spans do
  vectors[chunk] = redis.call('VEMB', prefix .. 'vectors:' .. indexed.generation, slot .. ':' .. chunk, 'RAW')
  if not vectors[chunk] then return false end
end
return vectors
