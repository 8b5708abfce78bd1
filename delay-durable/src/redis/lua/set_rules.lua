-- Replaces or removes a group's rules, and starts a pass over its messages.
--
-- Request  `text` group, `optional` rules
-- Result   nothing

if not format then
  return redis.error_reply('NOQUEUE create the queue first')
end

local group, rules = read('>I2c0I4c0')
local version = (last_version or 0) + 1
if rules ~= '' then
  call('HSET', RULES, 'r' .. group, pack('>I6', version) .. rules:sub(2))
else
  call('HDEL', RULES, 'r' .. group)
end
call('HSET', RULES, 'p' .. group, pack('>I6I6I6', version, 0, 0))
call('ZADD', INDEX, '0', section('p', group))
return finish('', 0, 'last-version', digits(version))
