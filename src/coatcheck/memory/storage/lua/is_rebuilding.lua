-- Included where Lua needs `Status.rebuilding`, as 1 or 0.
local function is_rebuilding(prefix)
  local run = redis.call('HMGET', prefix .. 'rebuild', 'epoch', 'cursor')
  local behind = (run[1] or '0') ~= redis.call('HGET', prefix .. 'tenant', 'epoch')
  local listing = run[2] and tonumber(run[2]) ~= $LISTED
  return (behind or listing or redis.call('EXISTS', prefix .. 'waiting') == 1) and 1 or 0
end
