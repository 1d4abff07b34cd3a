-- A real Neovim in an 80 by 24 terminal, with a workspace and a model of its own. Tests type keys and read the screen.

local Model = require('tests.model')

local Editor = {}
Editor.__index = Editor

Editor.plugin = vim.fn.getcwd()

local PATIENCE = 30000

local running = {}

local function write(path, text)
  vim.fn.mkdir(vim.fs.dirname(path), 'p')
  vim.fn.writefile(vim.split(text, '\n'), path, 'b')
end

--- `options` may hold `files` for the workspace, and the `init` file's text in place of the usual one.
function Editor.start(options)
  options = options or {}
  local self = setmetatable({ model = Model.start(), folder = vim.fn.tempname() }, Editor)
  table.insert(running, self)
  self.root = self.folder .. '/work'
  vim.fn.mkdir(self.root, 'p')
  for path, text in pairs(options.files or {}) do
    self:write(path, text)
  end
  self:configure('')
  vim.fn.mkdir(self.folder .. '/bin')
  assert(vim.uv.fs_symlink(vim.env.WARPWEFT_BIN, self.folder .. '/bin/warpweft'))
  write(self.folder .. '/init.lua', options.init or ('vim.opt.runtimepath:append(%q)'):format(Editor.plugin))
  self:launch()
  return self
end

function Editor:configure(first_lines)
  local config = '%s\nmodel = "mock/big"\n[providers.mock]\napi = "chat"\nbase_url = "%s"\n'
  write(self.folder .. '/home/config.toml', config:format(first_lines, self.model.url))
end

--- Takes more arguments for Neovim.
function Editor:launch(...)
  local socket = vim.fn.tempname()
  local env = { WARPWEFT_HOME = self.folder .. '/home', HOME = self.folder, LANG = 'C.UTF-8' }
  env.PATH = self.folder .. '/bin:' .. vim.env.PATH
  vim.cmd.enew({ bang = true })
  self.terminal = vim.api.nvim_get_current_buf()
  local command = { vim.v.progpath, '-n', '-u', self.folder .. '/init.lua', '--listen', socket, ... }
  -- The terminal here answers none of the queries that Neovim would wait for.
  vim.list_extend(command, { '--cmd', 'set background=dark notermguicolors' })
  self.job = vim.fn.jobstart(command, { term = true, cwd = self.root, env = env, clear_env = true })
  self:wait('its socket', function()
    local ok, channel = pcall(vim.fn.sockconnect, 'pipe', socket, { rpc = true })
    self.channel = ok and channel or nil
    return ok
  end)
  self.channel_there = vim.rpcrequest(self.channel, 'nvim_get_api_info')[1]
  self:wait_for('vim.v.vim_did_enter == 1')
  self.pid = self:get('vim.fn.getpid()')
end

function Editor:screen()
  return table.concat(vim.api.nvim_buf_get_lines(self.terminal, 0, -1, true), '\n')
end

function Editor:wait(what, is_done)
  local deadline = vim.uv.hrtime() + PATIENCE * 1e6
  while not is_done() do
    if vim.uv.hrtime() > deadline then
      error(('waited in vain for %s, with this on the screen:\n%s'):format(what, self:screen()), 3)
    end
    vim.wait(2)
  end
end

function Editor:type(keys)
  vim.rpcnotify(self.channel, 'nvim_input', keys)
end

function Editor:command(line)
  self:type('<C-\\><C-n>:' .. line:gsub('<', '<lt>') .. '<CR>')
end

--- Evaluates an expression. It fails if the editor shows a prompt, which would take the user's next key.
function Editor:get(expression)
  -- A request would wait for ever behind a prompt, so the answer comes as a notification.
  local ask = 'vim.rpcnotify(..., "nvim_set_var", "answer", { pcall(function() return (%s) end) })'
  vim.g.answer = nil
  vim.rpcnotify(self.channel, 'nvim_exec_lua', ask:format(expression), { self.channel_there })
  self:wait('an answer to ' .. expression, function()
    return vim.g.answer
  end)
  assert(vim.g.answer[1], vim.g.answer[2])
  return vim.g.answer[2]
end

function Editor:wait_for(expression)
  self:wait(expression, function()
    return self:get(expression)
  end)
end

--- Waits until the server has read all that the editor sent, and has answered it. Sends no text that is held back.
function Editor:settle()
  local client = 'require("warpweft.server").client'
  self:get('vim.api.nvim_set_var("settled", false)')
  self:get(client .. '.rpc.request("server/status", vim.empty_dict(), function() vim.g.settled = true end)')
  self:wait_for(('vim.g.settled and next(%s.requests) == nil'):format(client))
end

function Editor:sees(text)
  self:wait(text, function()
    return self:shows(text)
  end)
end

function Editor:no_longer_sees(text)
  self:wait(text .. ' to go', function()
    return not self:shows(text)
  end)
end

function Editor:shows(text)
  return self:screen():find(text, 1, true) ~= nil
end

function Editor:lines()
  return self:get('vim.api.nvim_buf_get_lines(0, 0, -1, true)')
end

function Editor:write(path, text)
  write(self.root .. '/' .. path, text)
end

function Editor:read(path)
  local ok, bytes = pcall(vim.fn.readblob, self.root .. '/' .. path)
  return ok and bytes or nil
end

function Editor:wait_for_file(path, text)
  self:wait(path .. ' to hold ' .. vim.inspect(text), function()
    return self:read(path) == text
  end)
end

--- Sends a message, and returns the root's request.
function Editor:ask(message)
  self:command('Warpweft send ' .. message)
  local request = self.model:next('/root')
  self:settle()
  return request
end

--- Answers a request with tool calls, and returns the same agent's next request.
function Editor:use(request, ...)
  request:call(...)
  return self.model:next(request.agent)
end

--- Has an agent start a child. Returns the next request of each.
function Editor:spawn(request, name)
  local after = self:use(request, 'spawn_agent', { task_name = name, message = 'Be ' .. name })
  return after, self.model:next(request.agent .. '/' .. name)
end

--- Moves to an agent's line in the tree, and presses a key there.
function Editor:in_tree(name, key)
  self:command('Warpweft tree')
  self:wait_for('vim.bo.filetype == "warpweft-tree"')
  self:wait_for(('vim.fn.search(" %s  ", "cw") > 0'):format(name))
  self:type(key)
end

function Editor:server_pid()
  return vim.api.nvim_get_proc_children(self.pid)[1]
end

function Editor:quit()
  local server = self:server_pid()
  pcall(self.command, self, 'qall!')
  if vim.fn.jobwait({ self.job }, 10000)[1] == -1 then
    vim.fn.jobstop(self.job)
  end
  self:wait('the server to end with the editor', function()
    -- A process that has ended but is not yet reaped has no command line.
    local ok, line = pcall(vim.fn.readfile, ('/proc/%s/cmdline'):format(server))
    return not ok or #line == 0
  end)
end

--- Ends every editor, and fails if one of them met a Lua or Vim error.
function Editor.finish()
  while #running > 0 do
    local self = table.remove(running)
    self:type('<Esc><Esc>')
    local _, messages = pcall(self.get, self, 'vim.fn.execute("messages")')
    self:quit()
    self.model:stop()
    assert(not (messages:find('traceback') or messages:find('%f[%w][EW]%d+:')), messages)
  end
end

return Editor
