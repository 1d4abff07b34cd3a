-- Wording, and the forms in which text from models and files is safe to show.

local M = {}

--- Lines for a buffer, where Neovim draws control characters as `^[` and the like.
---@param text string
---@return string[]
function M.lines(text)
  return vim.split((text:gsub('\r\n', '\n'):gsub('\n$', '')), '\n', { plain = true })
end

--- One line without control characters, of at most `width` cells.
---@param text string
---@param width integer
---@return string
function M.brief(text, width)
  local line = vim.trim(text):gsub('[\r\n]+', ' ⏎ '):gsub('%c', ' ')
  if vim.api.nvim_strwidth(line) <= width then
    return line
  end
  line = vim.fn.strcharpart(line, 0, width - 1)
  while line ~= '' and vim.api.nvim_strwidth(line) >= width do
    line = vim.fn.strcharpart(line, 0, vim.fn.strchars(line) - 1)
  end
  return line .. '…'
end

--- For 'winbar', in which `%` would start an expression.
---@param text string
---@return string
function M.bar(text)
  return (M.brief(text, 120):gsub('%%', '%%%%'))
end

---@param count integer
---@param noun string
---@return string
function M.count(count, noun)
  return ('%d %s%s'):format(count, noun, count == 1 and '' or 's')
end

---@param usage warpweft.Usage
---@return string
function M.tokens(usage)
  local total = usage.inputTokens + usage.outputTokens
  return total < 1000 and M.count(total, 'token') or ('%.1fk tokens'):format(total / 1000)
end

---@param milliseconds integer
---@return string
function M.time(milliseconds)
  return os.date('%b %d %H:%M', math.floor(milliseconds / 1000)) --[[@as string]]
end

---@param authors warpweft.Author[]
---@param separator string
---@return string
function M.names(authors, separator)
  local names = vim.tbl_map(function(author)
    return author.agentPath or (author.kind == 'user' and 'you' or 'an outside program')
  end, authors)
  return table.concat(vim.list.unique(names), separator)
end

--- Tells the user in one line, since a longer message would take their next key to dismiss it.
---@param message string
---@param level? integer
function M.tell(message, level)
  vim.notify(M.brief('warpweft: ' .. message, math.max(vim.v.echospace, 20)), level)
end

return M
