-- Write fields of each hash, but only if its guard field still has the content that the caller read. Returns the
-- numbers of the keys that were refused. ARGV: the guard field, and 1 if a full Redis should take these writes; then for
-- each key the SHA-1 of that content (empty if none), seconds to live (0: for ever), a count, and that many of field,
-- value, ...
local guard, at, refused = ARGV[1], 3, {}
if ARGV[2] == '1' then
  redis.call('HDEL', KEYS[1], 'nothing') -- a full Redis lets a script go on that has begun with a deletion
end
for number, key in ipairs(KEYS) do
  local seconds, last, ttl = ARGV[at + 1], at + 2 + tonumber(ARGV[at + 2]), redis.call('TTL', key)
  local old, is_permanent = ttl ~= -2 and redis.call('HGET', key, guard) or '', ttl == -1
  if (old == '' and '' or redis.sha1hex(old)) ~= ARGV[at] then
    refused[#refused + 1] = number
  else
    if seconds == '0' and ttl >= 0 then -- not for a new key: as a first write it would open a full Redis to the rest
      redis.call('PERSIST', key)
    end
    redis.call('HSET', key, unpack(ARGV, at + 3, last))
    if seconds ~= '0' and not is_permanent then
      redis.call('EXPIRE', key, seconds)
    end
  end
  at = last + 1
end
return refused
