-- The current thread and its agents, as the server last described them.

local events = require('warpweft.events')
local server = require('warpweft.server')
local task = require('warpweft.task')

local M = {}

--- Nil until the first message is sent or a thread is resumed.
---@type warpweft.Thread?
M.thread = nil

--- By thread id. It includes other trees that this process runs.
---@type table<string, warpweft.Agent>
M.agents = {}

--- What each agent is streaming or running, oldest first.
---@type table<string, warpweft.Item[]>
M.live = vim.defaulttable(function()
  return {}
end)

--- The model and effort that the user chose, for the root's next turns.
---@type { model?: string, effort?: string }
M.choice = {}

local is_owned = false

--- Shared by the messages that are sent while there is no thread. The first starts one, and gives its id.
---@type { id?: string }
local unstarted = {}

local in_order = task.queue()

---@param agent? warpweft.Agent
---@return boolean
function M.is_working(agent)
  return agent ~= nil and (agent.status == 'running' or agent.status == 'queued')
end

--- The current tree, each agent before its children.
---@return warpweft.Agent[]
function M.members()
  local members = vim.tbl_filter(function(agent)
    return M.thread ~= nil and agent.rootId == M.thread.id
  end, vim.tbl_values(M.agents))
  table.sort(members, function(a, b)
    return a.path < b.path
  end)
  return members
end

---@param path string Such as `/root/tests`, or `tests`.
---@return warpweft.Agent
function M.find(path)
  local agent = vim.iter(M.members()):find(function(agent)
    return agent.path == path or agent.path == '/root/' .. path
  end)
  return agent or task.fail(M.thread and 'this thread has no agent ' .. path or 'there is no thread yet')
end

---@param agent warpweft.Agent
local function update(agent)
  M.agents[agent.threadId] = agent
  events.status_changed()
end

--- Makes a thread the current one. Trees left behind go on working.
---@async
---@param thread? warpweft.Thread
function M.enter(thread)
  if thread then
    update(server.call('agent/read', { threadId = thread.id }).agent)
    vim.tbl_map(update, server.list('agent/list', { threadId = thread.id, edges = 'all' }))
  end
  M.thread, is_owned, unstarted = thread, true, {}
  events.emit('thread')
  events.status_changed()
end

---@async
---@param id string
function M.resume(id)
  M.enter(server.call('thread/resume', { threadId = id }).thread)
end

--- Starts the server if need be, and takes the current thread up again.
---@async
function M.connect()
  server.start()
  if M.thread and not is_owned then
    local ok, failure = pcall(M.resume, M.thread.id)
    if not ok then
      M.enter(nil)
      error(failure)
    end
  end
end

--- Runs something that the user asked for, once connected.
---@param work async fun()
function M.act(work)
  task.run(function()
    M.connect()
    work()
  end)
end

--- Steers the agent's turn, or starts one, after any message sent before. Says whether it steered.
---@async
---@param id? string The root, of a new thread if need be, when nil.
---@param input warpweft.Input[]
---@return boolean
function M.send(id, input)
  local target = M.thread and { id = id or M.thread.id } or unstarted
  local choice = (not M.thread or target.id == M.thread.id) and M.choice or {}
  return in_order(function()
    if not target.id then
      local thread = server.call('thread/start', choice).thread
      M.enter(thread)
      target.id = thread.id
    end
    local params = { threadId = target.id, input = input }
    -- Only the server knows whether the turn is still running.
    local failure = server.try('turn/steer', params)
    if not failure then
      return true
    elseif vim.tbl_get(failure, 'data', 'kind') ~= 'wrongState' then
      error(failure)
    end
    server.call('turn/start', vim.tbl_extend('keep', params, choice))
    return false
  end)
end

events.on('agent/spawned', update)
events.on('agent/status', update)

events.on('agent/mail', function(params)
  task.run(function()
    local failure, result = server.try('agent/read', { threadId = params.threadId })
    local agent = M.agents[params.threadId]
    if agent and not failure then
      agent.unreadMail = result.agent.unreadMail
      events.status_changed()
    end
  end)
end)

events.on('item/started', function(params)
  params.item.live = true
  table.insert(M.live[params.threadId], params.item)
  events.status_changed()
end)

events.on('item/delta', function(params)
  for _, item in ipairs(M.live[params.threadId]) do
    if item.id == params.itemId then
      item.text = (item.text or '') .. params.text
    end
  end
end)

events.on('item/completed', function(params)
  M.live[params.threadId] = vim.tbl_filter(function(item)
    return item.id ~= params.item.id
  end, M.live[params.threadId])
  events.status_changed()
end)

events.on('turn/completed', function(params)
  M.live[params.threadId] = nil
end)

events.on('stopped', function()
  is_owned = false
  for id, agent in pairs(M.agents) do
    M.live[id] = nil
    if M.is_working(agent) then
      agent.status, agent.reason = 'interrupted', 'the server ended'
    end
  end
end)

return M
