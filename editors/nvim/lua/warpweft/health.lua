-- `:checkhealth warpweft`. It starts the server, as any use of the plugin does.

local health = vim.health
local M = {}

local reports = { ok = health.ok, warning = health.warn, failed = health.error }

--- Each finding, as the function that reports it and its message.
---@async
---@param found fun(report: function, message: string)
local function examine(found)
  local server = require('warpweft.server')
  require('warpweft.commands')
  server.start()
  local state = server.call('server/status')
  found(health.ok, ('warpweft %s serves %s'):format(state.version, state.workspace))
  if state.model then
    found(health.ok, 'model: ' .. state.model)
  else
    found(health.error, 'no model: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or `model` in config.toml')
  end
  for _, check in ipairs(server.call('server/check').checks) do
    found(reports[check.health], check.name .. ': ' .. check.message)
  end
end

function M.check()
  health.start('warpweft')
  if vim.fn.has('nvim-0.12') == 0 then
    return health.error('Neovim 0.12 or later is needed')
  end
  local is_done, findings = false, {}
  require('warpweft.task').run(function()
    local ok, failure = pcall(examine, function(...)
      table.insert(findings, { ... })
    end)
    if not ok then
      table.insert(findings, { health.error, type(failure) == 'table' and failure.message or failure })
    end
    is_done = true
  end)
  vim.wait(30000, function()
    return is_done
  end)
  for _, finding in ipairs(findings) do
    finding[1](finding[2])
  end
  if not is_done then
    health.error('the server did not answer in 30 seconds')
  end
end

return M
