#!lua flags=allow-oom
-- The record with the tenant's secret key goes first: without it, whatever a crash leaves behind cannot be read.
local prefix, name, incarnation, last_change, event = unpack(ARGV)
if redis.call('EXISTS', prefix .. 'tenant') == 0 then return 0 end
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation', 'changed')
-- A later tenant of the same name has another incarnation, and higher numbers for its changes.
if (tenant[1] or '') ~= incarnation and (tonumber(tenant[3]) or 0) > tonumber(last_change) then return 0 end
redis.call('DEL', prefix .. 'tenant', prefix .. 'edits')
redis.call('SREM', $ALL_TENANTS, name)
redis.call('SREM', $REBUILDING, name)
local notice = cjson.encode({format = 1, type = 'erase', tenant = name, generation = tonumber(tenant[2]) or 0})
redis.call('XADD', $PENDING, '*', 'topic', $VECTORS, 'tenant', name, 'value', notice)
redis.call('XADD', $PENDING, '*', 'topic', $AUDIT, 'tenant', name, 'value', event)
return 1
