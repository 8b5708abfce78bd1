-- Records, and the indexes that follow from them. record.rs reads and writes the same layout.

local BATCH = 256
local WAITS, IN_FLIGHT, IS_DEAD = 0, 1, 2
-- Marks. OUSTED is a cancelled message that has since lost its key; only those below it hold one.
local UNMARKED, CANCELLED, OUSTED, SUPERSEDED, DEAD = 0, 1, 2, 3, 4

local function advance(...)
  position = select(-1, ...)
  return ...
end

-- The next fields of the request.
local function read(format)
  return advance(decode(format, request, position))
end

-- One command for a whole list, which may be empty.
local function call_all(command, key, list)
  return list[1] and call(command, key, unpack(list)) or list
end

-- `attempts` leaves out the one in flight, so that a claim need not write the record.
-- `recurrence` and `failure` stay as they are stored, in the form `optional`.
local function parse(id, record)
  if not record then
    return nil
  elseif record:byte() == PLAIN then
    local deadline, key, payload_at = decode('>xI6I2c0', record)
    return {
      id = id, record = record, payload_at = payload_at, deadline = deadline, key = key,
      mark = UNMARKED, group = '', blob_size = 0,
    }
  end
  local deadline, wanted, key, attempts, mark, group, blob_size, recurrence, failure, payload_at =
    decode('>xI6I6I2c0I4BI2c0I4I4c0I4c0', record)
  return {
    id = id, record = record, payload_at = payload_at, deadline = deadline, key = key,
    mark = mark, group = group, blob_size = blob_size,
    wanted = wanted, attempts = attempts, recurrence = recurrence, failure = failure,
  }
end

local function load(id)
  return id and parse(id, call('HGET', RECORDS, id))
end

local function load_all(ids)
  local messages = {}
  for i, record in ipairs(call_all('HMGET', RECORDS, ids)) do
    messages[#messages + 1] = parse(ids[i], record)
  end
  return messages
end

local function save(message)
  local key, group = message.key, message.group
  local recurrence, failure = message.recurrence or '', message.failure or ''
  local head = pack('>BI6I6I2c0I4BI2c0I4I4c0I4c0',
    FULL, message.deadline, message.wanted or message.deadline, #key, key, message.attempts or 0,
    message.mark, #group, group, message.blob_size, #recurrence, recurrence, #failure, failure)
  call('HSET', RECORDS, message.id, head .. message.record:sub(message.payload_at))
end

local function state_of(message)
  if message.mark == DEAD then
    return IS_DEAD
  end
  return call('ZSCORE', WAITING, message.id) and WAITS or IN_FLIGHT
end

local function holder_of(key)
  return load(call('HGET', HOLDERS, key))
end

-- INDEX sorts by bytes, in sections: 'g' for a group's unmarked messages, and 'a', 'd' and 'k' for
-- dead letters: all of them, a group's and a key's. Their entries end with an id. Section 'p'
-- names the groups with an unfinished pass.
local function section(letter, name)
  return pack('>c1I2c0', letter, #name, name)
end

local function add_index_entries(entries, message)
  local group, id = message.group, message.id
  if message.mark == DEAD then
    entries[#entries + 1] = section('a', '') .. id
    entries[#entries + 1] = group ~= '' and section('d', group) .. id or nil
    entries[#entries + 1] = message.key ~= '' and section('k', message.key) .. id or nil
  elseif message.mark == UNMARKED and group ~= '' then
    entries[#entries + 1] = pack('>c1I2c0I6c6', 'g', #group, group, message.deadline, id)
  end
  return entries
end

local function index(message)
  for _, entry in ipairs(add_index_entries({}, message)) do
    call('ZADD', INDEX, '0', entry)
  end
end

local function unindex(message)
  call_all('ZREM', INDEX, add_index_entries({}, message))
end

-- The ids of up to `limit` entries of a section, past the position `after`.
local function scan(prefix, after, limit)
  local ids = call('ZRANGE', INDEX, '(' .. prefix .. after, '(' .. prefix .. '\255',
    'BYLEX', 'LIMIT', '0', digits(limit))
  for i, entry in ipairs(ids) do
    ids[i] = entry:sub(-6)
  end
  return ids
end

-- Removes all but the messages' places in WAITING or in a lease.
local function erase(messages)
  local ids, keys, entries, blobs = {}, {}, {}, {}
  for i = 1, #messages do
    local message = messages[i]
    ids[i] = message.id
    if message.key ~= '' and message.mark < OUSTED then
      keys[#keys + 1] = message.key
    end
    if message.group ~= '' or message.mark == DEAD then
      add_index_entries(entries, message)
    end
    if message.blob_size > 0 then
      blobs[#blobs + 1] = message.id
    end
  end
  call_all('HDEL', RECORDS, ids)
  call_all('HDEL', HOLDERS, keys)
  call_all('ZREM', INDEX, entries)
  call_all('HDEL', BLOBS, blobs)
end

local function erase_waiting(message)
  call('ZREM', WAITING, message.id)
  erase({ message })
end

-- Nothing but a mark changes the record of a message in flight, so `ack.lua` goes by this count.
local function count_marks()
  return tonumber(call('HGET', META, 'marks')) or 0
end

local function set_mark(message, mark)
  if mark ~= DEAD then
    call('HINCRBY', META, 'marks', '1')
  end
  unindex(message)
  message.mark = mark
  index(message)
  save(message)
end

-- For `finish`.
local earliest = math.huge

-- Makes a message wait, whatever it did before.
local function enqueue(message, wanted, deadline)
  unindex(message)
  message.mark, message.wanted, message.deadline = UNMARKED, wanted, deadline
  index(message)
  save(message)
  call('ZADD', WAITING, digits(deadline), message.id)
  earliest = math.min(earliest, deadline)
end

-- RULES has a group's rules under 'r' and its name, as an I6 version and then their bytes.
local function rules_of(groups)
  if not last_version then
    return {}
  end
  local fields = {}
  for i, group in ipairs(groups) do
    fields[i] = 'r' .. group
  end
  return call_all('HMGET', RULES, fields)
end

local function version_of(rules)
  return rules and decode('>I6', rules) or 0
end

local function pack_bytes(bytes)
  return pack('>I4', bytes and #bytes or 0) .. (bytes or '')
end

-- A `timing` is a `when`, I6 held until and I6 version. Returns wanted time, deadline and version.
local function read_timing()
  local millis, fraction, held_until, version = read('>I6I2I6I6')
  local wanted = resolve(millis, fraction)
  return wanted, math.max(wanted, held_until), version
end

-- A `stale` (the clock, and the rules as `bytes`) if the message's group has another version.
local function check_version(message, version)
  local rules = message.group ~= '' and rules_of({ message.group })[1]
  if version_of(rules) ~= version then
    return pack('>I6I2', now, micros) .. pack_bytes(rules)
  end
end
