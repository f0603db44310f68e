#!lua flags=allow-oom
-- Returns the number of the tenant's last change (0 if it is missing), and whether it is held back.
-- This must not fail on one damaged tenant, or none would be served.
local record, witnessed, new_version = ARGV[1], tonumber(ARGV[2]), ARGV[3]
if redis.call('TYPE', record).ok ~= 'hash' then return {'0', 0} end
local number = redis.call('HGET', record, 'changed')
if not tonumber(number) then number = '1' end
-- `held` says how many changes were lost, at most. The first release numbered them by the microsecond, hence the cap.
local lost = math.min(witnessed - number, 1000)
if lost > 0 and redis.call('HSETNX', record, 'held', lost) == 1 then
  redis.call('HSET', record, 'version', new_version)
end
return {number, redis.call('HEXISTS', record, 'held')}
