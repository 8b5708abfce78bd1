-- Stores new messages: all of them or, if a version is stale, none. If a key has a holder or a
-- lease has lapsed, the script goes on in `put_conflicts.lua`.
--
-- Request  I2 count, I2 number of groups, B whether any of them is thought to have rules, and each
--          one's I6 version; then runs of messages that are alike: I2 length, B conflict, the I6 id
--          of REPLACE_ONLY, B whether the key came up earlier in the step, `when`, I6 held until,
--          B form, B whether they have groups, B whether they have blobs
-- ARGV     then every key (empty for none); every record from its key on; each group's field in
--          RULES; and for each message its section of INDEX and its blob, where it has them
-- Result   B 0, `clock`, the I6 id before those that the messages get in order, and for each that
--          met a waiting holder: I2 its place from 1, B outcome, the holder's `id` and I6 deadline;
--          or B 1, `clock`, and each group's rules as `bytes`

if not format then
  return redis.error_reply('NOQUEUE create the queue first')
end

local count, groups, ruled, versions_at = decode('>I2I2B', request, position)
local fields_at = 3 + 2 * count
if groups > 0 and (last_version or ruled == 1) then
  local rules, stale = call('HMGET', RULES, unpack(ARGV, fields_at, fields_at + groups - 1)), false
  local versions = { decode('>' .. string.rep('I6', groups), request, versions_at) }
  for i = 1, groups do
    stale = stale or versions[i] ~= (rules[i] and decode('>I6', rules[i]) or 0)
  end
  if stale then
    local result = { pack('>BI6I2', 1, now, micros) }
    for i = 1, groups do
      result[i + 1] = pack('>I4', #(rules[i] or '')) .. (rules[i] or '')
    end
    return finish(concat(result))
  end
end

local ARGV, base_id, first_deadline = ARGV, tonumber(last_id) or 0, NEVER
local holders = call('HMGET', HOLDERS, unpack(ARGV, 3, 2 + count))
-- Made with room for one message, as growing a table is slow.
local records, waiting, keys, key_slots = { 0, 0 }, { 0, 0 }, { 0, 0 }, 0
local entries, entry_slots, contested = nil, 0, nil
local done, next_part, run_at = 0, fields_at + groups, versions_at + 6 * groups
while done < count do
  local length, conflict, only, repeated, millis, fraction, held_until, form, grouped, blobs
  length, conflict, only, repeated, millis, fraction, held_until, form, grouped, blobs, run_at =
    decode('>I2BI6BI6I2I6BBB', request, run_at)
  local wanted = resolve(millis, fraction)
  local deadline = held_until > wanted and held_until or wanted
  local head = pack(form == PLAIN and '>BI6' or '>BI6I6', form, deadline, wanted)
  local score, stamp = digits(deadline), grouped == 1 and pack('>I6', deadline)
  first_deadline = deadline < first_deadline and deadline or first_deadline

  for i = done + 1, done + length do
    local id, key = pack('>I6', base_id + i), ARGV[2 + i]
    if stamp then
      entries = entries or { 0, 0 }
      entries[entry_slots + 1] = '0'
      entries[entry_slots + 2] = ARGV[next_part] .. stamp .. id
      entry_slots, next_part = entry_slots + 2, next_part + 1
    end
    if blobs == 1 then
      call('HSET', BLOBS, id, ARGV[next_part])
      next_part = next_part + 1
    end
    records[2 * i - 1], waiting[2 * i - 1] = id, score
    records[2 * i], waiting[2 * i] = head .. ARGV[2 + count + i], id

    if holders[i] or repeated == 1 then
      contested = contested or {}
      contested[#contested + 1] = { i, conflict, only }
    elseif key ~= '' then
      keys[key_slots + 1] = key
      keys[key_slots + 2] = id
      key_slots = key_slots + 2
    end
  end
  done = done + length
end

call('HSET', RECORDS, unpack(records))
call('ZADD', WAITING, unpack(waiting))
if key_slots > 0 then
  call('HSET', HOLDERS, unpack(keys))
end
if entries then
  call('ZADD', INDEX, unpack(entries))
end

local stored, new_last_id = pack('>BI6I2I6', 0, now, micros, base_id), digits(base_id + count)
if not contested and now < lapse then
  return finish(stored, first_deadline, 'last-id', new_last_id)
end
