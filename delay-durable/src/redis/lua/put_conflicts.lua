-- The end of `put.lua`. Each contested message has been stored, but does not hold its key yet.
-- In the order of the step, it takes the key or is removed again.

local KEEP, REPLACE_ONLY = 1, 2
local REPLACED, KEPT = 1, 2

take_back_lapsed()

local result = { stored }
for _, contest in ipairs(contested or {}) do
  local i, conflict, only = unpack(contest)
  local id, key = records[2 * i - 1], ARGV[2 + i]
  local holder = holder_of(key)
  local waits = holder and state_of(holder) == WAITS
  local unexpected = holder and holder.id ~= pack('>I6', only)

  if conflict == KEEP and waits or conflict == REPLACE_ONLY and unexpected then
    local message = parse(id, records[2 * i])
    -- The key is the holder's, so `erase` must leave it.
    message.key = ''
    erase_waiting(message)
    result[#result + 1] = pack('>I2Bc6I6', i, KEPT, holder.id, holder.deadline)
  else
    if waits then
      holder.key = ''
      erase_waiting(holder)
      result[#result + 1] = pack('>I2Bc6I6', i, REPLACED, holder.id, holder.deadline)
    elseif holder then
      set_mark(holder, holder.mark == CANCELLED and OUSTED or SUPERSEDED)
    end
    call('HSET', HOLDERS, key, id)
  end
end
return finish(concat(result), first_deadline, 'last-id', new_last_id)
