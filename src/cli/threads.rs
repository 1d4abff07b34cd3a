//! `warpweft threads`: lists, forks, renames and deletes root threads.

use super::client::Client;
use super::output::{json, say, table, tell};
use super::text::{BOLD, ago, brief, paint, short_id};
use super::{find, tree};
use crate::protocol::method::{ThreadDelete, ThreadFork, ThreadRename};
use crate::protocol::{Result, Thread};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a new thread with this one's history, and print its id
    Fork(Target),
    /// Name a thread
    Rename {
        #[command(flatten)]
        target: Target,
        /// Its new name
        name: String,
    },
    /// Delete a thread with its agents and mail; its changes to files stay
    Delete(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The end of a thread's id, or `last`
    thread: String,
}

impl Args {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.action {
            None if self.json => say(json(&client.threads().await?)?),
            None => list(&client.threads().await?),
            Some(Action::Fork(target)) => {
                let thread_id = find::thread(client, &target.thread).await?.id;
                let fork = short_id(client.call(ThreadFork { thread_id }).await?.thread.id);
                tell(format!(
                    "Forked {}. Continue with: warpweft run --resume {fork} TASK",
                    short_id(thread_id)
                ));
                say(fork)
            }
            Some(Action::Rename { target, name }) => {
                let thread_id = find::thread(client, &target.thread).await?.id;
                say(format!(
                    "Renamed {}",
                    title(&client.call(ThreadRename { thread_id, name }).await?.thread)
                ))
            }
            Some(Action::Delete(target)) => {
                let thread = find::thread(client, &target.thread).await?;
                client.call(ThreadDelete { thread_id: thread.id }).await?;
                say(format!("Deleted {}", title(&thread)))
            }
        }
    }
}

/// A thread's short id and its name.
pub fn title(thread: &Thread) -> String {
    format!("{}  {}", paint(BOLD, short_id(thread.id)), name(thread))
}

pub fn name(thread: &Thread) -> String {
    brief(thread.name.as_deref().unwrap_or("(no name)"), 60)
}

fn list(threads: &[Thread]) -> Result<()> {
    if threads.is_empty() {
        tell("This folder has no threads. Start one with: warpweft run TASK");
        return Ok(());
    }
    let row = |thread: &Thread| {
        [paint(BOLD, short_id(thread.id)), tree::status(thread.status), ago(thread.updated_at), name(thread)]
    };
    table(["ID", "STATUS", "LAST TURN", "NAME"], threads.iter().map(row))
}
