-- Set a field of a hash whose values each begin with a deadline. Fields go when they are past it, and the hash with
-- the last of them. A deadline is never brought forward. ARGV: now, field, deadline (0: none), the rest of the value.
local now, never = tonumber(ARGV[1]), math.huge
local function read(text)
  local seconds = tonumber(string.match(text, '^%d+'))
  return seconds == 0 and never or seconds
end
local fields, own, last = redis.call('HGETALL', KEYS[1]), read(ARGV[3]), 0
redis.call('HDEL', KEYS[1], 'nothing') -- so that a full Redis takes the rest
for i = 1, #fields, 2 do
  local deadline = read(fields[i + 1])
  if fields[i] == ARGV[2] then
    own = math.max(own, deadline)
  elseif deadline < now then
    redis.call('HDEL', KEYS[1], fields[i])
  end
  last = math.max(last, deadline)
end
redis.call('HSET', KEYS[1], ARGV[2], string.format('%.0f %s', own == never and 0 or own, ARGV[4]))
last = math.max(last, own)
if last == never then
  redis.call('PERSIST', KEYS[1])
else
  redis.call('EXPIRE', KEYS[1], last - now)
end
