-- Reads the clock, and a group's rules.
--
-- Request  `text` group
-- Result   `stale`: the clock, and the rules as `bytes`

return pack('>I6I2', now, micros) .. pack_bytes(rules_of({ (read('>I2c0')) })[1])
