-- Included by the scripts that record an embedding's result. Ends the script with 0 if that result is out of date.
-- include document_state
local prefix, incarnation, slot, new = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local tenant = redis.call('HMGET', prefix .. 'tenant', 'birth', 'generation')
if tenant[1] ~= incarnation or tonumber(tenant[2]) ~= new.generation then return 0 end
if revision_of(prefix, slot) ~= new.revision then return 0 end
local old = indexed_of(prefix, slot)
if old and old.generation ~= new.generation then old = false end
if old and old.revision == new.revision and old.epoch > new.epoch then return 0 end
