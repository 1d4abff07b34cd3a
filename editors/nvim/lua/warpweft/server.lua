-- The one `warpweft serve` process, run by the built-in LSP client. Every request ends in a result or an error.

local config = require('warpweft.config')
local events = require('warpweft.events')
local task = require('warpweft.task')
local text = require('warpweft.text')

local M = {}

--- Answers to the server's requests, by method. Each runs in a coroutine.
---@type table<string, async fun(params: any): table>
M.handlers = {}

--- Set while the server is ready.
---@type vim.lsp.Client?
M.client = nil

--- The workspace, with symlinks resolved.
---@type string
M.root = nil

--- Whether the server ended without being asked to.
M.has_died = false

--- What waits on the process that is starting or running.
---@class warpweft.Process
---@field waiting table<fun(failure?: warpweft.Error), true>
---@field started fun(failure?: warpweft.Error)[]
---@field is_stopping? boolean
---@field failure? warpweft.Error

---@type warpweft.Process?
local process

---@generic T
---@param value T
---@return T
local function without_nulls(value)
  for key, field in pairs(type(value) == 'table' and value or {}) do
    if field == vim.NIL then
      value[key] = nil
    else
      without_nulls(field)
    end
  end
  return value
end

---@param ended warpweft.Process
---@param code integer
---@param signal integer
local function on_exit(ended, code, signal)
  local cause = signal ~= 0 and 'signal ' .. signal or 'exit code ' .. code
  local was_ready = M.client ~= nil
  process, M.client, M.has_died = nil, nil, was_ready and not ended.is_stopping
  local failure = ended.failure
    or was_ready and { message = ('the server ended (%s). Run :Warpweft restart'):format(cause) }
    or {
      message = ('the server did not start (%s). See :help lsp-log'):format(cause),
    }
  events.emit('stopped')
  events.status_changed()
  if M.has_died and not next(ended.waiting) and vim.v.exiting == vim.NIL then
    text.tell(failure.message, vim.log.levels.WARN)
  end
  for _, done in ipairs(vim.list_extend(vim.tbl_keys(ended.waiting), ended.started)) do
    done(failure)
  end
end

--- Sits between the LSP client and the process. Left alone, the client would answer a refused
--- `initialize` with a stack trace, and report an exit a second time.
---@param cmd string[]
---@param this warpweft.Process
---@param client vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function spawn(cmd, this, client)
  local rpc = vim.lsp.rpc.start(cmd, {
    notification = function(method, params)
      if method == 'textDocument/publishDiagnostics' or method == '$/progress' then
        client.notification(method, params)
      else
        events.emit(method, without_nulls(params))
      end
    end,
    server_request = function(method, params)
      if M.handlers[method] then
        return M.handlers[method](without_nulls(params))
      end
      return client.server_request(method, params)
    end,
    on_error = client.on_error,
    on_exit = function(code, signal)
      client.on_exit(0, 0)
      vim.schedule(function()
        on_exit(this, code, signal)
      end)
    end,
  }, { cwd = M.root })
  local request = rpc.request
  rpc.request = function(method, params, callback, ...)
    this.is_stopping = this.is_stopping or method == 'shutdown'
    return request(method, params, function(failure, ...)
      if failure and method == 'initialize' then
        this.failure = { message = failure.message }
        rpc.terminate()
      else
        callback(failure, ...)
      end
    end, ...)
  end
  return rpc
end

---@return warpweft.Process
local function launch()
  local options = config.get()
  if vim.fn.executable(options.cmd[1]) == 0 then
    task.fail(('cannot run `%s`. See :help warpweft-install'):format(options.cmd[1]))
  end
  M.root = M.root or assert(vim.uv.fs_realpath(vim.fs.normalize(options.root or vim.fn.getcwd())))
  local this = { waiting = {}, started = {} }
  local id = vim.lsp.start({
    name = 'warpweft',
    root_dir = M.root,
    cmd = function(dispatchers)
      return spawn(options.cmd, this, dispatchers)
    end,
    capabilities = { experimental = { bufferSave = true, editOpenBuffers = true } },
    -- Neovim's incremental changes take every file to end with a newline.
    flags = { allow_incremental_sync = false },
    on_init = function(client)
      M.client, M.has_died = client, false
      events.emit('started')
      events.status_changed()
      while #this.started > 0 do
        table.remove(this.started, 1)()
      end
    end,
  }, {
    attach = false,
    silent = true,
    reuse_client = function()
      return false
    end,
  })
  if not id then
    task.fail(('cannot run `%s` in %s'):format(options.cmd[1], M.root))
  end
  return this
end

--- Starts the server unless it runs.
---@async
function M.start()
  if not M.client then
    process = process or launch()
    local failure = task.wait(function(done)
      table.insert(process.started, done)
    end)
    if failure then
      error(failure)
    end
  end
end

---@async
function M.stop()
  local client, this = M.client, process
  if client and this then
    this.is_stopping = true
    task.wait(function(done)
      this.waiting[done] = true
      client:stop(10000)
    end)
  end
end

--- Sends the typing that the LSP client is holding back, as any notification makes it do, even this one
--- that changes nothing. Turning the debounce off would do so for other servers too.
function M.flush()
  if M.client then
    M.client:notify('$/setTrace', { value = 'off' })
  end
end

---@async
---@param method string
---@param params? table
---@return warpweft.Error? failure
---@return any result
function M.try(method, params)
  local client, this = M.client, process
  if not (client and this) then
    return { message = 'the server is not running. Run :Warpweft restart' }
  end
  M.flush()
  local failure, result = task.wait(function(done)
    this.waiting[done] = true
    client:request(method --[[@as any]], next(params or {}) and params or vim.empty_dict(), function(...)
      this.waiting[done] = nil
      done(...)
    end)
  end)
  return failure, without_nulls(result)
end

--- An error reply ends the task.
---@async
---@param method string
---@param params? table
---@return any
function M.call(method, params)
  local failure, result = M.try(method, params)
  if failure then
    error(failure)
  end
  return result
end

--- Every page of a list.
---@async
---@param method string
---@param params? table
---@return any[]
function M.list(method, params)
  local rows, cursor = {}, nil
  repeat
    local page = M.call(method, vim.tbl_extend('force', params or {}, { limit = 1000, cursor = cursor }))
    vim.list_extend(rows, page.data)
    cursor = page.nextCursor
  until not cursor
  return rows
end

return M
