-- Runs what the user asked for as a coroutine, so that it can wait, and reports a failure once.

local M = {}

--- Ends the running task with a message for the user.
---@param message string
function M.fail(message)
  error({ message = message })
end

---@param work async fun(...)
---@param ... any
function M.run(work, ...)
  coroutine.wrap(function(...)
    local ok, failure = xpcall(work, debug.traceback, ...)
    if not ok then
      local message = type(failure) == 'table' and failure.message or tostring(failure)
      -- An error shown inside a command would be thrown at the command's caller.
      vim.schedule(function()
        vim.notify('warpweft: ' .. message:gsub('[^%C\n]', ' '), vim.log.levels.ERROR)
      end)
    end
  end)(...)
end

--- Waits until `start` has called its argument, and returns what it passed.
---@async
---@param start fun(done: fun(...))
---@return any ...
function M.wait(start)
  local thread = coroutine.running()
  local results, is_waiting
  start(function(...)
    results = vim.F.pack_len(...)
    if is_waiting then
      is_waiting = false
      assert(coroutine.resume(thread))
    end
  end)
  if not results then
    is_waiting = true
    coroutine.yield()
  end
  return vim.F.unpack_len(results)
end

--- Makes a function that runs each piece of work once those given before it have ended or failed.
---@return async fun(work: async fun(): any): any
function M.queue()
  ---@type fun()[]
  local turns = {}
  return function(work)
    M.wait(function(done)
      table.insert(turns, done)
      if #turns == 1 then
        done()
      end
    end)
    local ok, result = pcall(work)
    table.remove(turns, 1)
    if turns[1] then
      vim.schedule(turns[1])
    end
    if not ok then
      error(result, 0)
    end
    return result
  end
end

---@async
---@generic T
---@param prompt string
---@param choices T[]
---@param label? fun(choice: T): string
---@return T?
function M.choose(prompt, choices, label)
  return (
    M.wait(function(done)
      vim.ui.select(choices, { prompt = prompt, format_item = label, kind = 'warpweft' }, done)
    end)
  )
end

return M
