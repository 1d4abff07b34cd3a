-- What the plugin's buffers have in common: no file, no modelines, highlights, and keys that `g?` lists.

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace('warpweft')

local function link_highlights()
  for name, link in pairs({
    User = 'Title',
    Agent = 'Identifier',
    Tool = 'Function',
    Muted = 'Comment',
    Working = 'DiagnosticInfo',
    Done = 'DiagnosticOk',
    Waiting = 'DiagnosticWarn',
    Error = 'DiagnosticError',
  }) do
    api.nvim_set_hl(0, 'Warpweft' .. name, { link = link, default = true })
  end
end
link_highlights()

--- A line, as pieces of text with their highlight groups.
---@alias warpweft.Line string|[string, string?][]

--- A key, what it does, and its action.
---@alias warpweft.Key [string, string, fun()]

---@param name string
---@param keys warpweft.Key[]
---@return integer
function M.buffer(name, keys)
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, ('warpweft://%d/%s'):format(buf, name))
  vim.bo[buf].modeline, vim.bo[buf].modifiable, vim.bo[buf].undolevels = false, false, -1
  local help = {}
  for _, key in ipairs(keys) do
    vim.keymap.set('n', key[1], key[3], { buffer = buf, desc = key[2], nowait = true })
    table.insert(help, ('%-6s %s'):format(key[1], key[2]))
  end
  vim.keymap.set('n', 'g?', function()
    vim.lsp.util.open_floating_preview(help, '', { border = 'rounded', title = ' Keys ' })
  end, { buffer = buf, desc = 'List the keys' })
  return buf
end

--- `:edit` empties a buffer that has no file, and then runs `refill`.
---@param buf integer
---@param refill fun()
function M.on_reload(buf, refill)
  api.nvim_create_autocmd('BufReadCmd', { buffer = buf, callback = refill })
end

--- Replaces lines `first` to `last`, counted as `nvim_buf_set_lines` does.
---@param buf integer
---@param first integer
---@param last integer
---@param lines warpweft.Line[]
function M.write(buf, first, last, lines)
  local texts, marks = {}, {}
  for row, line in ipairs(lines) do
    local joined = type(line) == 'string' and line or ''
    for _, piece in ipairs(type(line) == 'table' and line or {}) do
      table.insert(marks, piece[2] and { first + row - 1, #joined, #joined + #piece[1], piece[2] } or false)
      joined = joined .. piece[1]
    end
    texts[row] = joined
  end
  if first ~= last then
    api.nvim_buf_clear_namespace(buf, namespace, first, last)
  end
  vim.bo[buf].modifiable = true
  if #texts == 1 and last == first + 1 then
    -- The API would take the line out of its fold. Vimscript spells a NUL as a newline.
    vim.fn.setbufline(buf, first + 1, (texts[1]:gsub('%z', '\n')))
  else
    api.nvim_buf_set_lines(buf, first, last, false, texts)
  end
  vim.bo[buf].modifiable = false
  for _, mark in ipairs(marks) do
    if mark then
      api.nvim_buf_set_extmark(buf, namespace, mark[1], mark[2], { end_col = mark[3], hl_group = mark[4] })
    end
  end
end

--- Draws a list whose lines stand for things, and keeps each cursor on its thing.
---@param buf integer
---@param lines warpweft.Line[]
---@param old any[] What each line stood for.
---@param new any[]
function M.redraw(buf, lines, old, new)
  local rows = {}
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local was = old[api.nvim_win_get_cursor(win)[1]]
    rows[win] = vim.iter(ipairs(new)):find(function(_, thing)
      return thing == was
    end)
  end
  M.write(buf, 0, -1, lines)
  for win, row in pairs(rows) do
    api.nvim_win_set_cursor(win, { row, api.nvim_win_get_cursor(win)[2] })
  end
end

--- Sets window options that last only while the window shows its present buffer.
---@param win integer
---@param options table<string, any>
function M.dress(win, options)
  local plain = { number = false, relativenumber = false, signcolumn = 'no', spell = false, list = false }
  for name, value in pairs(vim.tbl_extend('force', plain, options)) do
    vim.wo[win][0][name] = value
  end
end

--- The window of this tab that shows the buffer.
---@param buf? integer
---@return integer?
function M.window(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

--- Closes a window. The last one is given an empty buffer instead.
---@param win? integer
function M.close(win)
  if win and api.nvim_win_is_valid(win) and not pcall(api.nvim_win_close, win, true) then
    api.nvim_win_call(win, vim.cmd.enew)
  end
end

---@type warpweft.Key
M.close_key = {
  'q',
  'Close this window',
  function()
    M.close(api.nvim_get_current_win())
  end,
}

return M
