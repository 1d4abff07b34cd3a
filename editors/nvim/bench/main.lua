-- Prints the plugin's two speed ratios, from a real Neovim in a terminal. Exits with 1 if one misses its target.

package.path = './?.lua;' .. package.path
local Editor = require('tests.editor')

local STARTS, ROUNDS, BATCH, LONG = 41, 11, 40, 5000

---@param values number[]
---@return number
local function median(values)
  table.sort(values)
  return values[math.ceil(#values / 2)]
end

local nvim = Editor.start()

--- The milliseconds spent in the plugin's file and in the whole start, by Neovim's own `--startuptime`.
---@return number own
---@return number whole
local function start_once()
  local log = vim.fn.tempname()
  nvim:quit()
  nvim:launch('--startuptime', log)
  nvim:wait('the log', function()
    return vim.uv.fs_stat(log) and vim.fn.readblob(log):find('Embedded.*NVIM STARTED')
  end)
  local text = vim.fn.readblob(log)
  local own = text:match('([%d.]+) +[%d.]+: sourcing [^\n]*plugin/warpweft.lua')
  return assert(tonumber(own)),
    assert(tonumber(text:match('Embedded.-([%d.]+) +[%d.]+: %-%-%- NVIM STARTED')))
end

local shares, owns = {}, {}
for run = 1, STARTS do
  local own, whole = start_once()
  shares[run], owns[run] = own / (whole - own), own
end
local processes = nvim:server_pid() and 1 or 0

--- Starts a thread with one short turn, and returns its id.
---@return string
local function new_thread()
  nvim:command('Warpweft new')
  nvim:sees('New thread')
  nvim:ask('Hello'):say('Hi.')
  nvim:sees('completed')
  return nvim:get('require("warpweft.panel").target')
end

---@param id string
---@return number
local function time_in(id)
  nvim:get(('require("warpweft.panel").show(%q)'):format(id))
  return nvim:get(('_G.bench.time(%q, %d)'):format(id, BATCH))
end

local long = new_thread()
nvim:get(('rawset(_G, "bench", dofile(%q)) ~= nil'):format(Editor.plugin .. '/bench/append.lua'))
for _ = 1, LONG / 100 do
  nvim:get(('#vim.tbl_map(function() _G.bench.append(%q) end, vim.fn.range(100))'):format(long))
end
local short_times, long_times = {}, {}
for round = 1, ROUNDS do
  short_times[round], long_times[round] = time_in(new_thread()), time_in(long)
end
Editor.finish()

local share, ratio = median(shares), median(long_times) / median(short_times)
io.write(
  ('start: +%.2f%% (%.3f ms), %d processes; target under 2%% and none\n'):format(
    share * 100,
    median(owns),
    processes
  ),
  ('append: %.2fx (%.3f ms at %d items, %.3f ms in a new chat); target at most 2x\n'):format(
    ratio,
    median(long_times),
    LONG,
    median(short_times)
  )
)
os.exit(share < 0.02 and processes == 0 and ratio <= 2 and 0 or 1)
