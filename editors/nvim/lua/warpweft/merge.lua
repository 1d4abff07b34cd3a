-- Compares lists of lines, to carry a change on disk into a buffer.

local M = {}

--- Lines counted from 0; `stop` is not included.
---@class warpweft.Hunk
---@field start integer
---@field stop integer
---@field lines string[] What replaces them.

---@param old string[]
---@param new string[]
---@return warpweft.Hunk[]
function M.hunks(old, new)
  local before, after = table.concat(old, '\n') .. '\n', table.concat(new, '\n') .. '\n'
  return vim.tbl_map(function(found)
    local from, removed, to, added = unpack(found)
    local start = removed == 0 and from or from - 1
    return { start = start, stop = start + removed, lines = vim.list_slice(new, to, to + added - 1) }
  end, vim.text.diff(before, after, { result_type = 'indices' }) --[[@as integer[][] ]])
end

--- Where a line, counted from 0, is once the hunks are applied.
---@param line integer
---@param hunks warpweft.Hunk[]
---@return integer
function M.moved(line, hunks)
  local shift = 0
  for _, hunk in ipairs(hunks) do
    if hunk.stop <= line then
      shift = shift + #hunk.lines - (hunk.stop - hunk.start)
    end
  end
  return line + shift
end

--- Whether a change of `theirs` ends where one of `ours` starts, or the reverse.
---@param base string[]
---@param ours string[]
---@param theirs string[]
---@return boolean
function M.has_neighbours(base, ours, theirs)
  local typed = M.hunks(base, ours)
  return vim.iter(M.hunks(base, theirs)):any(function(hunk)
    return vim.iter(typed):any(function(own)
      return own.stop == hunk.start or hunk.stop == own.start
    end)
  end)
end

--- The hunks from `base` to `theirs` that touch nothing `ours` changed, placed in `ours`, last first.
---@param base string[]
---@param ours string[]
---@param theirs string[]
---@return warpweft.Hunk[]
function M.rebased(base, ours, theirs)
  local typed, placed = M.hunks(base, ours), {}
  for _, hunk in ipairs(M.hunks(base, theirs)) do
    local clashes = vim.iter(typed):any(function(own)
      return own.start == hunk.start or (own.start < hunk.stop and hunk.start < own.stop)
    end)
    if not clashes then
      local start = M.moved(hunk.start, typed)
      table.insert(placed, 1, { start = start, stop = start + hunk.stop - hunk.start, lines = hunk.lines })
    end
  end
  return placed
end

return M
