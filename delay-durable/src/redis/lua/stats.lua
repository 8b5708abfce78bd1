-- Counts the queue's messages.
--
-- Request  nothing
-- Result   { waiting, due, in flight, dead, the oldest due one's age in milliseconds or nil,
--            paused }

take_back_lapsed()
local waiting, dead = call('ZCARD', WAITING), call('ZLEXCOUNT', INDEX, '[a', '(b')
local due = call('ZCOUNT', WAITING, '-inf', digits(now))
return {
  waiting,
  due,
  math.max(call('HLEN', RECORDS) - waiting - dead, 0),
  dead,
  due > 0 and now - call('ZRANGE', WAITING, '0', '0', 'WITHSCORES')[2],
  paused and 1 or 0,
}
