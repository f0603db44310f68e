#!lua flags=allow-oom
local record, leftover = unpack(ARGV)
return redis.call('EXISTS', record) == 0 and redis.call('UNLINK', leftover) -- unless the tenant was created again
