-- Stores each handle that is new. For each that is stored with another entry, returns its index and its stored owner.
-- include for_each_tenant
return for_each_tenant(function(handles, items)
  local conflicts, at, index, id, entry = {}, 1, 0
  while at <= #items do
    id, entry, at = struct.unpack('>sI4c0', items, at)
    if redis.call('HSETNX', handles, id, entry) == 0 then
      local stored = redis.call('HGET', handles, id)
      if stored ~= entry then
        conflicts[#conflicts + 1] = index
        conflicts[#conflicts + 1] = string.sub(stored, 1, $OWNER_BYTES)
      end
    end
    index = index + 1
  end
  return conflicts
end)
