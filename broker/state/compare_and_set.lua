-- Write fields of a hash, but only if its guard field still has the content that the caller read.
-- ARGV: guard field, SHA-1 of that content, seconds to live (0: for ever), then field, value, ...
local key, seconds = KEYS[1], tonumber(ARGV[3])
local old = redis.call('HGET', key, ARGV[1]) or ''
if redis.sha1hex(old) ~= ARGV[2] then
  return 0
end
local is_permanent = redis.call('TTL', key) == -1
-- A full Redis lets a script go on that has begun with a deletion. Only a history's growth need wait for room.
if (ARGV[1] ~= 'history' or #ARGV[5] <= #old) and redis.call('HEXISTS', key, 'history') == 1 then
  redis.call('HDEL', key, 'nothing')
end
if seconds == 0 and not is_permanent then
  redis.call('PERSIST', key)
end
redis.call('HSET', key, unpack(ARGV, 4))
if seconds > 0 and not is_permanent then
  redis.call('EXPIRE', key, seconds)
end
return 1
