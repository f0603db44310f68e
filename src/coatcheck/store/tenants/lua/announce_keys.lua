#!lua flags=allow-oom
local worker, now = ARGV[1], tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', $WORKERS, '-inf', now)
redis.call('ZADD', $WORKERS, now + $EXPIRY_SECONDS, worker)
return redis.call('ZRANGE', $WORKERS, 0, -1)
