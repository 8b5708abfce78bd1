-- Leases. One lease covers all the messages of a claim, which keeps a claim's writes few.
-- LEASES has its end and LEASED its ids. Its name is the claim's token; a message whose lease is
-- extended leaves for a lease of its own, named by the token and its id.

local function split_ids(packed)
  local ids = { decode(string.rep('c6', #packed / 6), packed) }
  ids[#ids] = nil
  return ids
end

local function leased_ids(name)
  return split_ids(call('HGET', LEASED, name) or '')
end

local function grant_lease(name, packed_ids, ends)
  call('HSET', LEASED, name, packed_ids)
  call('ZADD', LEASES, digits(ends), name)
end

local function drop_lease(name)
  call('HDEL', LEASED, name)
  call('ZREM', LEASES, name)
end

local function shrink_lease(name, packed_ids)
  if packed_ids ~= '' then
    call('HSET', LEASED, name, packed_ids)
  else
    drop_lease(name)
  end
end

-- Takes up to a batch of ids out of the leases that end by `time`.
local function revoke_leases(time)
  local taken = {}
  local names = call('ZRANGE', LEASES, '-inf', digits(time), 'BYSCORE', 'LIMIT', '0', digits(BATCH))
  for _, name in ipairs(names) do
    local left = {}
    for _, id in ipairs(leased_ids(name)) do
      local list = #taken < BATCH and taken or left
      list[#list + 1] = id
    end
    shrink_lease(name, concat(left))
    if #taken == BATCH then
      break
    end
  end
  return taken
end

local function bury(message, failure)
  if message.key ~= '' and message.mark == UNMARKED then
    call('HDEL', HOLDERS, message.key)
  end
  message.failure, message.recurrence = failure, ''
  set_mark(message, DEAD)
end

-- Ends a flight that brought no ack. Returns false if the message's mark has decided its fate.
local function land(message, refund)
  message.attempts = math.min((message.attempts or 0) + 1 - refund, 4294967295)
  if message.mark == SUPERSEDED then
    bury(message, '\1superseded by a newer message with the same key')
  elseif message.mark ~= UNMARKED then
    erase({ message })
  end
  return message.mark == UNMARKED
end

local function take_back_lapsed()
  if now < lapse then
    return
  end
  local waiting = {}
  for _, message in ipairs(load_all(revoke_leases(now))) do
    if land(message, 0) then
      message.failure = '\1the lease expired'
      save(message)
      waiting[#waiting + 1] = digits(message.deadline)
      waiting[#waiting + 1] = message.id
    end
  end
  call_all('ZADD', WAITING, waiting)
end
