-- Set a field of each hash, whose values all begin with a deadline. Fields go some time after it, and the hash with the
-- last of them. A deadline is never brought forward.
-- ARGV: now; then for each key the field, its deadline (0: none), and the rest of the value.
local now, never = tonumber(ARGV[1]), math.huge
local function read(text)
  local seconds = tonumber(string.match(text, '^%d+'))
  return seconds == 0 and never or seconds
end
redis.call('HDEL', KEYS[1], 'nothing') -- so that a full Redis takes the rest
for number, key in ipairs(KEYS) do
  local field, deadline, text = unpack(ARGV, 3 * number - 1, 3 * number + 1)
  local ttl, old = redis.call('TTL', key), redis.call('HGET', key, field)
  local own = math.max(read(deadline), old and read(old) or 0)
  local count = ttl == -2 and 0 or redis.call('HLEN', key)
  if count > 0 and (count < 8 or not old and math.frexp(count) == 0.5) then -- a crowded hash is swept when it doubles
    local fields = redis.call('HGETALL', key)
    for i = 1, #fields, 2 do
      if read(fields[i + 1]) < now then
        redis.call('HDEL', key, fields[i])
      end
    end
    ttl = redis.call('TTL', key)
  end
  if own == never and ttl >= 0 then
    redis.call('PERSIST', key)
  end
  redis.call('HSET', key, field, string.format('%.0f %s', own == never and 0 or own, text))
  if own ~= never and (ttl == -2 or ttl >= 0 and own - now > ttl) then
    redis.call('EXPIRE', key, own - now)
  end
end
