-- The statusline text. It holds only counts and fixed words.

local approvals = require('warpweft.approvals')
local conflicts = require('warpweft.conflicts')
local server = require('warpweft.server')
local team = require('warpweft.team')
local text = require('warpweft.text')

local M = {}

---@return string
function M.line()
  if server.has_died then
    return 'warpweft stopped'
  end
  local working, open =
    #vim.tbl_filter(team.is_working, vim.tbl_values(team.agents)), vim.tbl_count(conflicts.open)
  local parts = {}
  parts[#parts + 1] = working > 0 and working .. ' working' or nil
  parts[#parts + 1] = #approvals.pending > 0 and text.count(#approvals.pending, 'approval') or nil
  parts[#parts + 1] = open > 0 and text.count(open, 'conflict') or nil
  return table.concat(parts, ' · ')
end

return M
