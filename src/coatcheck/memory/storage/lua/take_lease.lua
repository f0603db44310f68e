local lease, worker = unpack(ARGV)
if (redis.call('GET', lease) or worker) ~= worker then return false end
return redis.call('SET', lease, worker, 'PX', $MILLISECONDS)
