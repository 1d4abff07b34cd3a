-- A real Neovim in a terminal, with a workspace and a model of its own. Tests type keys and read the screen.

local Model = require('tests.model')
local assert = require('luassert')

local Editor = {}
Editor.__index = Editor

Editor.plugin = vim.fn.getcwd()

local running = {}

vim.o.columns, vim.o.lines = 150, 45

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
  write(self.folder .. '/init.lua', options.init or ('vim.opt.runtimepath:append(%q)'):format(Editor.plugin))
  self:launch()
  return self
end

function Editor:configure(first_lines)
  local config = '%s\nmodel = "mock/big"\n[providers.mock]\napi = "chat"\nbase_url = "%s"\n'
  write(self.folder .. '/home/config.toml', config:format(first_lines, self.model.url))
end

function Editor:launch()
  local socket = vim.fn.tempname()
  local env = { WARPWEFT_HOME = self.folder .. '/home', HOME = self.folder, LANG = 'C.UTF-8' }
  env.PATH = vim.fs.dirname(vim.env.WARPWEFT_BIN) .. ':' .. vim.env.PATH
  vim.cmd.enew({ bang = true })
  self.terminal = vim.api.nvim_get_current_buf()
  local command = { vim.v.progpath, '-n', '-u', self.folder .. '/init.lua', '--listen', socket }
  -- The terminal here answers none of the queries that Neovim would wait for.
  vim.list_extend(command, { '--cmd', 'set background=dark notermguicolors' })
  self.job = vim.fn.jobstart(command, { term = true, cwd = self.root, env = env, clear_env = true })
  self:wait('its socket', function()
    return vim.uv.fs_stat(socket)
  end)
  self.channel = vim.fn.sockconnect('pipe', socket, { rpc = true })
  self:wait_for('vim.v.vim_did_enter == 1')
end

function Editor:screen()
  return table.concat(vim.api.nvim_buf_get_lines(self.terminal, 0, -1, true), '\n')
end

function Editor:wait(what, is_done)
  local done = vim.wait(30000, function()
    return is_done() and true or false
  end, 10)
  if not done then
    error(('waited in vain for %s, with this on the screen:\n%s'):format(what, self:screen()), 3)
  end
end

function Editor:type(keys)
  vim.rpcrequest(self.channel, 'nvim_input', keys)
end

function Editor:command(line)
  self:type('<C-\\><C-n>:' .. line:gsub('<', '<lt>') .. '<CR>')
end

--- Evaluates an expression. It fails if the editor shows a prompt, which would take the user's next key.
function Editor:get(expression)
  self:wait('a prompt to go away', function()
    return not vim.rpcrequest(self.channel, 'nvim_get_mode').blocking
  end)
  return vim.rpcrequest(self.channel, 'nvim_exec_lua', 'return ' .. expression, {})
end

function Editor:wait_for(expression)
  self:wait(expression, function()
    local value = self:get(expression)
    return value ~= vim.NIL and value
  end)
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
  return self.model:next('/root')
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
  return self:get('vim.api.nvim_get_proc_children(vim.fn.getpid())')[1]
end

function Editor:quit()
  local server = not vim.rpcrequest(self.channel, 'nvim_get_mode').blocking and self:server_pid()
  self:type('<C-c>')
  self:command('qall!')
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
    assert.is_nil(messages:match('.*traceback.*') or messages:match('.*%f[%w][EW]%d+:.*'))
  end
end

return Editor
