-- Stops or restarts claims.
--
-- Request  B paused
-- Result   nothing

if read('B') == 0 then
  call('HDEL', META, 'paused')
  wake, hinted = 0, format
elseif format then
  set_meta('paused', '1')
else
  return redis.error_reply('NOQUEUE create the queue first')
end
return finish('')
