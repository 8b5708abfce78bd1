-- Cancels, reschedules or revives messages.
--
-- Request  I2 count; then for each: B verb, `text` key (empty to go by id), `id`, and for all but
--          CANCEL a `timing`
-- Result   for each: B 0 done and I6 deadline, B 1 in flight, B 2 not found, B 3 key taken,
--          or B 4 and `stale`

local CANCEL, RESCHEDULE, REVIVE = 0, 1, 2
local DONE, FLYING, NOT_FOUND, KEY_TAKEN, STALE = '\0', '\1', '\2', '\3', '\4'

local function latest_dead_letter(key)
  local prefix = section('k', key)
  local entry = call('ZRANGE', INDEX, '(' .. prefix .. '\255', '(' .. prefix,
    'BYLEX', 'REV', 'LIMIT', '0', '1')[1]
  return entry and load(entry:sub(-6))
end

local function edit()
  local verb, key, id = read('>BI2c0c6')
  local wanted, deadline, version
  if verb ~= CANCEL then
    wanted, deadline, version = read_timing()
  end

  local message
  if key == '' then
    message = load(id)
  else
    message = (verb == REVIVE and latest_dead_letter or holder_of)(key)
  end
  local state = message and state_of(message)
  if not message or (state == IS_DEAD) ~= (verb == REVIVE) then
    return NOT_FOUND
  elseif state == IN_FLIGHT then
    if verb == CANCEL and message.mark == UNMARKED then
      set_mark(message, CANCELLED)
    end
    return FLYING
  elseif verb == CANCEL then
    erase_waiting(message)
    return DONE .. pack('>I6', message.deadline)
  end

  local takes_key = verb == REVIVE and message.key ~= ''
  if takes_key and call('HEXISTS', HOLDERS, message.key) == 1 then
    return KEY_TAKEN
  end
  local stale = check_version(message, version)
  if stale then
    return STALE .. stale
  end
  if takes_key then
    call('HSET', HOLDERS, message.key, message.id)
  end
  if verb == REVIVE then
    message.attempts, message.failure = 0, ''
  end
  enqueue(message, wanted, deadline)
  return DONE .. pack('>I6', deadline)
end

take_back_lapsed()
local result = {}
for i = 1, read('>I2') do
  result[i] = edit()
end
return finish(concat(result), earliest)
