-- Keeps file buffers, the server and the disk in step, without a prompt and without moving the cursor off its text.

local content = require('warpweft.content')
local events = require('warpweft.events')
local merge = require('warpweft.merge')
local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')

local api = vim.api
local M = {}

--- The server ignores a larger buffer.
local MAX_BYTES = 8 * 1024 * 1024

---@class warpweft.Document
---@field path string In the workspace.
---@field base string[] Its lines when it last agreed with the disk.
---@field is_new boolean Whether it was opened before its file existed.
---@field postponed? warpweft.Change A write to catch up with once its command has ended.
---@field untyped_tick? integer Its changedtick while it differs from the disk only by the server's edit.

--- By buffer.
---@type table<integer, warpweft.Document>
local attached = {}

--- By buffer, for those that were given another name.
---@type table<integer, string>
local first_uris = {}

--- The buffer's path in the workspace, if it is a file there.
---@param buf integer
---@return string?
function M.path(buf)
  local name = api.nvim_buf_get_name(buf)
  if name ~= '' and vim.bo[buf].buftype == '' and vim.fn.isdirectory(name) == 0 then
    return vim.fs.relpath(server.root, vim.fn.resolve(name))
  end
end

---@param buf integer
local function attach(buf)
  local path = server.client and api.nvim_buf_is_loaded(buf) and M.path(buf)
  attached[buf] = nil
  if path then
    attached[buf] = {
      path = path,
      base = vim.bo[buf].modified and content.lines_on_disk(buf) or content.lines(buf),
      is_new = not vim.uv.fs_stat(api.nvim_buf_get_name(buf)),
    }
    if api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_BYTES then
      vim.lsp.buf_attach_client(buf, server.client.id)
    end
  end
end

---@param buf integer
---@return boolean
local function is_shared(buf)
  return server.client ~= nil and vim.lsp.buf_is_attached(buf, server.client.id)
end

--- Makes `edit` one undo step of its own, in the middle of an insert too.
---@param buf integer
---@param edit fun()
local function as_undo_step(buf, edit)
  local function close_step()
    api.nvim_buf_call(buf, function()
      vim.cmd('let &l:undolevels = &l:undolevels')
    end)
  end
  close_step()
  edit()
  close_step()
end

--- A buffer with no typing in it follows its file, even when it is read-only or unmodifiable.
---@param buf integer
---@return boolean
local function is_untyped(buf)
  return not vim.bo[buf].modified or attached[buf].untyped_tick == vim.b[buf].changedtick
end

---@param buf integer
---@param work fun()
local function unlocked(buf, work)
  local options = vim.bo[buf]
  local readonly, modifiable = options.readonly, options.modifiable
  options.readonly, options.modifiable = false, true
  work()
  options.readonly, options.modifiable = readonly, modifiable
end

--- Skips `BufWritePre`, where a formatter would rewrite the line that the user is typing.
---@param buf integer
---@return boolean
local function save(buf)
  local saved = false
  if (is_untyped(buf) or not vim.bo[buf].readonly) and content.fits_encoding(buf) then
    server.flush()
    api.nvim_buf_call(buf, function()
      unlocked(buf, function()
        local fixeol = vim.bo.fixeol
        vim.bo.fixeol = false
        saved = pcall(api.nvim_command, 'silent noautocmd lockmarks write! ++p')
        vim.bo.fixeol = fixeol
      end)
      if saved then
        api.nvim_exec_autocmds('BufWritePost', { buffer = buf, modeline = false })
      end
    end)
  end
  return saved
end

--- Neovim keeps line numbers over a reload. This keeps cursors and marks on their text.
---@param buf integer
local function reload(buf)
  local before, marks, views = content.lines(buf), vim.fn.getmarklist(buf), {}
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    views[win] = api.nvim_win_call(win, vim.fn.winsaveview)
  end
  local options = vim.bo[buf]
  local modeline, autoread = options.modeline, options.autoread
  options.modeline, options.autoread = false, true
  if attached[buf].is_new then
    -- `:checktime` would ask about it, whatever 'autoread' says.
    api.nvim_buf_call(buf, function()
      vim.cmd('silent! keepalt edit')
    end)
  else
    vim.cmd.checktime({ tostring(buf), mods = { emsg_silent = true } })
  end
  options.modeline, options.autoread = modeline, autoread

  local after = content.lines(buf)
  local hunks = merge.hunks(before, after)
  ---@param line integer
  ---@return integer
  local function moved(line)
    return math.min(merge.moved(line - 1, hunks) + 1, #after)
  end
  for win, view in pairs(views) do
    view.lnum, view.topline = moved(view.lnum), view.topline == 1 and 1 or moved(view.topline)
    api.nvim_win_call(win, function()
      vim.fn.winrestview(view)
    end)
  end
  for _, mark in ipairs(marks) do
    if mark.mark:match("^'%l$") then
      api.nvim_buf_set_mark(buf, mark.mark:sub(2), moved(mark.pos[2]), mark.pos[3] - 1, {})
    end
  end
end

--- For a write that went to disk under unsaved typing, such as a command's that crossed the first keystroke.
--- Lines that clash stay the user's, and the save makes the server keep the others as a conflict.
---@async
---@param buf integer
local function catch_up(buf)
  local base, disk = attached[buf].base, content.lines_on_disk(buf)
  if disk and not vim.deep_equal(base, disk) and vim.bo[buf].modifiable then
    as_undo_step(buf, function()
      for _, hunk in ipairs(merge.rebased(base, content.lines(buf), disk)) do
        api.nvim_buf_set_lines(buf, hunk.start, hunk.stop, false, hunk.lines)
      end
    end)
    attached[buf].base = disk
    -- A reply shows that the server has the merged text, without which it would misread the save.
    server.try('server/status')
    if
      attached[buf]
      and vim.bo[buf].modified
      and vim.deep_equal(attached[buf].base, content.lines_on_disk(buf))
    then
      save(buf)
    end
  end
end

---@param uri string
---@return integer?
local function buffer_at(uri)
  return vim.iter(vim.tbl_keys(attached)):find(function(buf)
    return vim.uri_from_bufnr(buf) == uri
  end)
end

---@param params lsp.ApplyWorkspaceEditParams
---@return lsp.ApplyWorkspaceEditResult
server.handlers['workspace/applyEdit'] = function(params)
  local edits = {}
  for _, change in ipairs(params.edit.documentChanges) do
    local buf = buffer_at(change.textDocument.uri)
    if
      not (
        buf
        and (vim.bo[buf].modifiable or is_untyped(buf))
        and vim.lsp.util.buf_versions[buf] == change.textDocument.version
      )
    then
      server.flush()
      return { applied = false }
    end
    edits[buf] = change.edits
  end
  for buf, list in pairs(edits) do
    local was_untyped = is_untyped(buf)
    as_undo_step(buf, function()
      unlocked(buf, function()
        content.apply(buf, list)
      end)
    end)
    attached[buf].untyped_tick = was_untyped and vim.b[buf].changedtick or nil
    -- The server's edit includes what the disk has gained.
    attached[buf].base = content.lines_on_disk(buf) or attached[buf].base
  end
  server.flush()
  return { applied = true }
end

---@param params { uri: string }
---@return { saved: boolean }
server.handlers['buffer/save'] = function(params)
  local buf = buffer_at(params.uri)
  return { saved = buf ~= nil and save(buf) }
end

--- The server merges a command's write when the command ends. If it found that write in the buffer already,
--- right beside typing, it would take the two for one change that clashes with the disk.
---@param buf integer
---@param change warpweft.Change
---@return boolean
local function must_wait(buf, change)
  local is_running = vim.iter(change.authors):any(function(author)
    return vim.iter(author.threadId and team.live[author.threadId] or {}):any(function(item)
      return item.id == author.itemId
    end)
  end)
  local disk = is_running and content.lines_on_disk(buf)
  return disk and merge.has_neighbours(attached[buf].base, content.lines(buf), disk) or false
end

---@param buf integer
---@param change warpweft.Change
local function follow(buf, change)
  if not attached[buf] then
    return
  elseif vim.bo[buf].modified then
    if change.cause == 'write' or change.authors[1].kind == 'external' then
      attached[buf].postponed = nil
    elseif must_wait(buf, change) then
      attached[buf].postponed = change
    else
      task.run(catch_up, buf)
    end
  elseif vim.fn.getcmdwintype() == '' then
    reload(buf)
  else
    -- No buffer can be reloaded while the command-line window is in use.
    api.nvim_create_autocmd('CmdwinLeave', {
      once = true,
      callback = vim.schedule_wrap(function()
        follow(buf, change)
      end),
    })
  end
end

events.on('change/recorded', function(params)
  ---@type table<string, warpweft.Change>
  local latest = {}
  for _, change in ipairs(params.changes) do
    latest[change.path] = change
  end
  for _, buf in ipairs(vim.tbl_keys(attached)) do
    local change = attached[buf] and latest[attached[buf].path]
    if change then
      follow(buf, change)
    end
  end
end)

for _, name in ipairs({ 'item/completed', 'turn/completed' }) do
  events.on(name, function()
    for _, buf in ipairs(vim.tbl_keys(attached)) do
      local change = attached[buf] and attached[buf].postponed
      if change then
        attached[buf].postponed = nil
        follow(buf, change)
      end
    end
  end)
end

events.on('started', function()
  vim.tbl_map(attach, api.nvim_list_bufs())
end)

local group = api.nvim_create_augroup('warpweft.documents', {})
api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost', 'BufFilePost' }, {
  group = group,
  callback = function(event)
    attach(event.buf)
  end,
})
api.nvim_create_autocmd('BufUnload', {
  group = group,
  callback = function(event)
    attached[event.buf], first_uris[event.buf] = nil, nil
  end,
})
-- The LSP client reports a new name only at the next save.
api.nvim_create_autocmd('BufFilePre', {
  group = group,
  callback = function(event)
    if is_shared(event.buf) then
      first_uris[event.buf] = first_uris[event.buf] or vim.uri_from_bufnr(event.buf)
      vim.lsp.buf_detach_client(event.buf, server.client.id)
    end
  end,
})
-- At a reload it closes the buffer's first name, which may be another buffer's by now.
api.nvim_create_autocmd('FileChangedShellPost', {
  group = group,
  callback = function(event)
    local other = first_uris[event.buf] and buffer_at(first_uris[event.buf])
    if other and is_shared(other) then
      vim.lsp.buf_detach_client(other, server.client.id)
      vim.lsp.buf_attach_client(other, server.client.id)
    end
  end,
})
-- Nor does it report the final newline that a save adds, so that the save would seem to be another program's.
api.nvim_create_autocmd('BufWritePre', {
  group = group,
  callback = function(event)
    local buf, options = event.buf, vim.bo[event.buf]
    if is_shared(buf) and options.fixeol and not (options.eol or options.binary) then
      options.eol = true
      server.client:notify('textDocument/didChange', {
        textDocument = { uri = vim.uri_from_bufnr(buf), version = vim.lsp.util.buf_versions[buf] },
        contentChanges = { { text = content.text(buf) } },
      })
    end
  end,
})
-- The server must hear at once that a file's current version is now its buffer, and of text before its save.
api.nvim_create_autocmd({ 'BufModifiedSet', 'BufWritePre' }, {
  group = group,
  callback = function(event)
    if attached[event.buf] then
      server.flush()
    end
  end,
})

return M
