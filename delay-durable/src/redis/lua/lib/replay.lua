-- Answers the repeat of a call from its receipt.

if answered == call_number then
  -- WAIT vouches only for what this connection wrote, so a repeat must write something too.
  call('HSET', META, caller, receipt)
  return receipt:sub(13)
end
