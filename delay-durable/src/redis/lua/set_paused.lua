-- Stops or restarts claims.
--
-- Request  B paused
-- Result   nothing

if read('B') == 0 then
  call('HDEL', META, 'paused')
  return finish('', 0)
elseif not format then
  return redis.error_reply('NOQUEUE create the queue first')
end
return finish('', nil, 'paused', '1')
