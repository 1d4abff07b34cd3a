-- The live tree of the current thread's agents, above the chat.

local approvals = require('warpweft.approvals')
local events = require('warpweft.events')
local panel = require('warpweft.panel')
local render = require('warpweft.render')
local team = require('warpweft.team')
local text = require('warpweft.text')
local view = require('warpweft.view')

local api = vim.api
local M = {}

local MAX_HEIGHT = 12

---@type integer?
local buf

--- The thread id of each line.
---@type string[]
local rows = {}

local looks = {
  idle = { '○', 'WarpweftMuted' },
  queued = { '◌', 'WarpweftWorking' },
  running = { '●', 'WarpweftWorking' },
  approval = { '?', 'WarpweftWaiting' },
  completed = { '✓', 'WarpweftDone' },
  interrupted = { '■', 'WarpweftWaiting' },
  errored = { '✗', 'WarpweftError' },
  shutdown = { '-', 'WarpweftMuted' },
}

---@param agent warpweft.Agent
---@return warpweft.Line
local function line(agent)
  local is_asking = vim.iter(approvals.pending):any(function(approval)
    return approval.threadId == agent.threadId
  end)
  local icon, group = unpack(looks[is_asking and 'approval' or agent.status])
  local status = is_asking and 'needs approval' or agent.edge == 'closed' and 'closed' or agent.status
  local doing = vim.iter(team.live[agent.threadId]):last()
  local details = {}
  details[1] = doing and doing.type == 'toolCall' and render.call(doing) or agent.reason
  details[#details + 1] = agent.unreadMail > 0 and agent.unreadMail .. ' unread' or nil
  details[#details + 1] = text.tokens(agent.usage)
  local depth = select(2, agent.path:gsub('/', '')) - 1
  return {
    { ('  '):rep(depth) .. icon .. ' ', group },
    { vim.fs.basename(agent.path), agent.threadId == panel.target and 'WarpweftUser' or nil },
    { '  ' .. status, group },
    { '  ' .. text.brief(table.concat(details, ' · '), 200), 'WarpweftMuted' },
  }
end

local function draw()
  if not buf or #vim.fn.win_findbuf(buf) == 0 then
    return
  end
  local members, old = team.members(), rows
  rows = vim.tbl_map(function(agent)
    return agent.threadId
  end, members)
  local lines = #members > 0 and vim.tbl_map(line, members) or { { { 'No agents yet.', 'WarpweftMuted' } } }
  view.redraw(buf, lines, old, rows)
  local win = view.window(buf)
  if win and #rows ~= #old then
    api.nvim_win_set_height(win, math.min(#lines, MAX_HEIGHT, math.floor(vim.o.lines / 4)) + 1)
  end
end

--- An action that runs a subcommand on the agent under the cursor.
---@param name string
---@return fun()
local function on_agent(name)
  return function()
    local agent = team.agents[rows[vim.fn.line('.')]]
    if agent then
      vim.cmd.Warpweft(name, agent.path)
    end
  end
end

local function open_chat()
  panel.show(rows[vim.fn.line('.')])
  draw()
end

---@type warpweft.Key[]
local keys = {
  { '<CR>', 'Show its chat', open_chat },
  { 'm', 'Write to it', on_agent('chat') },
  { 'a', 'Answer its approval', on_agent('approve') },
  { 'i', 'Interrupt it', on_agent('interrupt') },
  { 'S', 'Stop it and all below it', on_agent('stop') },
  { 'x', 'Close it', on_agent('close') },
  { 'r', 'Resume it after a close', on_agent('resume') },
  { 'c', 'List its changes', on_agent('changes') },
  { 'U', 'Undo its changes', on_agent('undo') },
  view.close_key,
}

--- Opens the tree if need be, without moving the cursor.
---@return integer window
function M.show()
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf = view.buffer('agents', keys)
    vim.bo[buf].filetype = 'warpweft-tree'
  end
  local win = view.window(buf)
  if not win then
    win = api.nvim_open_win(buf, false, { split = 'above', win = panel.show(panel.target), height = 2 })
    view.dress(win, {
      wrap = false,
      cursorline = true,
      winfixheight = true,
      foldenable = false,
      winbar = ' Agents%=%#WarpweftMuted#g? keys ',
      statusline = ' ',
    })
    rows = {}
    draw()
  end
  return win
end

events.on('status', draw)

-- The tree appears with a thread's first child. Once the user closes it, it stays closed.
events.on('agent/spawned', function(agent)
  local is_first = team.thread and agent.rootId == team.thread.id and #team.members() == 2
  if is_first and panel.is_open() and vim.fn.getcmdwintype() == '' then
    M.show()
  end
end)

events.on('panel closing', function()
  view.close(view.window(buf))
end)

return M
