//! `warpweft trust`: lets this folder's own config do all that the user's can.

use super::client::current_folder;
use super::output::say;
use super::text::exact;
use crate::config::{Config, Home, workspace_config};
use crate::protocol::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (home, folder) = (Home::find()?, current_folder()?);
        if self.revoke {
            home.set_trust(&folder, None)?;
            return say("This folder is not trusted.");
        }
        let text = Config::read(&workspace_config(&folder))?;
        home.set_trust(&folder, Some(&text))?;
        match text.trim() {
            "" => say("This folder is trusted, until it gets a .warpweft/config.toml."),
            text => say(format!(
                "This folder is trusted for as long as .warpweft/config.toml reads:\n\n{}",
                text.lines().map(exact).collect::<Vec<_>>().join("\n")
            )),
        }
    }
}
