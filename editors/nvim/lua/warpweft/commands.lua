-- The subcommands of `:Warpweft`, and their completion.

if vim.fn.has('nvim-0.12') == 0 then
  error('warpweft needs Neovim 0.12 or later', 0)
end

local approvals = require('warpweft.approvals')
local changes = require('warpweft.changes')
local conflicts = require('warpweft.conflicts')
local events = require('warpweft.events')
local panel = require('warpweft.panel')
local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')
local text = require('warpweft.text')
local threads = require('warpweft.threads')
local tree = require('warpweft.tree')

local M = {}

--- Where the command was given, since the cursor may move while the server starts.
---@class warpweft.Origin
---@field buf integer
---@field range? [integer, integer]

---@class warpweft.Subcommand
---@field run async fun(argument: string?, origin: warpweft.Origin)
---@field takes? 'agent'|'text'|'file'|string[] Its argument, if it has one.
---@field needs? string What to give, if the argument is required.
---@field is_offline? boolean It runs without starting the server first.
---@field is_typed_into? boolean It ends in the prompt.

--- The named agent's thread, or else that of the agent in the panel.
---@param path? string
---@return string
local function agent(path)
  return not path and panel.target or team.find(path or '/root').threadId
end

---@param method string
---@return warpweft.Subcommand
local function agent_request(method)
  return {
    takes = 'agent',
    run = function(path)
      server.call(method, { threadId = agent(path) })
    end,
  }
end

---@type table<string, warpweft.Subcommand>
local subcommands = {
  chat = {
    is_typed_into = true,
    takes = 'agent',
    run = function(path, origin)
      if origin.range then
        panel.add(origin.buf, origin.range)
      end
      panel.show(path and agent(path) or panel.target)
      panel.compose()
    end,
  },
  toggle = {
    is_offline = true,
    run = function()
      if panel.is_open() then
        return panel.close()
      end
      team.connect()
      panel.open()
    end,
  },
  send = {
    takes = 'text',
    needs = 'a message',
    run = function(message, origin)
      if origin.range then
        panel.add(origin.buf, origin.range)
      end
      panel.show(panel.target)
      panel.send(message --[[@as string]])
    end,
  },
  add = {
    is_typed_into = true,
    takes = 'file',
    run = function(file, origin)
      if file and vim.fn.filereadable(vim.fs.normalize(file)) == 0 then
        task.fail('cannot read ' .. file)
      end
      panel.add(
        file and vim.fn.bufadd(vim.fs.normalize(file)) or origin.buf,
        not file and origin.range or nil
      )
      panel.compose()
    end,
  },
  tree = {
    run = function()
      vim.api.nvim_set_current_win(tree.show())
    end,
  },
  approve = {
    takes = 'agent',
    run = function(path)
      approvals.review(path and agent(path))
    end,
  },
  interrupt = agent_request('turn/interrupt'),
  close = agent_request('agent/close'),
  resume = agent_request('agent/resume'),
  compact = agent_request('thread/compact'),
  stop = {
    takes = 'agent',
    run = function(path)
      server.call('turn/interrupt', { threadId = agent(path or '/root'), subtree = true })
    end,
  },
  new = {
    is_typed_into = true,
    run = function()
      team.enter(nil)
      panel.compose()
    end,
  },
  threads = {
    run = function()
      if threads.pick() then
        panel.open()
      end
    end,
  },
  fork = {
    run = function()
      team.resume(server.call('thread/fork', { threadId = agent() }).thread.id)
      panel.open()
    end,
  },
  rename = {
    takes = 'text',
    needs = 'a name',
    run = function(name)
      server.call('thread/rename', { threadId = threads.current(), name = name })
    end,
  },
  delete = { run = threads.delete },
  model = {
    takes = 'text',
    run = function(model)
      team.choice.model = model or threads.pick_model() or team.choice.model
      events.status_changed()
    end,
  },
  effort = {
    takes = { 'none', 'low', 'medium', 'high', 'max' },
    run = function(effort)
      team.choice.effort = effort
    end,
  },
  conflicts = { run = conflicts.quickfix },
  diff = { run = conflicts.diff },
  resolve = { takes = { 'current', 'proposed' }, run = conflicts.resolve },
  changes = {
    takes = 'agent',
    run = function(path)
      changes.show(path and agent(path))
    end,
  },
  undo = {
    takes = 'agent',
    needs = 'an agent',
    run = function(path)
      changes.undo({ threadId = agent(path) })
    end,
  },
  restart = {
    is_offline = true,
    run = function()
      server.stop()
      team.connect()
      text.tell('restarted')
    end,
  },
}

---@param name string
---@param argument? string
---@return warpweft.Subcommand
local function checked(name, argument)
  local subcommand = subcommands[name]
    or task.fail(('there is no subcommand `%s`. See :help :Warpweft'):format(name))
  local takes = subcommand.takes
  if argument and not takes then
    task.fail(('`%s` takes no argument'):format(name))
  elseif not argument and subcommand.needs then
    task.fail(('`%s` needs %s'):format(name, subcommand.needs))
  elseif type(takes) == 'table' and not vim.list_contains(takes, argument) then
    task.fail(('`%s` needs one of: %s'):format(name, table.concat(takes, ', ')))
  end
  return subcommand
end

--- Keys typed while the server starts would otherwise be Normal mode commands in the user's file.
---@async
local function connect_behind_prompt()
  panel.compose()
  local ok, failure = pcall(team.connect)
  if not ok then
    panel.stop_typing()
    panel.close()
    error(failure)
  end
end

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, rest = call.args:match('^%s*(%S*)%s*(.-)%s*$')
  local argument = rest ~= '' and rest or nil
  local origin =
    { buf = vim.api.nvim_get_current_buf(), range = call.range > 0 and { call.line1, call.line2 } or nil }
  task.run(function()
    local subcommand = checked(name == '' and 'chat' or name, argument)
    if subcommand.is_typed_into and not server.client then
      connect_behind_prompt()
    elseif not subcommand.is_offline then
      team.connect()
    end
    subcommand.run(argument, origin)
  end)
end

---@param line string The command line up to the cursor.
---@return string[]
function M.complete(line)
  local name, lead = line:match('Wa%a*%s+(%S+)%s+(.*)$')
  local takes = name and subcommands[name] and subcommands[name].takes
  local words = type(takes) == 'table' and takes or {}
  if not name then
    words, lead = vim.fn.sort(vim.tbl_keys(subcommands)), line:match('%S*$')
  elseif takes == 'file' then
    return vim.fn.getcompletion(lead, 'file')
  elseif takes == 'agent' then
    words = vim.tbl_map(function(member)
      return member.path
    end, team.members())
  end
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead) or vim.startswith(word, '/root/' .. lead)
  end, words)
end

return M
