-- The column at the side: one agent's chat, and below it the prompt that writes to that agent.

local chat = require('warpweft.chat')
local config = require('warpweft.config')
local documents = require('warpweft.documents')
local events = require('warpweft.events')
local server = require('warpweft.server')
local task = require('warpweft.task')
local team = require('warpweft.team')
local text = require('warpweft.text')
local view = require('warpweft.view')

local api = vim.api
local M = {}

local PROMPT_HEIGHT = 6

--- The agent that is shown. Nil before a thread's first message.
---@type string?
M.target = nil

---@type integer?, integer?
local chat_buf, prompt_buf

--- Files and selections that go with the next message.
---@type warpweft.Input[]
local context = {}

local is_sending = false

---@param name string
---@return fun()
local function command(name)
  return function()
    vim.cmd.Warpweft(name)
  end
end

---@type warpweft.Key[]
local shared_keys = {
  { '<C-c>', 'Interrupt this agent', command('interrupt') },
  { 'gs', 'Stop the whole team', command('stop') },
  { 'gA', 'Show the agents', command('tree') },
  { 'ga', 'Answer an approval', command('approve') },
  {
    'q',
    'Close the panel',
    function()
      M.close()
    end,
  },
}

--- Opens the panel, ready for typing.
function M.compose()
  M.open()
  if not vim.startswith(vim.fn.mode(), 'i') then
    vim.cmd.startinsert({ bang = true })
  end
end

---@type warpweft.Key[]
local chat_keys = {
  { 'i', 'Write to this agent', M.compose },
  {
    '<CR>',
    'Open or close a fold',
    function()
      vim.cmd('silent! normal! za')
    end,
  },
  {
    '-',
    "Show the parent's chat",
    function()
      local agent = team.agents[M.target]
      M.show(agent and agent.parentId or M.target)
    end,
  },
  unpack(shared_keys),
}

local function draw_bars()
  local agent, chat_win, prompt_win = team.agents[M.target], view.window(chat_buf), view.window(prompt_buf)
  if chat_win then
    local model = team.choice.model or team.thread and team.thread.model
    local facts = agent and { agent.path, agent.status, text.tokens(agent.usage) } or { 'New thread' }
    facts[#facts + 1] = not (agent and agent.parentId) and model or nil
    vim.wo[chat_win][0].winbar = ' ' .. text.bar(table.concat(facts, ' · '))
  end
  if prompt_win then
    local title = (team.is_working(agent) and 'Steer ' or 'Message ') .. (agent and agent.path or '/root')
    for _, part in ipairs(context) do
      local range = part.startLine and (':%d-%d'):format(part.startLine, part.endLine) or ''
      title = ('%s + %s%s'):format(title, part.path, range)
    end
    vim.wo[prompt_win][0].winbar = (' %s%%<%%=%%#WarpweftMuted# CTRL-S sends '):format(text.bar(title))
  end
end

--- Sends a message, with the context that was added, to the agent that is shown.
---@async
---@param message string
function M.send(message)
  if vim.trim(message) == '' then
    task.fail('write a message first')
  end
  -- The next message may be sent before this one has arrived, and takes only what is added from now on.
  local taken = context
  context = {}
  local ok, result = pcall(team.send, M.target, { { type = 'text', text = message }, unpack(taken) })
  if not ok then
    context = vim.list_extend(taken, context)
    draw_bars()
    error(result, 0)
  elseif result then
    chat.note(M.target, 'For its next step: ' .. text.brief(message, 60), 'WarpweftMuted')
  end
  draw_bars()
  local win = view.window(chat_buf)
  if win then
    chat.get(M.target, chat_keys).transcript:scroll_to_end(win)
  end
end

--- Leaves the prompt's Insert mode before an error is shown, since "-- INSERT --" and its removal would erase it.
---@async
function M.stop_typing()
  if api.nvim_get_current_buf() == prompt_buf then
    vim.cmd.stopinsert()
    if vim.startswith(vim.fn.mode(), 'i') then
      task.wait(function(done)
        api.nvim_create_autocmd(
          'ModeChanged',
          { pattern = 'i*:n', once = true, callback = vim.schedule_wrap(done) }
        )
      end)
    end
  end
end

--- The draft leaves the prompt only once the server has stored it.
local function submit()
  local buf = api.nvim_get_current_buf()
  local draft = table.concat(api.nvim_buf_get_lines(buf, 0, -1, true), '\n')
  if is_sending then
    return
  end
  is_sending = true
  task.run(function()
    local ok, failure = pcall(function()
      team.connect()
      M.send(draft)
    end)
    is_sending = false
    if not ok then
      M.stop_typing()
      error(failure)
    end
    local now = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), '\n')
    if vim.startswith(now, draft) then
      api.nvim_buf_set_lines(buf, 0, -1, true, vim.split(now:sub(#draft + 1), '\n'))
    end
  end)
end

local function drop_context()
  context = {}
  draw_bars()
end

---@return integer
local function prompt()
  if not (prompt_buf and api.nvim_buf_is_loaded(prompt_buf)) then
    prompt_buf = view.buffer('prompt', {
      { '<CR>', 'Send', submit },
      { 'gx', 'Drop the added files and selections', drop_context },
      unpack(shared_keys),
    })
    vim.keymap.set({ 'n', 'i' }, '<C-s>', submit, { buffer = prompt_buf, desc = 'Send' })
    local options = vim.bo[prompt_buf]
    options.modifiable, options.undolevels, options.filetype = true, vim.go.undolevels, 'warpweft-prompt'
  end
  return prompt_buf
end

---@param win integer
local function fill(win)
  local transcript = chat.get(M.target, chat_keys).transcript
  chat_buf = transcript.buf
  api.nvim_win_set_buf(win, chat_buf)
  view.dress(win, {
    wrap = true,
    linebreak = true,
    smoothscroll = true,
    winfixwidth = true,
    foldmethod = 'manual',
    foldtext = '',
    foldlevel = 0,
    foldenable = true,
    fillchars = 'fold: ,eob: ',
    winhighlight = 'Folded:Normal',
    statusline = " warpweft%=%{v:lua.require'warpweft'.statusline()} ",
  })
  transcript:refold(win)
  transcript:scroll_to_end(win)
end

--- Opens the panel if need be, without moving the cursor. Returns the chat's window.
---@param id? string The agent to show.
---@return integer
function M.show(id)
  local options, win = config.get(), view.window(chat_buf)
  M.target = id
  if not win then
    view.close(view.window(prompt_buf))
    local width = math.min(options.width, math.floor(vim.o.columns / 2))
    win = api.nvim_open_win(
      chat.get(id, chat_keys).transcript.buf,
      false,
      { split = options.side, win = -1, width = width }
    )
    fill(win)
  elseif chat.get(id, chat_keys).transcript.buf ~= chat_buf then
    fill(win)
  end
  if not view.window(prompt_buf) then
    local below = api.nvim_open_win(prompt(), false, { split = 'below', win = win, height = PROMPT_HEIGHT })
    view.dress(below, {
      wrap = true,
      linebreak = true,
      winfixheight = true,
      foldenable = false,
      fillchars = 'eob: ',
      statusline = ' ',
    })
  end
  draw_bars()
  return win
end

--- Opens the panel with the cursor in the prompt.
function M.open()
  M.show(M.target)
  api.nvim_set_current_win(assert(view.window(prompt_buf)))
end

---@return boolean
function M.is_open()
  return view.window(chat_buf) ~= nil
end

function M.close()
  events.emit('panel closing')
  view.close(view.window(prompt_buf))
  view.close(view.window(chat_buf))
end

--- Adds a file, or some lines of a buffer, to the next message.
---@param buf integer
---@param range? [integer, integer]
function M.add(buf, range)
  local path = documents.path(buf)
  if range then
    table.insert(context, {
      type = 'selection',
      path = path or vim.fn.bufname(buf),
      startLine = range[1],
      endLine = range[2],
      text = table.concat(api.nvim_buf_get_lines(buf, range[1] - 1, range[2], false), '\n'),
    })
  else
    local file = path or task.fail(('this is no file in %s. Add its lines with a range'):format(server.root))
    table.insert(context, { type = 'file', path = file })
  end
end

events.on('status', draw_bars)

events.on('thread', function()
  local agent, root = team.agents[M.target], team.thread and team.thread.id
  M.target = agent and agent.rootId == root and M.target or root
  if M.is_open() then
    M.show(M.target)
  end
end)

return M
