-- Included by put and delete. Ends the script unless this is the last write to the document that was published.
-- Offsets decide within a partition, and times across partitions. Where the time contradicts the offset by more than
-- clocks differ, the topic was made anew in between, and the time is right.
local BROKER_CLOCK_SKEW_MS, PRODUCER_CLOCK_SKEW_MS = 1000, 600000
local prefix, incarnation, epoch, slot, partition, offset, time, has_broker_time, is_replay, sealed = unpack(ARGV)
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'epoch')
if tenant[1] ~= incarnation or epoch ~= '' and tenant[2] ~= epoch then return $OUT_OF_DATE end

local last = redis.call('HGET', prefix .. 'revisions', slot)
if last then
  local revision, last_partition, last_offset, last_time, flag = string.match(last, '(%S+) (%S+) (%S+) (%S+) ?(%d?)')
  local further, later = offset - last_offset, time - last_time
  local skew = has_broker_time == '1' and flag == '1' and BROKER_CLOCK_SKEW_MS or PRODUCER_CLOCK_SKEW_MS
  if last_partition ~= partition then
    if later < 0 or later == 0 and tonumber(partition) < tonumber(last_partition) then return $SUPERSEDED end
  elseif further == 0 and later == 0 then
    return tonumber(revision)
  elseif further < 0 and later < skew or is_replay == '1' and later < -skew then
    return $SUPERSEDED
  end
end

-- Revisions keep up with the clock, so that none is given out twice after Redis went back to an older copy.
local function take_next_revision()
  local clock = redis.call('TIME')
  local new = math.max(redis.call('INCR', prefix .. 'revision'), clock[1] * 1000 + math.floor(clock[2] / 1000))
  redis.call('SET', prefix .. 'revision', new)
  redis.call('HSET', prefix .. 'revisions', slot, table.concat({new, partition, offset, time, has_broker_time}, ' '))
  return new
end
