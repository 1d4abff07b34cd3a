-- A buffer of items. Adding or changing one near the end costs the same however long the buffer is.
-- Its folds are manual, since Neovim computes no others while the user is in Insert mode.

local render = require('warpweft.render')
local view = require('warpweft.view')

local api = vim.api

--- An item and the lines that show it.
---@class warpweft.Block
---@field item warpweft.Item
---@field index integer
---@field first integer Counted from 0.
---@field lines warpweft.Line[]
---@field is_folded? true
---@field has_gap? boolean Whether it starts with a blank line.

---@class warpweft.Transcript
---@field buf integer
---@field speaker string
---@field blocks warpweft.Block[]
---@field by_id table<string, warpweft.Block>
local Transcript = {}
Transcript.__index = Transcript

--- The buffer's first line is a heading that belongs to no item.
---@param buf integer
---@param speaker string
---@return warpweft.Transcript
function Transcript.new(buf, speaker)
  return setmetatable({ buf = buf, speaker = speaker, blocks = {}, by_id = {} }, Transcript)
end

---@param block warpweft.Block
---@return warpweft.Line[]
function Transcript:lay_out(block)
  local lines, is_folded = render.item(block.item, self.speaker)
  local previous = self.blocks[block.index - 1]
  block.is_folded = is_folded
  if #block.lines == 0 then
    block.has_gap = not (is_folded and previous and previous.is_folded)
  end
  if block.has_gap and #lines > 0 then
    table.insert(lines, 1, '')
  end
  return lines
end

---@param item warpweft.Item
---@return warpweft.Block
function Transcript:add_block(item)
  local last = self.blocks[#self.blocks]
  local first = last and last.first + #last.lines or 1
  local block = { item = item, index = #self.blocks + 1, first = first, lines = {} }
  self.blocks[block.index], self.by_id[item.id] = block, block
  return block
end

---@param blocks warpweft.Block[]
---@param wins integer[]
local function fold(blocks, wins)
  for _, win in ipairs(wins) do
    api.nvim_win_call(win, function()
      for _, block in ipairs(blocks) do
        if block.is_folded then
          vim.cmd(
            ('silent! %d,%dfold'):format(block.first + (block.has_gap and 2 or 1), block.first + #block.lines)
          )
        end
      end
    end)
  end
end

--- Runs `change` with the windows that show the buffer. Each follows it, unless the user has moved up from the end.
---@param change fun(wins: integer[])
function Transcript:follow(change)
  local wins = vim.fn.win_findbuf(self.buf)
  local following = vim.tbl_filter(function(win)
    return api.nvim_win_call(win, function()
      return math.max(vim.fn.line('.'), vim.fn.foldclosedend('.')) == vim.fn.line('$')
    end)
  end, wins)
  change(wins)
  for _, win in ipairs(following) do
    self:scroll_to_end(win)
  end
end

--- Makes all of a window's folds anew.
---@param win integer
function Transcript:refold(win)
  api.nvim_win_call(win, function()
    vim.cmd('silent! normal! zE')
  end)
  fold(self.blocks, { win })
end

--- Rewrites lines in place, and resizes the block at a line before its last, so that a fold keeps its extent.
---@param first integer
---@param old warpweft.Line[]
---@param new warpweft.Line[]
function Transcript:patch(first, old, new)
  local shared = math.min(#old, #new) - 1
  for row = 1, shared do
    if not vim.deep_equal(old[row], new[row]) then
      view.write(self.buf, first + row - 1, first + row, { new[row] })
    end
  end
  if #old ~= #new then
    view.write(self.buf, first + shared - 1, first + #old - 1, vim.list_slice(new, shared, #new - 1))
  end
  view.write(self.buf, first + #new - 1, first + #new, { new[#new] })
end

---@param win integer
function Transcript:scroll_to_end(win)
  local last = api.nvim_buf_get_lines(self.buf, -2, -1, true)[1]
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(self.buf), #last })
  -- New lines may push the view down before they are folded, and Neovim leaves the rows that this frees empty.
  api.nvim_win_call(win, function()
    local top = vim.fn.line('w0')
    while top > 1 and api.nvim_win_text_height(win, { start_row = top - 2 }).all <= vim.fn.winheight(0) do
      local fold_start = vim.fn.foldclosed(top - 1)
      top = fold_start > 0 and fold_start or top - 1
      vim.fn.winrestview({ topline = top, skipcol = 0 })
    end
  end)
end

--- Appends an item, or redraws the lines of it that changed.
---@param item warpweft.Item
function Transcript:put(item)
  local block = self.by_id[item.id] or self:add_block(item)
  block.item = item
  local old, new = block.lines, self:lay_out(block)
  block.lines = new
  for index = block.index + 1, #self.blocks do
    self.blocks[index].first = self.blocks[index].first + #new - #old
  end
  self:follow(function(wins)
    if #old == 0 or #new == 0 then
      view.write(self.buf, block.first, block.first + #old, new)
      fold({ block }, wins)
    else
      self:patch(block.first, old, new)
    end
  end)
end

--- Puts older items before those it has. Of an item that is in both, it keeps its own copy.
---@param items warpweft.Item[]
function Transcript:prepend(items)
  local blocks, known, lines = self.blocks, self.by_id, {}
  self.blocks, self.by_id = {}, {}
  ---@param item warpweft.Item
  local function add(item)
    if not self.by_id[item.id] then
      local block = self:add_block(known[item.id] and known[item.id].item or item)
      block.lines = self:lay_out(block)
      vim.list_extend(lines, block.lines)
    end
  end
  for _, item in ipairs(items) do
    add(item)
  end
  for _, block in ipairs(blocks) do
    add(block.item)
  end
  self:follow(function(wins)
    view.write(self.buf, 1, -1, lines)
    for _, win in ipairs(wins) do
      self:refold(win)
    end
  end)
end

return Transcript
