-- Turns an item of a history into Markdown lines.

local text = require('warpweft.text')

local M = {}

--- A call's arguments, unless the model wrote something other than a JSON object or list.
---@param item warpweft.Item
---@return table?
local function decode(item)
  local ok, decoded = pcall(vim.json.decode, item.arguments)
  return ok and type(decoded) == 'table' and decoded or nil
end

--- A tool's name and the argument that says most about the call.
---@param item warpweft.Item
---@return string
function M.call(item)
  local arguments = decode(item) or {}
  local subject = type(arguments.patch) == 'string' and arguments.patch:match('%*%*%* %a+ File: ([^\n]+)')
  for _, key in ipairs({ 'command', 'pattern', 'path', 'glob', 'task_name', 'target' }) do
    subject = subject or type(arguments[key]) == 'string' and arguments[key]
  end
  return text.brief(item.name .. ' ' .. (subject or ''), 100)
end

---@param item warpweft.Item
---@return string
local function arguments(item)
  local decoded = decode(item)
  if not decoded then
    return item.arguments
  end
  local fields = {}
  for key, value in vim.spairs(decoded) do
    value = type(value) == 'string' and value or vim.json.encode(value)
    table.insert(fields, key .. (value:find('\n') and ':\n' or ': ') .. value)
  end
  return table.concat(fields, '\n')
end

--- A heading over a code block, whose fence is longer than any run of backticks in it.
---@param heading warpweft.Line
---@param body string
---@return warpweft.Line[], true
local function folded(heading, body)
  local fence = '```'
  while body:find(fence, 1, true) do
    fence = fence .. fence
  end
  local lines = vim.list_extend({ heading, fence }, text.lines(body))
  table.insert(lines, fence)
  return lines, true
end

---@param heading string
---@param group string
---@param body string
---@return warpweft.Line[]
local function speech(heading, group, body)
  return vim.list_extend({ { { '## ' .. heading, group } } }, text.lines(body))
end

local contexts =
  { notice = 'Notice', summary = 'Summary of the history so far', instructions = 'Instructions' }
local mails = { spawn = 'Task', followup = 'Task', message = 'Message', result = 'Result' }

---@type table<string, fun(item: warpweft.Item, speaker: string): warpweft.Line[], true?>
local forms = {}

function forms.userMessage(item)
  return speech('You', 'WarpweftUser', item.text)
end

function forms.message(item, speaker)
  return speech(speaker, 'WarpweftAgent', item.text)
end

function forms.reasoning(item)
  if item.text == '' then
    return {}
  end
  return folded({ { item.live and '▸ Thinking…' or '▸ Thought', 'WarpweftMuted' } }, item.text)
end

function forms.context(item)
  if not contexts[item.kind] or item.text == '' then
    return {}
  end
  local heading = ('▸ %s: %s'):format(contexts[item.kind], text.brief(item.text, 60))
  return folded({ { heading, 'WarpweftMuted' } }, item.text)
end

function forms.mail(item)
  local sender = item.author or (item.fromUser and 'you' or 'warpweft')
  local heading = ('%s from %s'):format(mails[item.kind], sender)
  if mails[item.kind] == 'Task' then
    return speech(heading, 'WarpweftUser', item.text)
  end
  local gist = { ': ' .. text.brief(item.text, 60), 'WarpweftMuted' }
  return folded({ { '▸ ' .. heading, 'WarpweftAgent' }, gist }, item.text)
end

function forms.toolCall(item)
  local state = { ' ✓', 'WarpweftDone' }
  if not item.output then
    state = item.live and { ' …', 'WarpweftWorking' } or { ' (no result)', 'WarpweftMuted' }
  elseif vim.startswith(item.output, 'Error:') then
    state = { ' ✗ ' .. text.brief(item.output:sub(7), 60), 'WarpweftError' }
  end
  local body = vim.trim(arguments(item) .. '\n\n' .. (item.output or item.text or ''))
  return folded({ { '▸ ' .. M.call(item), 'WarpweftTool' }, state }, body)
end

function forms.note(item)
  return vim.tbl_map(function(line)
    return { { '> ' .. line, item.kind } }
  end, text.lines(item.text))
end

--- No lines for an item that is of no interest to the user.
---@param item warpweft.Item
---@param speaker string The path of the agent whose history it is.
---@return warpweft.Line[] lines
---@return true? is_folded
function M.item(item, speaker)
  if not forms[item.type] then
    return {}
  end
  return forms[item.type](item, speaker)
end

return M
