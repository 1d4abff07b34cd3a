-- One chat for each agent that the user has opened: its stored history, then what it streams.

local Transcript = require('warpweft.transcript')
local events = require('warpweft.events')
local server = require('warpweft.server')
local team = require('warpweft.team')
local text = require('warpweft.text')
local view = require('warpweft.view')

local M = {}

local PAGE = 200

---@class warpweft.Chat
---@field id? string The agent's thread. Nil before a thread's first message.
---@field transcript warpweft.Transcript
---@field older? string The cursor of the page before those shown.

---@type table<string, warpweft.Chat>
local chats = {}

---@param id? string
---@return warpweft.Chat?
local function existing(id)
  local chat = chats[id or '']
  return chat and vim.api.nvim_buf_is_loaded(chat.transcript.buf) and chat or nil
end

---@param chat warpweft.Chat
local function draw_heading(chat)
  local heading = chat.older and 'Press gO for earlier items.'
    or chat.id and 'Press g? for the keys.'
    or 'Write a task below. Press g? for the keys.'
  view.write(chat.transcript.buf, 0, 1, { { { heading, 'WarpweftMuted' } } })
end

--- Shows one more page of the stored history.
---@async
---@param chat warpweft.Chat
local function load(chat)
  local params = { threadId = chat.id, newestFirst = true, limit = PAGE, cursor = chat.older }
  local page = server.call('thread/read', params)
  if existing(chat.id) == chat then
    chat.older = page.nextCursor
    chat.transcript:prepend(vim.iter(page.data):rev():totable())
    draw_heading(chat)
  end
end

--- The agent's chat, made and loaded at first use.
---@param id? string
---@param keys warpweft.Key[]
---@return warpweft.Chat
function M.get(id, keys)
  local chat = existing(id)
  if chat then
    return chat
  end
  local speaker = id and team.agents[id].path or '/root'
  local function load_older()
    if chat and chat.older then
      team.act(function()
        load(chat)
      end)
    end
  end
  local buf = view.buffer('chat' .. speaker, { { 'gO', 'Load earlier items', load_older }, unpack(keys) })
  chat = { id = id, transcript = Transcript.new(buf, speaker) }
  chats[id or ''] = chat
  -- Tree-sitter would parse more of a longer chat at each append.
  vim.bo[buf].filetype = 'warpweft-chat'
  vim.bo[buf].syntax = 'markdown'
  view.on_reload(buf, function()
    draw_heading(chat)
    chat.transcript:prepend({})
    vim.bo[buf].syntax = 'markdown'
  end)
  if id then
    for _, item in ipairs(team.live[id]) do
      chat.transcript:put(item)
    end
    team.act(function()
      load(chat)
    end)
  else
    draw_heading(chat)
  end
  return chat
end

---@param id? string
---@param item warpweft.Item
local function put(id, item)
  local chat = existing(id)
  if chat then
    chat.transcript:put(item)
  end
end

local notes = 0

--- Adds a remark of the plugin's own to a chat.
---@param id? string
---@param message string
---@param group string
function M.note(id, message, group)
  notes = notes + 1
  put(id, { id = 'note ' .. notes, type = 'note', kind = group, text = message })
end

local draw_live = events.throttled(function()
  for id in pairs(chats) do
    for _, item in ipairs(team.live[id]) do
      put(id, item)
    end
  end
end)
events.on('item/delta', draw_live)

for _, name in ipairs({ 'item/started', 'item/completed' }) do
  events.on(name, function(params)
    put(params.threadId, params.item)
  end)
end

events.on('turn/retrying', function(params)
  local message = ('Trying again in %.0f s: %s'):format(params.delayMs / 1000, params.reason)
  M.note(params.threadId, message, 'WarpweftWaiting')
end)

events.on('turn/completed', function(params)
  local turn, chat = params.turn, existing(params.threadId)
  if turn.status == 'errored' then
    M.note(params.threadId, 'Failed: ' .. turn.reason, 'WarpweftError')
    if not (chat and view.window(chat.transcript.buf)) then
      local agent = team.agents[params.threadId]
      text.tell(
        ('%s failed: %s'):format(agent and agent.path or 'an agent', turn.reason),
        vim.log.levels.WARN
      )
    end
  elseif turn.reason then
    M.note(params.threadId, 'Interrupted: ' .. turn.reason, 'WarpweftWaiting')
  end
end)

events.on('window/showMessage', function(params)
  M.note(team.thread and team.thread.id, params.message, 'WarpweftWaiting')
  text.tell(params.message, vim.log.levels.WARN)
end)

-- The next server has its own account of the turns that were cut off, so the chats are read again.
events.on('started', function()
  for _, chat in pairs(chats) do
    local buf = chat.transcript.buf
    if vim.api.nvim_buf_is_valid(buf) and #vim.fn.win_findbuf(buf) == 0 then
      vim.api.nvim_buf_delete(buf, { force = true })
    elseif vim.api.nvim_buf_is_valid(buf) then
      vim.bo[buf].bufhidden = 'wipe'
    end
  end
  chats = {}
end)

return M
