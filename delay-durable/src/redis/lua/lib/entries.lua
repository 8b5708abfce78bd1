-- Handing messages to the client.

-- Lua copies and hashes every byte that it handles, so this bounds the time of a step.
local STEP_BYTES = 1048576
-- In a full record, after the form and the two times.
local KEY_AT = 14

-- Returns `entries`, which is { the ids joined, their records, the blobs of those that have one },
-- and the groups among them that may have rules. Unless `whole` is set, both lists lose the
-- messages that do not fit in a step.
local function entries_of(ids, records, whole)
  if not ids[1] or not last_version and call('HLEN', BLOBS) == 0 then
    return { concat(ids), records, {} }, {}
  end
  local groups, blob_ids, bytes = {}, {}, 0
  local byte = string.byte
  for i = 1, #ids do
    local record = records[i] or ''
    local group, blob_size = '', 0
    if byte(record) == FULL then
      local _
      _, group, blob_size = decode('>I2c0xxxxxI2c0I4', record, KEY_AT)
    end
    bytes = bytes + #record + blob_size
    if bytes > STEP_BYTES and i > 1 and not whole then
      ids[i], records[i] = nil, nil
    else
      if group ~= '' then
        groups[#groups + 1] = group
      end
      if blob_size > 0 then
        blob_ids[#blob_ids + 1] = ids[i]
      end
    end
  end
  return { concat(ids), records, call_all('HMGET', BLOBS, blob_ids) }, groups
end
