-- Count a writer's round trips, unless the count has fallen: then Redis has lost writes. If not, raise the marks.
-- KEYS: the ledger, the writer's count. ARGV: the count so far, its seconds to live, then mark, value, ...
if tonumber(redis.call('GET', KEYS[2]) or 0) < tonumber(ARGV[1]) then
  return 0
end
redis.call('HDEL', KEYS[1], 'nothing') -- so that a full Redis takes the rest
redis.call('SET', KEYS[2], ARGV[1] + 1, 'EX', ARGV[2])
for i = 3, #ARGV, 2 do
  if tonumber(redis.call('HGET', KEYS[1], ARGV[i]) or -1) < tonumber(ARGV[i + 1]) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
return 1
