-- Open conflicts in the quickfix list and as a diff. The server itself supplies diagnostics and code actions.

local content = require('warpweft.content')
local diff = require('warpweft.diff')
local documents = require('warpweft.documents')
local events = require('warpweft.events')
local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')
local text = require('warpweft.text')

local api = vim.api
local M = {}

---@type table<integer, warpweft.Conflict>
M.open = {}

---@class warpweft.ConflictDiff
---@field conflict warpweft.Conflict
---@field discard fun()
---@field decided_tick? integer The left side's changedtick when the user resolved the conflict from this diff.

--- By left buffer.
---@type table<integer, warpweft.ConflictDiff>
local diffs = {}

local quickfix_id = 0

---@param conflict warpweft.Conflict
---@return string proposer
---@return string others
local function parties(conflict)
  return text.names({ conflict.authors[1] }, ''), text.names(vim.list_slice(conflict.authors, 2), ' and ')
end

---@param conflict warpweft.Conflict
---@return string
local function summary(conflict)
  local form = conflict.kind == 'refused' and 'An edit by %s clashes with a change by %s'
    or 'Work by %s was overwritten by %s'
  return form:format(parties(conflict))
end

---@return warpweft.Conflict[]
local function oldest_first()
  local list = {}
  for _, conflict in vim.spairs(M.open) do
    table.insert(list, conflict)
  end
  return list
end

---@return vim.quickfix.entry[]
local function entries()
  return vim.tbl_map(function(conflict)
    local line = conflict.ranges[1] and conflict.ranges[1].start + 1 or 1
    return { filename = vim.fs.joinpath(server.root, conflict.path), lnum = line, text = summary(conflict) }
  end, oldest_first())
end

local function changed()
  if quickfix_id ~= 0 then
    vim.fn.setqflist({}, 'r', { id = quickfix_id, items = entries() })
  end
  events.status_changed()
end

---@async
local function load()
  local list = server.list('conflict/list')
  M.open = {}
  for _, conflict in ipairs(list) do
    M.open[conflict.id] = conflict
  end
  changed()
end

---@async
function M.quickfix()
  load()
  if not next(M.open) then
    return text.tell('there are no open conflicts')
  end
  vim.fn.setqflist({}, ' ', { title = 'warpweft conflicts', items = entries() })
  quickfix_id = vim.fn.getqflist({ id = 0 }).id
  vim.cmd('botright copen')
end

--- The conflict at the cursor, else one of this file, else any. The user picks among several.
---@async
---@return warpweft.Conflict?
local function pick()
  local path, row = documents.path(0), vim.fn.line('.') - 1
  load()
  local all = oldest_first()
  local in_file = vim.tbl_filter(function(conflict)
    return conflict.path == path
  end, all)
  local here = vim.tbl_filter(function(conflict)
    return vim.iter(conflict.ranges):any(function(range)
      return range.start <= row and row < math.max(range['end'], range.start + 1)
    end)
  end, in_file)
  local candidates = here[1] and here or in_file[1] and in_file or all
  if #candidates < 2 then
    return candidates[1] or task.fail('there are no open conflicts')
  end
  return task.choose('Conflict', candidates, function(conflict)
    return text.brief(conflict.path .. ': ' .. summary(conflict), 200)
  end)
end

---@async
---@param conflict warpweft.Conflict
---@param choice string
---@param left? integer The left buffer of the diff in which the user chose.
---@param custom? string
local function resolve(conflict, choice, left, custom)
  local shown = diffs[left] or {}
  shown.decided_tick = left and vim.b[left].changedtick
  local failure = server.try('conflict/resolve', { conflictId = conflict.id, choice = choice, text = custom })
  if failure then
    shown.decided_tick = nil
    error(failure)
  end
  text.tell('resolved the conflict in ' .. conflict.path)
end

---@async
---@param choice string `current` or `proposed`.
function M.resolve(choice)
  local left = vim.iter(vim.fn.tabpagebuflist()):find(function(buf)
    return diffs[buf] ~= nil
  end)
  local conflict = left and diffs[left].conflict or pick()
  if conflict then
    resolve(conflict, choice, left)
  end
end

---@async
function M.diff()
  local conflict = pick()
  if not conflict then
    return
  end
  ---@param choice string
  ---@return fun()
  local function choose(choice)
    return function()
      vim.cmd.Warpweft('resolve', choice)
    end
  end
  local proposer, others = parties(conflict)
  local left, discard = diff.open(conflict.path, {
    {
      title = ('Current, by %s · gh keeps it · or edit and :w'):format(others),
      version = conflict.current,
    },
    { title = ('Proposed by %s · gl takes it'):format(proposer), version = conflict.proposed },
  }, {
    { 'gh', 'Keep the current lines', choose('current') },
    { 'gl', 'Take the proposed lines', choose('proposed') },
  })
  diffs[left] = { conflict = conflict, discard = discard }
  api.nvim_create_autocmd('BufWipeout', {
    buffer = left,
    callback = function()
      diffs[left] = nil
    end,
  })
  local options = vim.bo[left]
  options.buftype, options.modifiable, options.modified = 'acwrite', true, false
  options.undolevels = vim.go.undolevels
  api.nvim_create_autocmd('BufWriteCmd', {
    buffer = left,
    callback = function(event)
      local custom = content.text(left)
      -- A write under another name is a copy, and decides nothing.
      if event.match ~= api.nvim_buf_get_name(left) then
        vim.fn.writefile(vim.split(custom, '\n'), event.match, 'b')
        return
      end
      team.act(function()
        -- A refreshed conflict has a newer base, against which this text would drop someone's lines.
        if M.open[conflict.id] and M.open[conflict.id].current ~= conflict.current then
          task.fail(conflict.path .. ' changed again. Yank your text, and run :Warpweft diff anew')
        end
        resolve(conflict, 'custom', left, custom)
      end)
    end,
  })
end

events.on('conflict/opened', function(params)
  local conflict = params.conflict
  if not M.open[conflict.id] then
    text.tell(('conflict in %s. Run :Warpweft diff'):format(conflict.path), vim.log.levels.WARN)
  end
  M.open[conflict.id] = conflict
  changed()
end)

events.on('conflict/resolved', function(params)
  M.open[params.conflict.id] = nil
  for left, shown in pairs(diffs) do
    if shown.conflict.id == params.conflict.id then
      if vim.bo[left].modified and vim.b[left].changedtick ~= shown.decided_tick then
        text.tell('the conflict was settled without your edits in its diff', vim.log.levels.WARN)
      else
        shown.discard()
      end
    end
  end
  changed()
end)

events.on('started', function()
  task.run(load)
end)

return M
