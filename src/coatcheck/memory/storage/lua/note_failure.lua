#!lua flags=allow-oom
-- include if_still_wanted
local code, name = ARGV[5], ARGV[6]
if old and old.revision == new.revision and old.epoch == new.epoch then return 0 end
redis.call('SADD', prefix .. 'waiting', slot)
redis.call('HSET', prefix .. 'failed', slot, code)
redis.call('SADD', $REBUILDING, name)
