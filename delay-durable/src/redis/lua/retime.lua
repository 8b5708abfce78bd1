-- Applies the moves of one page of a group's pass, and returns the next page.
--
-- Request  `text` group, I6 pass (zero for no page), the position that the page covers as I6 time
--          and I6 id, I2 count; then for each move: `id`, I6 wanted, I6 deadline
-- Result   nothing if there is no pass; else I6 pass, `stale` (the clock and the rules), the
--          position that the new page covers, and for each message `id`, I6 wanted, I6 deadline

local group, done, done_time, done_id, count = read('>I2c0I6I6I6I2')
local progress = call('HGET', RULES, 'p' .. group)
if not progress then
  return finish('')
end

local function wanted_of(message)
  return message.wanted or message.deadline
end

local pass, time, id = decode('>I6I6I6', progress)
if done == pass then
  for _ = 1, count do
    local moved, wanted, deadline = read('>c6I6I6')
    local message = load(moved)
    if message and wanted_of(message) == wanted and state_of(message) == WAITS then
      enqueue(message, wanted, deadline)
    end
  end
  if done_time > time or done_time == time and done_id > id then
    time, id = done_time, done_id
    call('HSET', RULES, 'p' .. group, pack('>I6I6I6', pass, time, id))
  end
end

local ids = scan(section('g', group), pack('>I6I6', time, id), BATCH)
local messages, page = load_all(ids), {}
for _, message in ipairs(messages) do
  if state_of(message) == WAITS then
    page[#page + 1] = pack('>c6I6I6', message.id, wanted_of(message), message.deadline)
  end
end

local last = messages[#messages]
if not last or not page[1] and #ids < BATCH then
  call('HDEL', RULES, 'p' .. group)
  call('ZREM', INDEX, section('p', group))
  return finish('', earliest)
end
return finish(pack('>I6I6I2', pass, now, micros) .. pack_bytes(rules_of({ group })[1])
  .. pack('>I6c6', last.deadline, last.id) .. concat(page), earliest)
