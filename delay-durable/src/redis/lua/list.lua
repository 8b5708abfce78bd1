-- One page of messages.
--
-- Request  B state, `text` group (empty for all), I2 limit, and the position to go on from:
--          I6 time and I6 id, both zero at the start
-- Result   { `entries`, the next position or nil }

local state, group, limit, after_time, after_id = read('>BI2c0I2I6I6')

local function number_of(id)
  return (decode('>I6', id))
end

-- Any number of messages may share a deadline, so the position among them takes a binary search.
local function next_waiting()
  local low = call('ZCOUNT', WAITING, '-inf', '(' .. digits(after_time))
  local high = call('ZCOUNT', WAITING, '-inf', digits(after_time))
  while low < high do
    local middle = math.floor((low + high) / 2)
    if number_of(call('ZRANGE', WAITING, digits(middle), digits(middle))[1]) <= after_id then
      low = middle + 1
    else
      high = middle
    end
  end
  return call('ZRANGE', WAITING, digits(low), digits(low + limit))
end

-- In order of (lease end, id).
local lease_end = {}
local function next_in_flight()
  local ids, from = {}, digits(after_time)
  while #ids <= limit do
    local ends = call('ZRANGE', LEASES, from, '+inf', 'BYSCORE', 'LIMIT', '0', '1', 'WITHSCORES')[2]
    if not ends then
      break
    end
    local time, numbers = tonumber(ends), {}
    for _, name in ipairs(call('ZRANGE', LEASES, ends, ends, 'BYSCORE')) do
      for _, id in ipairs(leased_ids(name)) do
        if time > after_time or number_of(id) > after_id then
          numbers[#numbers + 1] = number_of(id)
        end
      end
    end
    table.sort(numbers)
    for i = 1, math.min(#numbers, limit + 1 - #ids) do
      ids[#ids + 1] = pack('>I6', numbers[i])
      lease_end[ids[#ids]] = time
    end
    from = '(' .. ends
  end
  return ids
end

take_back_lapsed()

-- One more than the limit, to learn whether a page follows.
local candidates
if state == IS_DEAD then
  candidates = scan(section(group == '' and 'a' or 'd', group), pack('>I6', after_id), limit + 1)
elseif state == IN_FLIGHT then
  candidates = next_in_flight()
elseif group == '' then
  candidates = next_waiting()
else
  candidates = scan(section('g', group), pack('>I6I6', after_time, after_id), limit + 1)
end
local more = table.remove(candidates, limit + 1)

local ids, records, seen, last = {}, {}, {}, nil
for _, message in ipairs(load_all(candidates)) do
  last, seen[message.id] = message, message
  if group == '' or message.group == group and state_of(message) == state then
    ids[#ids + 1], records[#records + 1] = message.id, message.record
  end
end

local matched = #ids
local entries = entries_of(ids, records)
if #ids < matched then
  more, last = true, seen[ids[#ids]]
end
local cursor = more and last and pack('>I6c6', lease_end[last.id] or last.deadline, last.id)
return { entries, cursor or false }
