-- Write fields of a hash, but only if its guard field still has the content that the caller read.
-- ARGV: guard field, SHA-1 of that content, seconds to live (0: for ever), then field, value, ...
local key, seconds = KEYS[1], tonumber(ARGV[3])
local old = redis.call('HGET', key, ARGV[1]) or ''
if redis.sha1hex(old) ~= ARGV[2] then
  return 0
end
local is_permanent = redis.call('TTL', key) == -1
if ARGV[4] == ARGV[1] and #ARGV[5] < #old then
  redis.call('HDEL', key, ARGV[1]) -- a full Redis lets a script go on that has begun by freeing memory
end
redis.call('HSET', key, unpack(ARGV, 4))
if seconds == 0 then
  redis.call('PERSIST', key)
elseif not is_permanent then
  redis.call('EXPIRE', key, seconds)
end
return 1
