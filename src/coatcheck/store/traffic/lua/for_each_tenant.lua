-- Included by the scripts of the handle table. A tenant has four arguments: its prefix, a field of its record, the value
-- expected there, and its items. These are one string, as redis-py spends more on an argument than Redis on a handle.
local function for_each_tenant(work)
  local results = {}
  for i = 1, #ARGV, 4 do
    local prefix, field, expected, items = unpack(ARGV, i, i + 3)
    local is_current = redis.call('HGET', prefix .. 'tenant', field) == expected
    results[#results + 1] = is_current and work(prefix .. 'handles', items)
  end
  return results
end
