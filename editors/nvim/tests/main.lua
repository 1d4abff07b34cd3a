-- Runs Busted inside Neovim.

require('busted.runner')({ standalone = false })
