-- include document_state
local prefix, cursor, epoch, due = ARGV[1], ARGV[2], tonumber(ARGV[3]), {}
local page = redis.call('HSCAN', prefix .. 'documents', cursor, 'COUNT', $PAGE, 'NOVALUES')
for _, slot in ipairs(page[2]) do
  local indexed, revision = indexed_of(prefix, slot), assert(revision_of(prefix, slot))
  if not indexed or indexed.epoch < epoch or indexed.revision ~= revision then due[#due + 1] = slot end
end
if #due > 0 then redis.call('SADD', prefix .. 'waiting', unpack(due)) end
return {page[1], #page[2], due}
