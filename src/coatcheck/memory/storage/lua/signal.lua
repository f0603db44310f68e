#!lua flags=allow-oom
local list, rejection = unpack(ARGV)
redis.call('RPUSH', list, rejection)
redis.call('EXPIRE', list, 60)
