//! The terminal commands. Each is a client of the methods that editors call, and uses nothing below them.

mod changes;
mod client;
mod conflicts;
mod demo;
mod diff;
mod doctor;
mod find;
mod logging;
mod output;
mod restore;
mod run;
mod show;
mod text;
mod threads;
mod transcript;
mod tree;
mod trust;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::protocol::{ErrorKind, Result};
use client::Client;

const USAGE_ERROR: u8 = 2;

const AFTER_HELP: &str = "\
Start here:
  warpweft demo                     See it work; needs no key
  warpweft run \"fix the build\"      Run a team in this folder

Environment:
  WARPWEFT_HOME       The folder for config.toml and stored state
  WARPWEFT_LOG        What to log, such as `debug` or `warpweft::team=trace` [default: warn]
  WARPWEFT_LOG_FILE   A file to log to, in place of stderr
  NO_COLOR            Turns colour off";

#[derive(Parser)]
#[command(name = "warpweft", version, about, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a team of agents in this folder until it is quiet
    Run(run::Args),
    /// Watch a merge and a conflict on a temp project, with a scripted model
    Demo,
    /// Serve an editor: JSON-RPC 2.0 on stdin and stdout, with LSP framing
    Serve {
        /// Accepted because language clients pass it; stdio is the only transport
        #[arg(long)]
        stdio: bool,
    },
    /// Serve an editor that speaks the Agent Client Protocol, on stdin and stdout
    Acp,
    #[command(flatten)]
    Upkeep(Upkeep),
    /// Check the config, model, sandbox, watch limits and database, and say how to fix each
    Doctor,
    /// Let this folder's .warpweft/config.toml set providers, MCP servers and the sandbox
    Trust(trust::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(warpweft completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

/// The commands that look after the current folder and start no agent.
#[derive(Subcommand)]
enum Upkeep {
    /// List, fork, rename or delete this folder's threads
    Threads(threads::Args),
    /// Show a thread's tree of agents or one agent's transcript, or export either
    Show(show::Args),
    /// Show who changed which files, as diffs, newest first
    Changes(changes::Args),
    /// List, show or resolve the open conflicts
    Conflicts(conflicts::Args),
    /// Remove a change, a batch, a turn or an agent's work, and keep everyone else's
    Undo(restore::Undo),
    /// Put a stored version of a file back
    Restore(restore::Restore),
    /// Delete old versions that nothing needs
    Gc(restore::Gc),
}

pub fn main() -> ExitCode {
    start(Cli::parse().command).unwrap_or_else(|error| {
        output::tell(text::error(&error.message));
        if error.kind == ErrorKind::InvalidParams { USAGE_ERROR.into() } else { ExitCode::FAILURE }
    })
}

fn start(command: Command) -> Result<ExitCode> {
    crate::os::limit_heaps();
    logging::start()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| ErrorKind::Internal.because(format!("cannot start: {cause}")))?;
    let code = runtime.block_on(command.run());
    // A plain drop would wait for a read of stdin that may never return.
    runtime.shutdown_background();
    code
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve { .. } => return Ok(crate::server::serve().await),
            Self::Acp => return Ok(crate::acp::serve().await),
            Self::Run(args) => return args.run().await,
            Self::Demo => return demo::run().await,
            Self::Doctor => return doctor::run().await,
            Self::Upkeep(command) => Client::once(async |client| command.run(client).await).await?,
            Self::Trust(args) => args.run()?,
            Self::Completions { shell } => {
                // The generator panics if its writer fails, so it does not get stdout.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "warpweft", &mut script);
                output::say(String::from_utf8_lossy(&script))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Upkeep {
    async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Threads(args) => args.run(client).await,
            Self::Show(args) => args.run(client).await,
            Self::Changes(args) => args.run(client).await,
            Self::Conflicts(args) => args.run(client).await,
            Self::Undo(args) => args.run(client).await,
            Self::Restore(args) => args.run(client).await,
            Self::Gc(args) => args.run(client).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_documented(command: &clap::Command) {
        assert!(command.get_about().is_some(), "{command}");
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{command} {}", argument.get_id());
        }
        command.get_subcommands().for_each(assert_documented);
    }

    #[test]
    fn every_command_and_argument_has_help() {
        Cli::command().debug_assert();
        assert_documented(&Cli::command());
    }
}
