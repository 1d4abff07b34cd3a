-- Runs Busted inside Neovim. It reports failed tests by throwing a value that is no message.

local ok, failure = pcall(require('busted.runner'), { standalone = false })
if type(failure) == 'string' then
  io.stderr:write(failure, '\n')
end
os.exit(ok and 0 or 1)
