-- Commands that wait for the user's leave. One that arrives takes neither the focus nor a key.

local events = require('warpweft.events')
local server = require('warpweft.server')
local task = require('warpweft.task')
local text = require('warpweft.text')
local view = require('warpweft.view')

local api = vim.api
local M = {}

---@class warpweft.Pending: warpweft.Approval
---@field answer fun(decision: string)

--- Oldest first.
---@type warpweft.Pending[]
M.pending = {}

---@type integer?
local banner

local function draw_banner()
  view.close(banner)
  local first = M.pending[1]
  if not first or vim.bo.filetype == 'warpweft-approval' then
    return
  end
  -- Over the oldest lines of the chat, it hides nothing that is in use.
  local chat = vim.iter(api.nvim_tabpage_list_wins(0)):find(function(win)
    return vim.bo[api.nvim_win_get_buf(win)].filetype == 'warpweft-chat'
  end)
  local right = chat and api.nvim_win_get_width(chat) or vim.o.columns
  local width = math.max(math.min(70, right - 2), 20)
  local buf = view.buffer('waiting', {})
  vim.bo[buf].bufhidden = 'wipe'
  view.write(buf, 0, -1, { text.brief(first.agentPath .. ': ' .. first.command, width) })
  banner = api.nvim_open_win(buf, false, {
    relative = chat and 'win' or 'editor',
    win = chat,
    row = 0,
    col = right,
    anchor = 'NE',
    width = width,
    height = 1,
    style = 'minimal',
    border = 'rounded',
    title = { { (' %s waiting '):format(text.count(#M.pending, 'approval')), 'WarpweftWaiting' } },
    footer = ' :Warpweft approve ',
    footer_pos = 'right',
    focusable = false,
    noautocmd = true,
  })
end

--- No window may open or close while the command-line window is in use.
local refresh = events.throttled(function()
  if vim.fn.getcmdwintype() == '' then
    draw_banner()
  end
end)

--- Says whether it was still waiting.
---@param approval warpweft.Pending
---@param decision string
---@return boolean
local function settle(approval, decision)
  local index = vim.iter(ipairs(M.pending)):find(function(_, other)
    return other == approval
  end)
  if index then
    table.remove(M.pending, index).answer(decision)
    refresh()
    events.status_changed()
  end
  return index ~= nil
end

--- Shows the oldest approval in full. Its keys answer that approval and no other.
---@param thread_id? string Only this agent's.
function M.review(thread_id)
  local approval = vim.iter(M.pending):find(function(approval)
    return thread_id == nil or approval.threadId == thread_id
  end) or task.fail('no command is waiting for approval')
  ---@param decision string
  ---@return fun()
  local function answer(decision)
    return function()
      view.close(api.nvim_get_current_win())
      if not settle(approval, decision) then
        text.tell('that command is no longer waiting')
      end
    end
  end
  local buf = view.buffer('approval', {
    { 'y', 'Allow it once', answer('allow') },
    { 'A', 'Always allow it in this thread', answer('always') },
    { 'n', 'Deny it', answer('deny') },
    { '<Esc>', 'Decide later', view.close_key[3] },
    view.close_key,
  })
  local lines = vim.split(approval.command, '\n')
  vim.list_extend(lines, { '', { { 'Why it asks: ' .. text.brief(approval.reason, 500), 'WarpweftMuted' } } })
  view.write(buf, 0, -1, lines)
  vim.bo[buf].bufhidden, vim.bo[buf].filetype = 'wipe', 'warpweft-approval'
  local width = math.min(80, vim.o.columns - 4)
  local win = api.nvim_open_win(buf, true, {
    relative = 'editor',
    row = 2,
    col = math.floor((vim.o.columns - width) / 2) - 1,
    width = width,
    height = 1,
    style = 'minimal',
    border = 'rounded',
    footer = ' y allow · A always · n deny · q later ',
    footer_pos = 'center',
  })
  view.dress(win, { wrap = true, foldenable = false, winbar = '' })
  local needed, room = api.nvim_win_text_height(win, {}).all, math.max(vim.o.lines - 8, 1)
  local title = (' %s wants to run%s '):format(
    approval.agentPath,
    needed > room and ' (scroll for the rest)' or ''
  )
  api.nvim_win_set_config(win, { height = math.min(needed, room), title = title })
  api.nvim_create_autocmd('BufWipeout', { buffer = buf, callback = refresh })
  vim.cmd.stopinsert()
  draw_banner()
end

---@async
---@param approval warpweft.Approval
---@return { decision: string }
server.handlers['approval/request'] = function(approval)
  local decision = task.wait(function(done)
    table.insert(M.pending, vim.tbl_extend('error', approval, { answer = done }))
    refresh()
    events.status_changed()
    events.emit('approval', approval)
  end)
  return { decision = decision }
end

-- The LSP client hides the ids of requests, so the server is asked which approvals are left.
events.on('$/cancelRequest', function()
  task.run(function()
    local known = vim.list_slice(M.pending)
    local ok, waiting = pcall(server.list, 'approval/list')
    local left = vim.tbl_map(function(approval)
      return approval.id
    end, ok and waiting or known)
    for _, approval in ipairs(known) do
      if not vim.list_contains(left, approval.id) then
        settle(approval, 'deny')
      end
    end
  end)
end)

events.on('stopped', function()
  M.pending = {}
  refresh()
end)

local group = api.nvim_create_augroup('warpweft.approvals', {})
api.nvim_create_autocmd({ 'TabEnter', 'VimResized', 'CmdwinLeave' }, { group = group, callback = refresh })
api.nvim_create_autocmd(
  { 'BufWinEnter', 'BufWinLeave' },
  { group = group, pattern = 'warpweft://*/chat/*', callback = refresh }
)

return M
