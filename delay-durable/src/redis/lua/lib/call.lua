-- The start of every script: its keys, its request, the clock and the receipt.
--
-- KEYS     always the ten below; docs/redis-format.md says what each holds
-- ARGV[1]  the caller's field in META, or '' for a step that is harmless to repeat
-- ARGV[2]  the request: call number, manual clock flag and reading, then the script's own fields
--
-- Requests and results are packed big-endian, in the notation of Lua's `struct`. `text` is I2c0,
-- `bytes` is I4c0 and `id` is c6. `optional` is `bytes` that are empty for none, and otherwise
-- start with a byte 1. `clock` is I6 milliseconds and I2 microseconds.

-- Lua makes every function here anew on each call, so this file has only what `put.lua` needs.

-- CHANNEL is never a key. Declaring it makes a Cluster refuse the script while the slot is on the
-- move; otherwise a script could empty a key, be redirected on its next use and stop halfway.
local META, WAITING, RECORDS, HOLDERS, LEASES, LEASED, INDEX, BLOBS, RULES, CHANNEL = unpack(KEYS)

local call, pack, decode, concat = redis.call, struct.pack, struct.unpack, table.concat
local PLAIN, FULL = 0, 1
local NEVER = 253402207200000

local caller, request = ARGV[1], ARGV[2]
local call_number, manual_clock, now, position = decode('>I6BI6', request)

local format, last_id, last_version, wake, lapse, paused, receipt = unpack(
  call('HMGET', META, 'format', 'last-id', 'last-version', 'wake', 'lapse', 'paused', caller))
if format and format ~= '1' then
  return redis.error_reply('FORMAT ' .. format)
end

local answered = receipt and decode('>xxxxxxI6', receipt)
if answered and answered > call_number then
  return redis.error_reply('LATE the caller has moved on')
end

local micros = 0
if manual_clock == 0 then
  local time = call('TIME')
  micros = time[2] % 1000
  now = time[1] * 1000 + (time[2] - micros) / 1000
end

-- Lua's own conversion keeps 14 digits, and some servers pass numbers on with an exponent.
local function digits(number)
  return string.format('%d', number)
end

-- `when` is I6 milliseconds and I2 microseconds of delay, where 65535 marks an absolute time.
local function resolve(millis, fraction)
  if fraction == 65535 then
    return millis
  elseif millis + fraction == 0 then
    return now
  end
  return math.min(now + millis + math.ceil((micros + fraction) / 1000), NEVER)
end

-- No consumer sleeps past `wake`, and no lease ends before `lapse`. Each claim sets both afresh.
wake, lapse = tonumber(wake) or math.huge, tonumber(lapse) or math.huge

-- Ends a step that must not happen twice, keeping its result for a repeat of the call. `earliest`
-- is the first time that it has made a claim worthwhile, if any. The rest are fields for META.
local function finish(result, earliest, ...)
  if not format then
    return result
  end
  if earliest and earliest < wake then
    call('HSET', META, 'wake', digits(earliest))
    -- A user without the right to publish loses the hint, and must not lose the step.
    redis.pcall('SPUBLISH', CHANNEL, '')
  end
  if not receipt then
    -- Each new caller drops a few receipts that are twice as old as a call can get.
    local sample = call('HRANDFIELD', META, '16', 'WITHVALUES')
    for i = 1, #sample, 2 do
      if sample[i]:sub(1, 7) == 'caller:' and decode('>I6', sample[i + 1]) + 600000 < now then
        call('HDEL', META, sample[i])
      end
    end
  end
  call('HSET', META, caller, pack('>I6I6', now, call_number) .. result, ...)
  return result
end
