-- Write fields of a hash, but only if its guard field still has the content that the caller read.
-- ARGV: guard field, SHA-1 of that content, seconds to live (0: for ever), then field, value, ...
local key, seconds = KEYS[1], tonumber(ARGV[3])
if redis.sha1hex(redis.call('HGET', key, ARGV[1]) or '') ~= ARGV[2] then
  return 0
end
local is_permanent = redis.call('TTL', key) == -1
redis.call('HSET', key, unpack(ARGV, 4))
if seconds == 0 then
  redis.call('PERSIST', key)
elseif not is_permanent then
  redis.call('EXPIRE', key, seconds)
end
return 1
