-- A buffer of items. Adding or changing one near the end costs the same however long the buffer is.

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
---@field gap integer How many blank lines it starts with.

---@class warpweft.Transcript
---@field buf integer
---@field speaker string
---@field blocks warpweft.Block[]
---@field by_id table<string, warpweft.Block>
local Transcript = {}
Transcript.__index = Transcript

---@type table<integer, warpweft.Transcript>
local by_buffer = setmetatable({}, { __mode = 'v' })

--- The buffer's first line is a heading that belongs to no item.
---@param buf integer
---@param speaker string
---@return warpweft.Transcript
function Transcript.new(buf, speaker)
  local self = setmetatable({ buf = buf, speaker = speaker, blocks = {}, by_id = {} }, Transcript)
  by_buffer[buf] = self
  return self
end

---@param block warpweft.Block
---@return warpweft.Line[]
function Transcript:lay_out(block)
  local lines, is_folded = render.item(block.item, self.speaker)
  local previous = self.blocks[block.index - 1]
  block.is_folded = is_folded
  block.gap = (#lines == 0 or is_folded and previous and previous.is_folded) and 0 or 1
  if block.gap == 1 then
    table.insert(lines, 1, '')
  end
  return lines
end

---@param item warpweft.Item
---@return warpweft.Block
function Transcript:add_block(item)
  local last = self.blocks[#self.blocks]
  local first = last and last.first + #last.lines or 1
  local block = { item = item, index = #self.blocks + 1, first = first, lines = {}, gap = 0 }
  self.blocks[block.index], self.by_id[item.id] = block, block
  return block
end

--- Writes lines. A window follows them unless the user has moved up from the end.
---@param first integer
---@param last integer
---@param lines warpweft.Line[]
function Transcript:write(first, last, lines)
  local following = vim.tbl_filter(function(win)
    return api.nvim_win_call(win, function()
      return math.max(vim.fn.line('.'), vim.fn.foldclosedend('.')) == vim.fn.line('$')
    end)
  end, vim.fn.win_findbuf(self.buf))
  view.write(self.buf, first, last, lines)
  for _, win in ipairs(following) do
    self:scroll_to_end(win)
  end
end

---@param win integer
function Transcript:scroll_to_end(win)
  local last = api.nvim_buf_get_lines(self.buf, -2, -1, true)[1]
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(self.buf), #last })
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
  local same = 0
  while old[same + 1] and vim.deep_equal(old[same + 1], new[same + 1]) do
    same = same + 1
  end
  if same < math.max(#old, #new) then
    self:write(block.first + same, block.first + #old, vim.list_slice(new, same + 1))
  end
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
  self:write(1, -1, lines)
end

---@param block { first: integer }
---@return integer
local function first_row(block)
  return block.first
end

--- The 'foldexpr'. It goes by the items, so no text can pass for the start of a fold.
---@return string
function Transcript.fold()
  local self, row = by_buffer[api.nvim_get_current_buf()], vim.v.lnum - 1
  if not self then
    return '0'
  end
  local after = vim.list.bisect(self.blocks, { first = row }, { key = first_row, bound = 'upper' })
  local block = self.blocks[after - 1]
  if not (block and block.is_folded) or row < block.first + block.gap then
    return '0'
  end
  return row == block.first + block.gap and '>1' or '1'
end

return Transcript
