-- Returns whether the index is being rebuilt (or -1 for a query of other dimensions), and then the best documents.
-- include document_state
-- include is_rebuilding
local prefix, incarnation, generation, query, limit = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation')
if tenant[1] ~= incarnation or tenant[2] ~= generation then return {1} end
local set = prefix .. 'vectors:' .. generation
if redis.call('EXISTS', set) == 0 then return {is_rebuilding(prefix)} end
if redis.call('VDIM', set) * 4 ~= #query then return {-1} end

-- One long document may fill the first places with its passages, so look further until there are enough.
local count, results = limit * 4
repeat
  local near = redis.call('VSIM', set, 'FP32', query, 'WITHSCORES', 'COUNT', count, 'EF', math.max(count, $EFFORT))
  local order, seen = {}, {}
  for i = 1, #near, 2 do order[#order + 1] = i end
  table.sort(order, function(a, b) return tonumber(near[a + 1]) > tonumber(near[b + 1]) end)
  results = {}
  for _, i in ipairs(order) do
    local slot, passage = string.match(near[i], '(%x+):(%d+)')
    if not seen[slot] and #results < limit then
      seen[slot] = true
      local indexed = indexed_of(prefix, slot)
      if indexed and indexed.revision == revision_of(prefix, slot) then
        results[#results + 1] = {slot, near[i + 1], indexed.spans[tonumber(passage)]}
      end
    end
  end
  local exhausted = #near / 2 < count
  count = count * 4
until #results == limit or exhausted or count > 20000
for _, result in ipairs(results) do result[4] = redis.call('HGET', prefix .. 'documents', result[1]) end
return {is_rebuilding(prefix), unpack(results)}
