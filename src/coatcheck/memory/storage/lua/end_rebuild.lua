-- include is_rebuilding
local prefix, name = unpack(ARGV)
if is_rebuilding(prefix) == 0 then redis.call('SREM', $REBUILDING, name) end
