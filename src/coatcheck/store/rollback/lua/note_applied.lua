#!lua flags=allow-oom
local replication_id = ARGV[1] -- followed by partitions and their offsets
if not string.find(redis.call('INFO', 'replication'), replication_id, 1, true) then return false end
redis.call('HSET', $APPLIED, unpack(ARGV, 2))
return true
