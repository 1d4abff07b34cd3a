-- Runs inside the measured Neovim. Feeds a shown chat the server's notifications, and times each message to the screen.

local events = require('warpweft.events')

local serial = 0

--- A streamed message, or a tool call with its output.
---@param thread_id string
local function append(thread_id)
  serial = serial + 1
  local id = tostring(serial)
  local started = { id = id, type = 'message', text = '' }
  local whole = { text = 'Some **words** about `code`.\n\n- a point\n- another' }
  if serial % 2 == 0 then
    started = { id = id, type = 'toolCall', name = 'read_file', arguments = '{"path":"src/main.rs"}' }
    whole = { output = ('a line of output\n'):rep(10) }
  end
  whole = vim.tbl_extend('force', started, whole)
  events.emit('item/started', { threadId = thread_id, item = started })
  events.emit('item/completed', { threadId = thread_id, item = whole })
end

--- Milliseconds for each of `count` more items, drawn one by one.
---@param thread_id string
---@param count integer
---@return number
local function time(thread_id, count)
  local start = vim.uv.hrtime()
  for _ = 1, count do
    append(thread_id)
    vim.cmd.redraw()
  end
  return (vim.uv.hrtime() - start) / 1e6 / count
end

return { append = append, time = time }
