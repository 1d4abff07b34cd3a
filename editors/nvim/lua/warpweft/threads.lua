-- Choosing among past threads and among models.

local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')
local text = require('warpweft.text')

local M = {}

--- The current thread's id.
---@return string
function M.current()
  return team.find('/root').threadId
end

--- Says whether the user chose one.
---@async
---@return boolean
function M.pick()
  local threads = server.list('thread/list')
  if #threads == 0 then
    task.fail('this workspace has no threads yet')
  end
  local thread = task.choose('Thread', threads, function(thread)
    return ('%s  %s (%s)'):format(
      text.time(thread.updatedAt),
      text.brief(thread.name or 'Untitled', 50),
      thread.status
    )
  end)
  if thread then
    team.resume(thread.id)
  end
  return thread ~= nil
end

---@async
function M.delete()
  local id = M.current()
  if
    task.choose('Delete this thread? Its changes to files stay.', { 'Keep it', 'Delete it' }) == 'Delete it'
  then
    server.call('thread/delete', { threadId = id })
    team.enter(nil)
  end
end

---@async
---@return string?
function M.pick_model()
  local page = server.call('model/list', { limit = 1000 })
  local problems = vim.tbl_map(function(problem)
    return problem.provider .. ': ' .. problem.message
  end, page.problems)
  if #page.data == 0 then
    task.fail(table.concat({ 'no provider listed a model', unpack(problems) }, '\n'))
  elseif #problems > 0 then
    text.tell(table.concat(problems, '; '), vim.log.levels.WARN)
  end
  local model = task.choose('Model', page.data, function(model)
    return text.brief(model.id, 100) .. (model.isDefault and ' (default)' or '')
  end)
  return model and model.id
end

return M
