-- Defines the command and its mappings. Everything else loads at first use.

vim.api.nvim_create_user_command('Warpweft', function(call)
  require('warpweft.commands').run(call)
end, {
  desc = 'Work with a team of coding agents',
  nargs = '*',
  range = true,
  complete = function(_, line, column)
    return require('warpweft.commands').complete(line:sub(1, column))
  end,
})

for _, name in ipairs({ 'toggle', 'tree', 'threads', 'approve', 'stop', 'conflicts', 'changes', 'add' }) do
  vim.api.nvim_set_keymap('n', '<Plug>(warpweft-' .. name .. ')', '<Cmd>Warpweft ' .. name .. '<CR>', {})
end
vim.api.nvim_set_keymap('x', '<Plug>(warpweft-add)', ':Warpweft add<CR>', { noremap = true, silent = true })
