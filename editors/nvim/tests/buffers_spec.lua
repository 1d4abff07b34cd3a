local Editor = require('tests.editor')

local function start(text)
  local nvim = Editor.start({ files = { ['a.txt'] = text } })
  nvim:command('edit a.txt')
  return nvim, nvim:use(nvim:ask('Edit'), 'read_file', { path = 'a.txt' })
end

local function edit(old, new)
  return 'edit_file', { path = 'a.txt', old_text = old, new_text = new }
end

describe('a buffer', function()
  after_each(Editor.finish)

  it("takes an agent's edit on the line being typed, and keeps cursor, marks and undo", function()
    local nvim, request = start('top\n😀 漢字 old 🎉 end\nmarked\n')
    nvim:command('autocmd BufWritePre * let g:formatted = 1')
    nvim:type('Gmak$a 日本👍')
    nvim:sees('日本')
    request = nvim:use(request, edit('top\n😀 漢字 old', 'top\nadded\n😀 漢字 néw 🚀'))
    assert.equal('top\nadded\n😀 漢字 néw 🚀 🎉 end 日本👍\nmarked\n', nvim:read('a.txt'))
    nvim:type('!')
    assert.same({ 'top', 'added', '😀 漢字 néw 🚀 🎉 end 日本👍!', 'marked' }, nvim:lines())
    assert.same({ 4, false }, nvim:get([[{ vim.fn.line("'a"), vim.g.formatted ~= nil }]]))
    assert.matches('👍!', nvim:use(request, 'read_file', { path = 'a.txt' }):last())

    nvim:type('<Esc>uu')
    assert.same({ 'top', '😀 漢字 old 🎉 end 日本👍', 'marked' }, nvim:lines())
    nvim:type('u')
    assert.same({ 'top', '😀 漢字 old 🎉 end', 'marked' }, nvim:lines())
    nvim:command('write')
    nvim:wait_for_file('a.txt', 'top\n😀 漢字 old 🎉 end\nmarked\n')
  end)

  it('loses no key and no edit when both keep coming', function()
    local nvim, request = start('step 0\n\nmine:\n')
    nvim:type('GA')
    local typed = ''
    for step = 1, 25 do
      request:call(edit('step ' .. step - 1, 'step ' .. step))
      for _, key in ipairs({ 'x', '漢', '😀', ' ', 'é', 'y' }) do
        typed = typed .. key
        nvim:type(key)
        nvim:get('vim.fn.mode()')
      end
      request = nvim.model:next('/root')
      assert.not_matches('^Error', request:last())
    end
    nvim:sees('step 25')
    nvim:command('write')
    nvim:wait_for_file('a.txt', 'step 25\n\nmine:' .. typed .. '\n')
    assert.equal('1 working', nvim:get('require("warpweft").statusline()'))
  end)

  it('follows the disk while unmodified, with cursor and marks on their text', function()
    local nvim, request = start('one\ntwo\nthree\n')
    nvim:command('set noautoread modeline')
    nvim:type('Gmak')
    request = nvim:use(request, edit('one', 'vim: set tabstop=3:\nzero\none'))
    nvim:wait_for('vim.fn.line("$") == 5')
    local state = [[{ vim.fn.getline('.'), vim.fn.getline("'a"), vim.bo.modified, vim.bo.tabstop }]]
    assert.same({ 'two', 'three', false, 8 }, nvim:get(state))
    nvim:write('a.txt', 'from outside\n')
    nvim:sees('from outside')
    nvim:type('A, and typed')
    nvim:sees('and typed')
    assert.matches('from outside, and typed', nvim:use(request, 'read_file', { path = 'a.txt' }):last())
  end)

  it("merges a command's write into unsaved typing, with no prompt", function()
    local nvim, request = start('one\ntwo\nthree\n')
    nvim:type('A typed')
    nvim:sees('one typed')
    nvim:use(request, 'shell', { command = 'echo four >> a.txt' })
    nvim:wait_for('vim.fn.line("$") == 4')
    nvim:type('!')
    nvim:command('checktime | write')
    nvim:wait_for_file('a.txt', 'one typed!\ntwo\nthree\nfour\n')
    assert.equal('1 working', nvim:get('require("warpweft").statusline()'))
  end)

  it("keeps a command's write as a conflict where it clashes with typing", function()
    local nvim, request = start('one\ntwo\n')
    nvim:type('A typed')
    nvim:sees('one typed')
    nvim:use(request, 'shell', { command = 'sed -i s/one/uno/ a.txt' })
    nvim:sees('1 conflict')
    assert.same({ 'one typed', 'two' }, nvim:lines())
    nvim:command('Warpweft diff')
    nvim:sees('uno')
  end)

  for before, after in pairs({ ['one\ntwo'] = 'two\nthree\n', ['one\ntwo\n'] = 'two\nthree\n\n' }) do
    it('gains no blank line from an edit at the end of ' .. vim.inspect(before), function()
      local nvim, request = start(before)
      nvim:type('A typed')
      nvim:sees('one typed')
      request = nvim:use(request, edit(before:sub(5), after))
      assert.equal('one typed\n' .. after, nvim:read('a.txt'))
      nvim:type('!')
      nvim:sees('typed!')
      nvim:use(request, edit('three', 'three\nfour'))
      assert.equal('one typed!\n' .. after:gsub('three', 'three\nfour'), nvim:read('a.txt'))
    end)
  end

  it('keeps CRLF, and is edited while hidden or opened later', function()
    local nvim, request = start('one\r\ntwo\r\n')
    nvim:type('A typed')
    nvim:command('edit new/b.txt')
    nvim:type('ionly in the buffer')
    nvim:sees('only in the buffer')
    request = nvim:use(request, edit('two', 'two\nthree'))
    assert.equal('one typed\r\ntwo\r\nthree\r\n', nvim:read('a.txt'))
    assert.matches('only in the buffer', nvim:use(request, 'read_file', { path = 'new/b.txt' }):last())
  end)
end)
