-- A tenant without documents has nothing to rebuild, so its index is complete at once.
local prefix, name, generation, epoch, complete_event = unpack(ARGV)
if redis.call('EXISTS', prefix .. 'documents') == 1 or redis.call('SISMEMBER', $REBUILDING, name) == 1 then
  redis.call('SADD', $REBUILDING, name)
else
  redis.call('HSET', prefix .. 'rebuild', 'generation', generation, 'epoch', epoch)
  redis.call('XADD', $PENDING, '*', 'topic', $VECTORS, 'tenant', name, 'value', complete_event)
end
