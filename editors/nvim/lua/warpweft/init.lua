-- The public Lua interface. Requiring it loads nothing else.

local M = {}

--- Another way to set `vim.g.warpweft`.
---@param options? warpweft.Options
function M.setup(options)
  vim.g.warpweft = options
end

--- What works and what waits for the user. Empty when there is nothing to say.
---@return string
function M.statusline()
  return package.loaded['warpweft.server'] and require('warpweft.status').line() or ''
end

return M
