-- Ends or extends leases.
--
-- Request  I2 count; every `id`; then for each: c8 token, B action, and the action's fields:
--            ACK           none
--            ACK_AND_NEXT  a successor: `timing`, `optional` recurrence
--            EXTEND        `when` the lease ends
--            REQUEUE       B refund, `optional` failure, `timing`
--            BURY          B refund, `optional` failure
--            BURY_AND_NEXT B refund, `optional` failure, a successor
-- Result   for each: B 0 done, B 1 lost, or B 2 and `stale`

local ACK, ACK_AND_NEXT, EXTEND, REQUEUE, BURY, BURY_AND_NEXT = 0, 1, 2, 3, 4, 5
local DONE, LOST, STALE = '\0', '\1', '\2'

local count = read('>I2')
local ids = { read(string.rep('c6', count)) }
ids[count + 1] = nil
local records = call_all('HMGET', RECORDS, ids)

-- Each claim's lease is read once, and written once at the end.
local claims = {}
local function claim_of(token)
  local claim = { ids = leased_ids(token), holds = {} }
  for _, id in ipairs(claim.ids) do
    claim.holds[id] = true
  end
  claims[token] = claim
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

local result, acked = {}, {}
for i = 1, count do
  local token, action, refund, failure, wanted, deadline, version, recurrence
  token, action, position = decode('c8B', request, position)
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

  local id, claim = ids[i], claims[token] or claim_of(token)
  local shared = claim.holds[id]
  local message = (shared or call('HEXISTS', LEASED, token .. id) == 1) and parse(id, records[i])
  local unmarked = message and message.mark == UNMARKED
  local stale = unmarked and version and check_version(message, version)
  result[i] = stale and STALE .. stale or message and DONE or LOST

  if message and not stale then
    if shared then
      claim.holds[id] = false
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
  end
end

erase(acked)
for token, claim in pairs(claims) do
  local left = {}
  for _, id in ipairs(claim.ids) do
    if claim.holds[id] then
      left[#left + 1] = id
    end
  end
  if #left < #claim.ids then
    shrink_lease(token, left)
  end
end
return finish(concat(result), earliest)
