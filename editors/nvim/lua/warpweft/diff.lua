-- Two stored versions of a file side by side, in a tab of their own.

local server = require('warpweft.server')
local task = require('warpweft.task')
local text = require('warpweft.text')
local view = require('warpweft.view')

local api = vim.api
local M = {}

---@class warpweft.Side
---@field title string
---@field version? string Nil where the file does not exist.

---@async
---@param path string
---@param version? string
---@return string
local function content(path, version)
  local stored = version and server.call('change/content', { version = version }) or { text = '' }
  return stored.text or task.fail(path .. ' is not UTF-8 text, so it cannot be compared here')
end

---@param buf integer
---@param path string
---@param stored string
local function fill(buf, path, stored)
  local options = vim.bo[buf]
  local modifiable = options.modifiable
  view.write(buf, 0, -1, text.lines(stored))
  options.modifiable = true
  options.fileformat = stored:find('\r\n') and 'dos' or 'unix'
  options.eol = stored == '' or vim.endswith(stored, '\n')
  options.modifiable, options.modified = modifiable, false
  options.filetype = vim.filetype.match({ filename = path }) or ''
end

--- Leaves the cursor in the left side.
---@async
---@param path string
---@param sides [warpweft.Side, warpweft.Side]
---@param keys warpweft.Key[]
---@return integer left Its buffer.
---@return fun() discard Closes both sides, edited or not.
function M.open(path, sides, keys)
  local contents, bufs = { content(path, sides[1].version), content(path, sides[2].version) }, {}
  local function discard()
    for _, buf in ipairs({ bufs[2], bufs[1] }) do
      if api.nvim_buf_is_valid(buf) then
        api.nvim_buf_delete(buf, { force = true })
      end
    end
  end
  local function close()
    if api.nvim_buf_is_valid(bufs[1]) and vim.bo[bufs[1]].modified then
      return text.tell('the left side has your edits. :tabclose! drops them', vim.log.levels.WARN)
    end
    discard()
  end
  for index, stored in ipairs(contents) do
    local buf = view.buffer(path, { { 'q', 'Close the diff', close }, unpack(keys) })
    vim.bo[buf].bufhidden = 'wipe'
    fill(buf, path, stored)
    view.on_reload(buf, function()
      fill(buf, path, stored)
    end)
    bufs[index] = buf
  end
  vim.cmd.sbuffer({ tostring(bufs[1]), mods = { tab = vim.fn.tabpagenr() } })
  local wins = { api.nvim_get_current_win(), api.nvim_open_win(bufs[2], false, { split = 'right' }) }
  for index, win in ipairs(wins) do
    vim.wo[win][0].winbar = ' ' .. text.bar(sides[index].title)
    api.nvim_win_call(win, vim.cmd.diffthis)
  end
  return bufs[1], discard
end

return M
