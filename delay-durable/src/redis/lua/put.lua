-- Stores new messages: all of them or, if a version is stale, none.
--
-- Request  I2 count; I2 number of checks, each a `text` group and its I6 version; then for each
--          message: B conflict, B form, `when`, and for a full record I6 held until, `text`
--          group, B has a blob; for the conflict REPLACE_ONLY, an `id`
-- ARGV     then every key (empty for none); then every plain record from its key on, or for a full
--          one just its key as `text`; then for each full one what follows its wanted time, and its blob
-- Result   B 0, and for each message its `id`, I6 deadline and B outcome;
--          or B 1, `clock`, and for each check the group's rules as `bytes`

local REPLACE, KEEP, REPLACE_ONLY = 0, 1, 2
local CREATED, REPLACED, KEPT = 0, 1, 2

if not format then
  return redis.error_reply('NOQUEUE create the queue first')
end

local count, checks = read('>I2I2')
if checks > 0 then
  local groups, versions = {}, {}
  for i = 1, checks do
    groups[i], versions[i], position = decode('>I2c0I6', request, position)
  end
  local rules = rules_of(groups)
  for i = 1, checks do
    if version_of(rules[i]) ~= versions[i] then
      local result = { pack('>BI6I2', 1, now, micros) }
      for j = 1, checks do
        result[j + 1] = pack_bytes(rules[j])
      end
      return finish(concat(result))
    end
  end
end

take_back_lapsed()
local holders = call('HMGET', HOLDERS, unpack(ARGV, 3, 2 + count))
local records, waiting, keys, entries = {}, {}, {}, {}
local pending, pending_keys = 0, 0

local function flush()
  call_all('HSET', RECORDS, records)
  call_all('ZADD', WAITING, waiting)
  call_all('HSET', HOLDERS, keys)
  call_all('ZADD', INDEX, entries)
  records, waiting, keys, entries = {}, {}, {}, {}
  pending, pending_keys = 0, 0
end

-- Makes way for a new message, and returns the outcome.
local function displace(holder, conflict, only)
  local waits = state_of(holder) == WAITS
  if conflict == KEEP and waits or conflict == REPLACE_ONLY and holder.id ~= only then
    return KEPT
  elseif waits then
    erase_waiting(holder)
    return REPLACED
  end
  set_mark(holder, holder.mark == CANCELLED and OUSTED or SUPERSEDED)
  return CREATED
end

local result, taken = { '\0' }, {}
local next_part = 3 + 2 * count
local stamped, score, plain_head, created
for i = 1, count do
  local conflict, form, millis, fraction
  conflict, form, millis, fraction, position = decode('>BBI6I2', request, position)
  local wanted = resolve(millis, fraction)
  local key, deadline, group, rest, blob, only = ARGV[2 + i], wanted, '', nil, nil, nil
  if form == FULL then
    local held_until, has_blob
    held_until, group, has_blob, position = decode('>I6I2c0B', request, position)
    deadline = held_until > wanted and held_until or wanted
    rest, blob = ARGV[next_part], has_blob == 1 and ARGV[next_part + 1]
    next_part = next_part + 1 + has_blob
  end
  if conflict == REPLACE_ONLY then
    only = read('c6')
  end

  if taken[key] then
    flush()
  end
  local holder = taken[key] or holders[i]
  holder = holder and load(holder)
  local outcome = holder and displace(holder, conflict, only) or CREATED
  if outcome == KEPT then
    result[2 * i], result[2 * i + 1] = holder.id, pack('>I6B', holder.deadline, KEPT)
  else
    -- Neighbours mostly share a deadline, and making strings is what costs time here.
    if deadline ~= stamped then
      stamped, score = deadline, digits(deadline)
      plain_head, created = pack('>BI6', PLAIN, deadline), pack('>I6B', deadline, CREATED)
      wake_by(deadline)
    end
    local id, record = new_id(), ARGV[2 + count + i]
    if form == PLAIN then
      record = plain_head .. record
    else
      record = pack('>BI6c0I6', FULL, deadline, record, wanted) .. rest
      if group ~= '' then
        entries[#entries + 1] = '0'
        entries[#entries + 1] = group_entry(group, deadline, id)
      end
      if blob then
        call('HSET', BLOBS, id, blob)
      end
    end
    records[pending + 1], waiting[pending + 1] = id, score
    pending = pending + 2
    records[pending], waiting[pending] = record, id
    if key ~= '' then
      keys[pending_keys + 1] = key
      pending_keys = pending_keys + 2
      keys[pending_keys], taken[key] = id, id
    end
    result[2 * i] = id
    result[2 * i + 1] = outcome == CREATED and created or pack('>I6B', deadline, outcome)
  end
end

flush()
set_meta('last-id', digits(last_id or 0))
return finish(concat(result))
