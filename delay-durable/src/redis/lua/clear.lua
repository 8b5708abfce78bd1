-- Removes up to a batch of messages.
--
-- Request  B scope, `text` group
-- Result   I2 removed, I2 marked cancelled, B whether there may be more

local GROUP, DEAD_LETTERS, ALL = 0, 1, 2
local scope, group = read('>BI2c0')
take_back_lapsed()

local ids, cancelled = {}, 0
if scope == GROUP then
  ids = scan(section('g', group), '', BATCH)
else
  if scope == ALL then
    ids = revoke_leases(NEVER)
    if #ids < BATCH then
      for _, id in ipairs(call('ZRANGE', WAITING, '0', digits(BATCH - #ids - 1))) do
        ids[#ids + 1] = id
      end
    end
  end
  for _, id in ipairs(scan(section('a', ''), '', BATCH - #ids)) do
    ids[#ids + 1] = id
  end
end

local doomed = {}
for _, message in ipairs(load_all(ids)) do
  if scope == GROUP and state_of(message) == IN_FLIGHT then
    set_mark(message, CANCELLED)
    cancelled = cancelled + 1
  else
    doomed[#doomed + 1] = message
  end
end
call_all('ZREM', WAITING, ids)
erase(doomed)
local more = #ids == BATCH and #doomed + cancelled > 0
return finish(pack('>I2I2B', #doomed, cancelled, more and 1 or 0))
