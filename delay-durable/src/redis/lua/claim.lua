-- Leases the first due messages. A repeat finds the lease of its token, and starts that again.
--
-- Request  c8 token, I2 limit, `when` the lease ends
-- ARGV     then `again`, if the client has sent this call before
-- Result   { `clock`, `entries`, { group, rules, ... }, the next useful time or nil,
--            a group with an unfinished pass or nil, the count of marks or nil }

local token, limit, millis, fraction = read('>c8I2I6I2')
local ends = resolve(millis, fraction)

local ids = leased_ids(token)
local repeated = ids[1] or answered == call_number
if not repeated then
  take_back_lapsed()
  if not paused then
    ids = call('ZRANGE', WAITING, '-inf', digits(now), 'BYSCORE', 'LIMIT', '0', digits(limit))
  end
end

-- A mark may have grown a repeat's records. A message left out would be in no lease, for good.
local entries, groups = entries_of(ids, call_all('HMGET', RECORDS, ids), repeated)
if ids[1] then
  if not repeated then
    call('ZREMRANGEBYRANK', WAITING, '0', digits(#ids - 1))
  end
  grant_lease(token, entries[1], ends)
end

local ruled = {}
for i, rules in ipairs(rules_of(groups)) do
  if rules and not ruled[groups[i]] then
    ruled[groups[i]] = true
    ruled[#ruled + 1] = groups[i]
    ruled[#ruled + 1] = rules
  end
end

local function first_score(key)
  return tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]) or math.huge
end

local function note(field, old, new)
  if new ~= old and new == math.huge then
    call('HDEL', META, field)
  elseif new ~= old then
    call('HSET', META, field, digits(new))
  end
end

local first_end = first_score(LEASES)
local next_time = paused and math.huge or math.min(first_score(WAITING), first_end)
note('lapse', lapse, first_end)
note('wake', wake, next_time)

if ARGV[3] then
  -- An earlier copy may still arrive. It would lease messages that nobody receives.
  finish('')
end

local pass = last_version and call('ZRANGE', INDEX, '[p', '(q', 'BYLEX', 'LIMIT', '0', '1')[1]
return {
  pack('>I6I2', now, micros),
  entries,
  ruled,
  next_time < math.huge and next_time,
  pass and pass:sub(4) or false,
  -- The messages of a repeat may have been marked already.
  ids[1] and not repeated and count_marks() or false,
}
