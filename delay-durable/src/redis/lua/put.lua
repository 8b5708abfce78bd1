-- Stores new messages: all of them or, if a version is stale, none. If a key has a holder or a
-- lease has lapsed, the script goes on in `put_conflicts.lua`.
--
-- Request  I2 count; I2 number of checks, each a `text` group and its I6 version; then runs of
--          messages that are alike: I2 length, B conflict, `id` for REPLACE_ONLY, B whether the key
--          came up earlier in the step, `when`, B form, and for full records I6 held until,
--          `text` group, B whether they have blobs
-- ARGV     then every key (empty for none); then every plain record from its key on, or for a
--          full one just its key as `text`; then each full one after its wanted time, and its blob
-- Result   B 0, `clock`, the I6 id before those that the messages get in order, and for each that
--          met a waiting holder: I2 its place from 1, B outcome, the holder's `id` and I6 deadline;
--          or B 1, `clock`, and for each check the group's rules as `bytes`

if not format then
  return redis.error_reply('NOQUEUE create the queue first')
end

local count, checks
count, checks, position = decode('>I2I2', request, position)
if checks > 0 then
  local fields, versions, stale = {}, {}, false
  for i = 1, checks do
    fields[i], versions[i], position = decode('>I2c0I6', request, position)
    fields[i] = 'r' .. fields[i]
  end
  local rules = last_version and call('HMGET', RULES, unpack(fields)) or {}
  for i = 1, checks do
    stale = stale or versions[i] ~= (rules[i] and decode('>I6', rules[i]) or 0)
  end
  if stale then
    local result = { pack('>BI6I2', 1, now, micros) }
    for i = 1, checks do
      result[i + 1] = pack('>I4', #(rules[i] or '')) .. (rules[i] or '')
    end
    return finish(concat(result))
  end
end

local ARGV, base_id, first_deadline = ARGV, tonumber(last_id) or 0, NEVER
local holders = call('HMGET', HOLDERS, unpack(ARGV, 3, 2 + count))
-- Made with room for one message, as growing a table is slow.
local records, waiting, keys, key_slots = { 0, 0 }, { 0, 0 }, { 0, 0 }, 0
local entries, contested
local done, next_part = 0, 3 + 2 * count
while done < count do
  local length, conflict, only, repeated, millis, fraction, form, held_until, group, blobs, head
  length, conflict, only, repeated, millis, fraction, form, position =
    decode('>I2BI6BI6I2B', request, position)
  local wanted = resolve(millis, fraction)
  local deadline = wanted
  if form == FULL then
    held_until, group, blobs, position = decode('>I6I2c0B', request, position)
    deadline = held_until > wanted and held_until or wanted
  else
    head = pack('>BI6', PLAIN, deadline)
  end
  local score = digits(deadline)
  first_deadline = deadline < first_deadline and deadline or first_deadline

  for i = done + 1, done + length do
    local id, key, record = pack('>I6', base_id + i), ARGV[2 + i], ARGV[2 + count + i]
    if head then
      record = head .. record
    else
      record = pack('>BI6c0I6', FULL, deadline, record, wanted) .. ARGV[next_part]
      if blobs == 1 then
        call('HSET', BLOBS, id, ARGV[next_part + 1])
      end
      next_part = next_part + 1 + blobs
      if group ~= '' then
        entries = entries or {}
        entries[#entries + 1] = '0'
        entries[#entries + 1] = pack('>c1I2c0I6c6', 'g', #group, group, deadline, id)
      end
    end
    records[2 * i - 1], waiting[2 * i - 1] = id, score
    records[2 * i], waiting[2 * i] = record, id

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
