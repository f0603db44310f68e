#!lua flags=allow-oom
-- ARGV has each topic's name and id. Returns the topics whose id has changed in the last day.
local made_anew = {}
for i = 1, #ARGV, 2 do
  local earlier, mark = redis.call('HGET', 'coatcheck:topic-ids', ARGV[i]), 'coatcheck-made-anew:' .. ARGV[i]
  if earlier ~= ARGV[i + 1] then redis.call('HSET', 'coatcheck:topic-ids', ARGV[i], ARGV[i + 1]) end
  if earlier and earlier ~= ARGV[i + 1] then redis.call('SET', mark, 1, 'EX', 86400) end
  if redis.call('EXISTS', mark) == 1 then made_anew[#made_anew + 1] = ARGV[i] end
end
return made_anew
