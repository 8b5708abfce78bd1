-- The start of `settle.lua`, and a short cut through it: a step of nothing but acks, for which the
-- client has named all that is to be removed. It reads no record. If a message has left its lease
-- or may have been marked since its claim, it writes nothing and `settle.lua` goes on.
--
-- ARGV  then, if the client can: the plan, the messages' keys, and their entries in INDEX
-- Plan  I6 marks as the claims saw them, I2 number of keys; then for each run of messages that are
--       neighbours in a claim: c8 token, and I2c0 their ids joined

-- The acked ids, and what is left of each lease without them.
local function cut_runs(plan, at)
  local runs, left = {}, {}
  while at <= #plan do
    local token, run
    token, run, at = decode('>c8I2c0', plan, at)
    local leased = left[token] or call('HGET', LEASED, token) or ''
    local first, last = leased:find(run, 1, true)
    if not first or first % 6 ~= 1 then
      return nil
    end
    runs[#runs + 1], left[token] = run, leased:sub(1, first - 1) .. leased:sub(last + 1)
  end
  return split_ids(concat(runs)), left
end

if ARGV[3] then
  local marks, keys, runs_at = decode('>I6I2', ARGV[3])
  local ids, left = cut_runs(ARGV[3], runs_at)
  if ids and marks == count_marks() then
    call('HDEL', RECORDS, unpack(ids))
    if keys > 0 then
      call('HDEL', HOLDERS, unpack(ARGV, 4, 3 + keys))
    end
    if ARGV[4 + keys] then
      call('ZREM', INDEX, unpack(ARGV, 4 + keys))
    end
    for token, leased in pairs(left) do
      shrink_lease(token, leased)
    end
    return finish(string.rep('\0', #ids))
  end
end
