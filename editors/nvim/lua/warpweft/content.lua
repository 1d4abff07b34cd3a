-- A buffer as the exact text of its file: no line end is added, dropped or changed on the way in or out.

local api = vim.api
local M = {}

---@param buf integer
---@return string[]
function M.lines(buf)
  return api.nvim_buf_get_lines(buf, 0, -1, true)
end

---@param buf integer
---@return string
function M.text(buf)
  local ending = vim.bo[buf].fileformat == 'dos' and '\r\n' or '\n'
  return table.concat(M.lines(buf), ending) .. (vim.bo[buf].eol and ending or '')
end

--- Neovim reads a file with mixed line ends as `unix`, and keeps each CR in its line.
---@param buf integer
---@param text string
---@return string[]
local function split(buf, text)
  return vim.split(text, vim.bo[buf].fileformat == 'dos' and '\r?\n' or '\n')
end

---@param buf integer
---@return string[]?
function M.lines_on_disk(buf)
  local ok, bytes = pcall(vim.fn.readblob, api.nvim_buf_get_name(buf))
  local encoding = vim.bo[buf].fileencoding
  local decoded = ok
    and ((encoding == '' or encoding == 'utf-8') and bytes or vim.iconv(bytes, encoding, 'utf-8'))
  local lines = decoded and split(buf, (decoded:gsub('^\u{FEFF}', ''))) or nil
  if lines and #lines > 1 and lines[#lines] == '' then
    table.remove(lines)
  end
  return lines
end

--- Neovim writes a stand-in for each character that the file's encoding lacks.
---@param buf integer
---@return boolean
function M.fits_encoding(buf)
  local encoding = vim.bo[buf].fileencoding
  if encoding == '' or encoding:find('^u[tc][fs]') then
    return true
  end
  local text = M.text(buf)
  return vim.iconv(vim.iconv(text, 'utf-8', encoding) or '', encoding, 'utf-8') == text
end

--- Finds the protocol's positions, in which a lone CR ends a line too, in the buffer as it is now.
---@param buf integer
---@return fun(position: lsp.Position): integer, integer
local function locator(buf)
  local parts = {}
  for row, line in ipairs(vim.split(M.text(buf), '\r?\n')) do
    for start, part in (line .. '\r'):gmatch('()([^\r]*)\r') do
      table.insert(parts, { row = row - 1, column = start - 1, text = part })
    end
  end
  return function(position)
    local part = parts[position.line + 1]
    return part.row, part.column + vim.str_byteindex(part.text, 'utf-16', position.character, false)
  end
end

--- Neovim's own `apply_text_edits` turns each CR into a line end, and cannot add or drop the final newline.
---@param buf integer
---@param edits lsp.TextEdit[] In the order of the text.
function M.apply(buf, edits)
  local options, marks, last = vim.bo[buf], vim.fn.getmarklist(buf), edits[#edits]
  local locate, last_row = locator(buf), api.nvim_buf_line_count(buf) - (options.eol and 0 or 1)
  local reaches_end = last and locate(last.range['end']) == last_row
  -- Meanwhile an empty last line stands for the final newline.
  if reaches_end and options.eol then
    api.nvim_buf_set_lines(buf, -1, -1, true, { '' })
  end
  for edit in vim.iter(edits):rev() do
    local row, column = locate(edit.range.start)
    local end_row, end_column = locate(edit.range['end'])
    api.nvim_buf_set_text(buf, row, column, end_row, end_column, split(buf, edit.newText))
  end
  if reaches_end then
    options.eol = api.nvim_buf_get_lines(buf, -2, -1, true)[1] == ''
    if options.eol then
      api.nvim_buf_set_lines(buf, -2, -1, true, {})
    end
  end
  for _, mark in ipairs(marks) do
    local name = mark.mark:match("^'(%l)$")
    if name and api.nvim_buf_get_mark(buf, name)[1] == 0 then
      api.nvim_buf_set_mark(buf, name, math.min(mark.pos[2], api.nvim_buf_line_count(buf)), 0, {})
    end
  end
end

return M
