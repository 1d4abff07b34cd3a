local Editor = require('tests.editor')

local function messages(nvim)
  return vim.split(nvim:get('vim.fn.execute("messages")'), '\n', { trimempty = true })
end

describe('the plugin', function()
  after_each(Editor.finish)

  it('loads no module and starts no process until it is used', function()
    local nvim = Editor.start({ files = { ['a.txt'] = 'a\n' } })
    nvim:command('edit a.txt')
    assert.equal('', nvim:get('require("warpweft").statusline()'))
    local loaded = vim.tbl_filter(function(name)
      return name:match('^warpweft.') or name == 'vim.lsp'
    end, nvim:get('vim.tbl_keys(package.loaded)'))
    assert.same({}, loaded)
    assert.same({ 'changes', 'chat' }, nvim:get('vim.fn.getcompletion("Warpweft cha", "cmdline")'))
    assert.is_nil(nvim:server_pid())
    nvim:command('nmap Q <Plug>(warpweft-toggle)')
    nvim:type('Q')
    nvim:sees('New thread')
    assert.is_number(nvim:server_pid())
    nvim:type('Q')
    nvim:no_longer_sees('New thread')
  end)

  for line, message in pairs({
    ['Warpweft frobnicate'] = 'there is no subcommand `frobnicate`',
    ['Warpweft resolve both'] = '`resolve` needs one of: current, proposed',
    ['Warpweft interrupt'] = 'there is no thread yet',
    ['let g:warpweft = #{cmd: ["no-such-binary"]} | Warpweft'] = 'cannot run `no-such-binary`',
    ['let g:warpweft = #{cmd: ["false"]} | Warpweft'] = 'the server did not start (exit code 1)',
    ['let g:warpweft = #{widht: 50} | Warpweft'] = 'vim.g.warpweft has no option `widht`',
    ['lua require("warpweft").setup({ width = "wide" }) vim.cmd.Warpweft()'] = 'width must be a whole number',
  }) do
    it('gives one clear message for :' .. line, function()
      local nvim = Editor.start()
      nvim:command(line)
      nvim:sees(message)
      assert.equal(1, #messages(nvim))
    end)
  end

  it('names the mistake in config.toml, and starts once it is mended', function()
    local nvim = Editor.start()
    nvim:configure('modle = "x"')
    nvim:command('Warpweft')
    nvim:sees('modle')
    nvim:type('<Esc>')
    assert.not_matches('quit with', table.concat(messages(nvim)))
    nvim:configure('')
    nvim:ask('Hello'):say('Mended.')
    nvim:sees('Mended.')
  end)

  it('keeps the draft when the message is refused', function()
    local nvim = Editor.start()
    nvim:command('Warpweft model nowhere/x')
    nvim:command('Warpweft')
    nvim:sees('Message /root')
    nvim:type('A long draft<C-s>')
    nvim:sees('warpweft: ')
    nvim:type('<Esc>')
    assert.same({ 'A long draft' }, nvim:lines())
  end)

  it('says once that the server died, and a restart resumes the thread', function()
    local nvim = Editor.start({ files = { ['a.txt'] = 'one\n' } })
    nvim:command('edit a.txt')
    local root = nvim:spawn(nvim:ask('Remember the plums'), 'child')
    root:call('shell', { command = 'true', unsandboxed = true })
    nvim:sees('1 approval waiting')
    nvim:command('messages clear')
    nvim:settle()
    vim.uv.kill(nvim:server_pid(), 'sigkill')
    nvim:sees('warpweft stopped')
    nvim:no_longer_sees('approval waiting')
    assert.same({ 'warpweft: the server ended (signal 9). Run :Warpweft restart' }, messages(nvim))

    nvim:type('A typed meanwhile')
    nvim:command('Warpweft restart')
    nvim:sees('restarted')
    nvim:sees('■ child  interrupted')
    nvim:sees('▸ shell true (no result)')
    local request = nvim:ask('Go on')
    assert.matches('Remember the plums', request.raw)
    request = nvim:use(request, 'read_file', { path = 'a.txt' })
    assert.matches('one typed meanwhile', request:last())

    nvim:sees('/root · running')
    local before = nvim:server_pid()
    nvim:command('Warpweft restart')
    nvim:sees('/root · interrupted')
    nvim:sees('restarted')
    assert.not_equal(before, nvim:server_pid())
    nvim:ask('And on'):say('Still here.')
    nvim:sees('Still here.')
  end)

  it('reports its health', function()
    local nvim = Editor.start()
    nvim:command('checkhealth warpweft')
    nvim:sees('OK model: mock/big')
    nvim:sees('database')
    nvim:quit()
    nvim:launch()
    nvim:command('let g:warpweft = #{cmd: ["no-such-binary"]} | checkhealth warpweft')
    nvim:sees('ERROR cannot run `no-such-binary`')
  end)

  it('has current help tags, with one for each subcommand, mapping and event', function()
    local copy = vim.fn.tempname()
    vim.fn.mkdir(copy)
    vim.fn.filecopy('doc/warpweft.txt', copy .. '/warpweft.txt')
    vim.cmd.helptags(copy)
    local tags = vim.fn.readblob('doc/tags')
    assert.equal(vim.fn.readblob(copy .. '/tags'), tags)

    local nvim = Editor.start()
    local wanted = vim.tbl_map(function(name)
      return ':Warpweft-' .. name
    end, nvim:get('vim.fn.getcompletion("Warpweft ", "cmdline")'))
    vim.list_extend(
      wanted,
      vim.iter(nvim:get('vim.fn.execute("map <Plug>")'):gmatch('<Plug>%(warpweft.-%)')):totable()
    )
    vim.list_extend(
      wanted,
      vim.iter(vim.fn.readblob('lua/warpweft/events.lua'):gmatch('Warpweft%a+')):totable()
    )
    for _, tag in ipairs(wanted) do
      assert.is_truthy(tags:find(tag .. '\t', 1, true), tag)
    end
  end)

  it("installs with the manual's vim.pack steps", function()
    local repository = vim.fn.tempname()
    local script =
      [[mkdir -p "$0/editors" && cp -r . "$0/editors/nvim" && cd "$0" && git init -q && git add . &&
      git -c user.name=test -c user.email=test@example.com commit -qm test]]
    assert.equal(0, vim.system({ 'sh', '-c', script, repository }):wait().code)
    local steps = vim.fn.readblob('../../docs/neovim.md'):match('```lua\n(vim%.pack%.add.-)```')
    assert.is_truthy(vim.fn.readblob('doc/warpweft.txt'):gsub('%s', ''):find(steps:gsub('%s', ''), 1, true))
    local agree = 'vim.fn.confirm = function() return 1 end\n'
    local nvim = Editor.start({ init = agree .. steps:gsub('/path/to/warpweft', repository) })
    nvim:ask('Hello'):say('Installed.')
    nvim:sees('Installed.')
    nvim:command('help warpweft')
    nvim:sees('warpweft.txt')
  end)
end)
