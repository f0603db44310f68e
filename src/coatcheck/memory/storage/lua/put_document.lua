-- include if_latest_write
if sealed == '' then return $NOT_STORED end
local revision = take_next_revision()
redis.call('HSET', prefix .. 'documents', slot, sealed)
return revision
