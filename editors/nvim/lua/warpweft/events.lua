-- Passes the server's notifications and the plugin's own on to its views, and some as `User` events.

local M = {}

---@type table<string, fun(data: any)[]>
local listeners = {}

local user_events = {
  ['turn/started'] = 'WarpweftTurnStarted',
  ['turn/completed'] = 'WarpweftTurnCompleted',
  ['thread/quiet'] = 'WarpweftQuiet',
  ['agent/spawned'] = 'WarpweftAgentSpawned',
  ['agent/result'] = 'WarpweftAgentResult',
  ['change/recorded'] = 'WarpweftChanges',
  ['conflict/opened'] = 'WarpweftConflictOpened',
  ['conflict/resolved'] = 'WarpweftConflictResolved',
  approval = 'WarpweftApproval',
  status = 'WarpweftStatus',
}

---@param name string
---@param listener fun(data: any)
function M.on(name, listener)
  listeners[name] = listeners[name] or {}
  table.insert(listeners[name], listener)
end

---@param name string
---@param data? table
function M.emit(name, data)
  for _, listener in ipairs(listeners[name] or {}) do
    listener(data)
  end
  if user_events[name] then
    vim.api.nvim_exec_autocmds('User', { pattern = user_events[name], data = data, modeline = false })
  end
end

--- Wraps `draw` so that a burst of calls runs it once, a frame later.
---@param draw fun()
---@return fun()
function M.throttled(draw)
  local is_due = false
  return function()
    if not is_due then
      is_due = true
      vim.defer_fn(function()
        is_due = false
        draw()
      end, 16)
    end
  end
end

--- Announces that agents, approvals, conflicts or the server's state changed.
M.status_changed = M.throttled(function()
  M.emit('status')
  vim.cmd.redrawstatus({ bang = true })
end)

return M
