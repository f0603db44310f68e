-- include if_still_wanted
local set, unchanged = prefix .. 'vectors:' .. new.generation, old and old.digest == new.digest
if not unchanged then
  if #ARGV == 4 then return 0 end -- the vectors, one for each passage, are the arguments after the fourth
  if redis.call('EXISTS', set) == 1 and redis.call('VDIM', set) * 4 ~= #ARGV[5] then return -1 end
  -- A VADD that replaces a vector reaches neither the append-only file nor a replica (Redis 8.8), so it must only add.
  for passage = 1, math.max(#new.spans, old and #old.spans or 0) do redis.call('VREM', set, slot .. ':' .. passage) end
  for passage = 1, #new.spans do
    redis.call('VADD', set, 'FP32', ARGV[4 + passage], slot .. ':' .. passage, 'EF', $EFFORT)
  end
end
redis.call('HSET', prefix .. 'indexed', slot, ARGV[4])
if new.epoch >= tonumber(redis.call('HGET', prefix .. 'rebuild', 'epoch') or 0) then
  redis.call('SREM', prefix .. 'waiting', slot)
  redis.call('HDEL', prefix .. 'failed', slot)
end
return 1
