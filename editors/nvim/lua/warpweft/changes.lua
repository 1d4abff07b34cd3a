-- The latest changes to files, grouped by author, with keys to compare, undo and restore.

local diff = require('warpweft.diff')
local events = require('warpweft.events')
local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')
local text = require('warpweft.text')
local view = require('warpweft.view')

local api = vim.api
local M = {}

local PAGE = 500

---@type integer?
local buf

--- Whose changes are listed, and how many pages of them.
---@type { threadId?: string, pages: integer }
local query = { pages = 1 }

--- What each line stands for: a change's id, or an author.
---@type (integer|string)[]
local rows = {}

--- The change of each line. A heading has its author's latest.
---@type warpweft.Change[]
local changes = {}

local causes = {
  tool = 'edit',
  buffer = 'typing',
  mergeBack = 'put back after a command',
  discard = 'closed unsaved',
  branchSwitch = 'branch switch',
  firstSeen = 'first seen',
  resolve = 'resolved a conflict',
}

---@param change warpweft.Change
---@return warpweft.Line
local function line(change)
  local mark = not change.before and { 'A', 'Added' }
    or not change.after and { 'D', 'Removed' }
    or { 'M', 'Changed' }
  local details = ('  %s · %s'):format(text.time(change.at), causes[change.cause] or change.cause)
  return { { '  ' }, mark, { ' ' .. text.brief(change.path, 200) }, { details, 'WarpweftMuted' } }
end

---@param list warpweft.Change[]
---@param has_more boolean
local function draw(list, has_more)
  local order, groups = {}, {}
  for _, change in ipairs(list) do
    -- Agents of different threads may have the same path.
    local key = text.names(change.authors, ' or ') .. (change.authors[1].threadId or '')
    if not groups[key] then
      order[#order + 1], groups[key] = key, {}
    end
    table.insert(groups[key], change)
  end
  local old, lines = rows, {}
  rows, changes = {}, {}
  for _, key in ipairs(order) do
    local group = groups[key]
    local heading = { text.names(group[1].authors, ' or '), 'WarpweftAgent' }
    table.insert(lines, { heading, { '  ' .. text.count(#group, 'change'), 'WarpweftMuted' } })
    rows[#lines], changes[#lines] = key, group[1]
    for _, change in ipairs(group) do
      table.insert(lines, line(change))
      rows[#lines], changes[#lines] = change.id, change
    end
  end
  if has_more or #lines == 0 then
    table.insert(
      lines,
      { { has_more and 'Press gO for earlier changes.' or 'No changes yet.', 'WarpweftMuted' } }
    )
  end
  view.redraw(assert(buf), lines, old, rows)
end

---@async
local function load()
  local asked, list, cursor = query, {}, nil
  for _ = 1, asked.pages do
    local page = server.call('change/list', { threadId = asked.threadId, limit = PAGE, cursor = cursor })
    vim.list_extend(list, page.data)
    cursor = page.nextCursor
    if not cursor then
      break
    end
  end
  -- The user may have asked for another agent's changes meanwhile.
  if asked == query and buf and api.nvim_buf_is_loaded(buf) then
    draw(list, cursor ~= nil)
  end
end

---@async
---@param what { changeId?: integer, threadId?: string }
function M.undo(what)
  local paths = vim.tbl_map(function(change)
    return change.path
  end, server.call('change/undo', what).changes)
  text.tell(#paths == 0 and 'there was nothing to undo' or 'undone in ' .. table.concat(paths, ', '))
end

---@async
---@param change warpweft.Change
local function compare(change)
  diff.open(change.path, {
    { title = change.path .. ' before', version = change.before },
    { title = 'After the change by ' .. text.names(change.authors, ' or '), version = change.after },
  }, {})
end

---@async
---@param change warpweft.Change
local function undo_change(change)
  M.undo({ changeId = change.id })
end

---@async
---@param change warpweft.Change
local function undo_agent(change)
  local author = #change.authors == 1 and change.authors[1].threadId
  M.undo({ threadId = author or task.fail('this change is not the work of one agent') })
end

---@async
---@param change warpweft.Change
local function restore(change)
  local version = change.before or task.fail(change.path .. ' did not exist before this change')
  server.call('change/restore', { path = change.path, version = version })
  text.tell('restored ' .. change.path)
end

---@async
local function load_more()
  query.pages = query.pages + 1
  load()
end

---@param work async fun(change: warpweft.Change)
---@param takes_heading? boolean
---@return fun()
local function on_line(work, takes_heading)
  return function()
    local row = vim.fn.line('.')
    local change = changes[row]
    team.act(function()
      if not change or (rows[row] ~= change.id and not takes_heading) then
        task.fail('move the cursor to a change')
      end
      work(change)
    end)
  end
end

---@type warpweft.Key[]
local keys = {
  { '<CR>', 'Compare before and after', on_line(compare) },
  { 'u', 'Undo this change', on_line(undo_change) },
  { 'U', "Undo all of this agent's changes", on_line(undo_agent, true) },
  { 'R', 'Restore the file as it was before this change', on_line(restore) },
  {
    'gO',
    'Load earlier changes',
    function()
      team.act(load_more)
    end,
  },
  view.close_key,
}

---@async
---@param thread_id? string Only this agent's.
function M.show(thread_id)
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf = view.buffer('changes', keys)
    vim.bo[buf].filetype = 'warpweft-changes'
  end
  query = { threadId = thread_id, pages = 1 }
  load()
  local win = view.window(buf) or api.nvim_open_win(buf, false, { split = 'below', win = -1, height = 12 })
  local winbar = ' Changes%=%#WarpweftMuted#<CR> diff · u undo · U undo agent · R restore '
  view.dress(win, { wrap = false, cursorline = true, foldenable = false, winbar = winbar, statusline = ' ' })
  api.nvim_set_current_win(win)
end

events.on(
  'change/recorded',
  events.throttled(function()
    if server.client and buf and #vim.fn.win_findbuf(buf) > 0 then
      task.run(load)
    end
  end)
)

return M
