-- Looks up one message.
--
-- Request  `text` key (empty to go by id), `id`
-- Result   { state, `entries` }, or nil

local key, id = read('>I2c0c6')
take_back_lapsed()
local message
if key == '' then
  message = load(id)
else
  message = holder_of(key)
end
return message and { state_of(message), (entries_of({ message.id }, { message.record })) }
