local server = ARGV[1]
if redis.call('GET', 'coatcheck:listed-on') == server then return end
redis.call('SET', 'coatcheck:listed-on', server)
for _, name in ipairs(redis.call('SMEMBERS', $ALL_TENANTS)) do
  local prefix = 'coatcheck:' .. name .. ':'
  if redis.call('EXISTS', prefix .. 'documents') == 1 then
    redis.call('HSET', prefix .. 'rebuild', 'cursor', 0, 'listed', 0)
    redis.call('SADD', $REBUILDING, name)
  end
end
