-- Ends or extends leases.
--
-- Request  I2c0 the ids joined; then runs of settlements that are alike: I2 length, c8 token,
--          B action, and the action's fields:
--            ACK           none
--            ACK_AND_NEXT  a successor: `timing`, `optional` recurrence
--            EXTEND        `when` the lease ends
--            REQUEUE       B refund, `optional` failure, `timing`
--            BURY          B refund, `optional` failure
--            BURY_AND_NEXT B refund, `optional` failure, a successor
-- Result   for each: B 0 done, B 1 lost, or B 2 and `stale`

local ACK, ACK_AND_NEXT, EXTEND, REQUEUE, BURY, BURY_AND_NEXT = 0, 1, 2, 3, 4, 5
local DONE, LOST, STALE = '\0', '\1', '\2'

local ids = split_ids((read('>I2c0')))
local records = call_all('HMGET', RECORDS, ids)

-- Each claim's lease is read once, and written once at the end.
local claims = {}
local function claim_of(token)
  local claim = claims[token]
  if not claim then
    claim = { ids = leased_ids(token), holds = {} }
    local leased, holds = claim.ids, claim.holds
    for i = 1, #leased do
      holds[leased[i]] = true
    end
    claims[token] = claim
  end
  return claim
end

-- `message` has been settled, and lends its key, group and payload.
local function add_successor(message, wanted, deadline, recurrence)
  last_id = last_id + 1
  call('HSET', META, 'last-id', digits(last_id))
  local successor = parse(pack('>I6', last_id), message.record)
  successor.attempts, successor.failure, successor.recurrence = 0, '', recurrence
  enqueue(successor, wanted, deadline)
  if message.key ~= '' then
    call('HSET', HOLDERS, message.key, successor.id)
  end
  if message.blob_size > 0 then
    call('HSET', BLOBS, successor.id, call('HGET', BLOBS, message.id) or '')
  end
end

local acked = {}
local function settle(id, record, token, action, refund, failure, wanted, deadline, version,
                      recurrence)
  local holds = claim_of(token).holds
  local message = (holds[id] or call('HEXISTS', LEASED, token .. id) == 1) and parse(id, record)
  if not message then
    return LOST
  end
  local unmarked = message.mark == UNMARKED
  local stale = unmarked and version and check_version(message, version)
  if stale then
    return STALE .. stale
  elseif holds[id] then
    holds[id] = false
  else
    drop_lease(token .. id)
  end

  if action <= ACK_AND_NEXT then
    acked[#acked + 1] = message
  elseif action == EXTEND then
    grant_lease(token .. id, id, deadline)
    earliest = math.min(earliest, deadline)
    if deadline < lapse then
      lapse = deadline
      call('HSET', META, 'lapse', digits(lapse))
    end
  elseif land(message, refund) then
    if action == REQUEUE then
      message.failure = failure ~= '' and failure or message.failure
      enqueue(message, wanted, deadline)
    else
      bury(message, failure)
    end
  end

  if recurrence and unmarked then
    add_successor(message, wanted, deadline, recurrence)
    -- The key is the successor's now, so `erase` must leave it.
    message.key = ''
  end
  return DONE
end

local result, done = {}, 0
while done < #ids do
  local refund, failure, wanted, deadline, version, recurrence
  local length, token, action = read('>I2c8B')
  if action == EXTEND then
    deadline = resolve(read('>I6I2'))
  elseif action ~= ACK then
    if action >= REQUEUE then
      refund, failure = read('>BI4c0')
    end
    if action ~= BURY then
      wanted, deadline, version = read_timing()
    end
    if action == ACK_AND_NEXT or action == BURY_AND_NEXT then
      recurrence = read('>I4c0')
    end
  end

  for i = done + 1, done + length do
    result[i] = settle(ids[i], records[i], token, action, refund, failure, wanted, deadline,
      version, recurrence)
  end
  done = done + length
end

erase(acked)
for token, claim in pairs(claims) do
  local leased, holds, left = claim.ids, claim.holds, {}
  for i = 1, #leased do
    if holds[leased[i]] then
      left[#left + 1] = leased[i]
    end
  end
  if #left < #leased then
    shrink_lease(token, concat(left))
  end
end
return finish(concat(result), earliest)
