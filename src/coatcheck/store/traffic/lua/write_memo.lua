#!lua flags=allow-oom
-- Runs on a full Redis too: the reply is paid for, and the mask stage has already checked that the tenant has room.
local memo, sealed, seconds, bytes_by_day = unpack(ARGV)
local replaced = redis.call('SET', memo, sealed, 'EX', seconds, 'GET')
-- For the tenant's quota, a hash has for each day the size of the memos that expire on it.
local last_day = math.floor((redis.call('TIME')[1] + seconds) / 86400)
redis.call('HINCRBY', bytes_by_day, last_day, replaced and #sealed - #replaced or #sealed + $KEY_BYTES)
redis.call('EXPIRE', bytes_by_day, seconds)
