-- include for_each_tenant
return for_each_tenant(function(handles, ids)
  local entries = {}
  for id in string.gmatch(ids, '%S+') do entries[#entries + 1] = redis.call('HGET', handles, id) end
  return entries
end)
