local prefix, incarnation, new_version, slots = ARGV[1], ARGV[2], ARGV[3], {}
if redis.call('HGET', prefix .. 'tenant', 'birth') ~= incarnation then return 1 end
if redis.call('HLEN', prefix .. 'identifiers') >= $MAX_IDENTIFIERS then return 0 end
for i = 4, #ARGV, 2 do
  if redis.call('HSETNX', prefix .. 'identifiers', ARGV[i], ARGV[i + 1]) == 1 then slots[#slots + 1] = ARGV[i] end
end
if #slots > 0 then
  redis.call('XADD', prefix .. 'log', 'MAXLEN', '~', $LOG_LENGTH, '*', 'identifiers', table.concat(slots))
  redis.call('HSET', prefix .. 'tenant', 'version', new_version)
end
return 1
