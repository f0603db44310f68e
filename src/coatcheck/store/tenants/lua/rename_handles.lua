-- After a rename, a person's handles are restored to the new name. One that is erased or someone else's is left alone.
local handles = ARGV[1]
for i = 2, #ARGV, 2 do
  local id, entry = ARGV[i], ARGV[i + 1]
  local owner = string.sub(redis.call('HGET', handles, id) or '', 1, $OWNER_BYTES)
  if owner == string.sub(entry, 1, $OWNER_BYTES) then redis.call('HSET', handles, id, entry) end
end
