-- A Chat Completions server whose every answer is given by the test, to the agent that the test names.

local Model = {}
Model.__index = Model

local Request = {}
Request.__index = Request

function Request:send(delta, finish)
  if not self.has_head then
    self.has_head = true
    self.socket:write('HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n')
  end
  local chunk = { choices = { { index = 0, delta = delta, finish_reason = finish } } }
  chunk.usage = finish and { prompt_tokens = 100, completion_tokens = 20 }
  self.socket:write('data: ' .. vim.json.encode(chunk) .. '\n\n')
  if finish then
    self.socket:write('data: [DONE]\n\n')
    self.socket:shutdown()
  end
end

function Request:stream(text)
  self:send({ content = text })
end

function Request:say(text)
  self:send({ content = text }, 'stop')
end

local calls = 0

--- Takes a tool's name and its arguments, for each call.
function Request:call(...)
  local given, list = { ... }, {}
  for at = 1, #given, 2 do
    calls = calls + 1
    local call = { name = given[at], arguments = vim.json.encode(given[at + 1]) }
    table.insert(list, { index = #list, id = 'call_' .. calls, type = 'function', ['function'] = call })
  end
  self:send({ tool_calls = list }, 'tool_calls')
end

function Request:reply(status, body)
  self.socket:write(('HTTP/1.1 %d Mock\r\nconnection: close\r\n\r\n%s'):format(status, vim.json.encode(body)))
  self.socket:shutdown()
end

--- The text of the latest message or tool result.
function Request:last()
  return self.body.messages[#self.body.messages].content
end

function Model.start()
  local self = setmetatable({ requests = {}, handles = {} }, Model)
  local listener = vim.uv.new_tcp()
  table.insert(self.handles, listener)
  listener:bind('127.0.0.1', 0)
  listener:listen(64, function()
    local socket, received = vim.uv.new_tcp(), ''
    table.insert(self.handles, socket)
    listener:accept(socket)
    socket:read_start(function(_, data)
      received = received .. (data or '')
      local head, body = received:match('^(.-)\r\n\r\n(.*)$')
      if data and head and #body >= tonumber(head:match('content%-length: (%d+)') or 0) then
        local request = setmetatable({ socket = socket, raw = body }, Request)
        if vim.startswith(head, 'GET /v1/models') then
          return request:reply(200, { data = { { id = 'big' }, { id = 'small' } } })
        elseif not vim.startswith(head, 'POST /v1/chat/completions') then
          return request:reply(404, { error = { message = 'no such path' } })
        end
        request.agent, request.body = head:match('x%-warpweft%-agent: (%S+)'), vim.json.decode(body)
        table.insert(self.requests, request)
      end
    end)
  end)
  self.url = ('http://127.0.0.1:%d/v1'):format(listener:getsockname().port)
  return self
end

--- Waits for the agent's next request.
function Model:next(agent)
  local found
  vim.wait(30000, function()
    found = vim.iter(ipairs(self.requests)):find(function(_, request)
      return request.agent == agent
    end)
    return found ~= nil
  end, 5)
  return table.remove(self.requests, assert(found, agent .. ' sent no request'))
end

function Model:stop()
  for _, handle in ipairs(self.handles) do
    handle:close()
  end
end

return Model
