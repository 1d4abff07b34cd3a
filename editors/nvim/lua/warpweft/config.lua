-- Reads and checks `vim.g.warpweft`.

local M = {}

---@class warpweft.Options
---@field cmd? string[] Starts the server.
---@field root? string The workspace. Without it, the current directory at first use.
---@field side? 'left'|'right' Where the panel opens.
---@field width? integer The panel's columns, at most half the screen.

---@class warpweft.Config: warpweft.Options
---@field cmd string[]
---@field width integer

local defaults = { cmd = { 'warpweft', 'serve' }, side = 'right', width = 72 }

---@type table<string, [string, fun(value: any): boolean]>
local rules = {
  cmd = {
    'a list of strings',
    function(value)
      return vim.islist(value)
        and #value > 0
        and vim.iter(value):all(function(word)
          return type(word) == 'string'
        end)
    end,
  },
  root = {
    'a directory',
    function(value)
      return type(value) == 'string' and vim.fn.isdirectory(vim.fs.normalize(value)) == 1
    end,
  },
  side = {
    "'left' or 'right'",
    function(value)
      return value == 'left' or value == 'right'
    end,
  },
  width = {
    'a whole number of at least 20',
    function(value)
      return type(value) == 'number' and value >= 20 and value % 1 == 0
    end,
  },
}

---@return warpweft.Config
function M.get()
  local options = vim.g.warpweft or {}
  if type(options) ~= 'table' then
    error({ message = 'vim.g.warpweft must be a table' })
  end
  for key, value in pairs(options) do
    local rule = rules[key]
    if not rule then
      error({ message = ('vim.g.warpweft has no option `%s`'):format(key) })
    elseif not rule[2](value) then
      error({ message = ('vim.g.warpweft.%s must be %s'):format(key, rule[1]) })
    end
  end
  return vim.tbl_extend('force', defaults, options)
end

return M
