# Puts Neovim and the Lua tools on PATH, installing them under target/, and sets WARPWEFT_BIN.
# The script that sources it sets $plugin.
repository=$(realpath "$plugin/../..")
target=${CARGO_TARGET_DIR:-$repository/target}
tools=$target/nvim-tools

if [[ ! -x $tools/bin/nvim ]]; then
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
    nvim=0.12.2 stylua=2.5.2 lua-language-server=3.17.1
fi
if [[ -z ${WARPWEFT_BIN:-} ]]; then
  cargo build --locked --manifest-path "$repository/Cargo.toml"
  WARPWEFT_BIN=$target/debug/warpweft
fi
WARPWEFT_BIN=$(realpath "$WARPWEFT_BIN")
export WARPWEFT_BIN PATH=$tools/bin:$PATH
