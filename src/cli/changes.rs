//! `warpweft changes`: the ledger, as diffs under the names of their authors.

use super::client::Client;
use super::output::{json, say, tell};
use super::text::{self, BOLD, DIM, YELLOW, paint, short_version, spelled};
use super::{diff, find};
use crate::protocol::method::ChangeList;
use crate::protocol::{Author, Cause, Change, Result, Version};

#[derive(clap::Args)]
pub struct Args {
    /// Only changes to this file
    #[arg(value_hint = clap::ValueHint::FilePath)]
    path: Option<String>,
    /// Only changes by this agent: `/root/tests`, or `THREAD/root/tests` for an older thread's
    #[arg(short, long)]
    agent: Option<String>,
    /// The most changes to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// One line for each change, with no diff
    #[arg(short, long)]
    list: bool,
    /// Print the changes as JSON
    #[arg(long, conflicts_with = "list")]
    json: bool,
}

impl Args {
    pub async fn run(self, client: &Client) -> Result<()> {
        let thread_id = match &self.agent {
            Some(name) => Some(find::agent(client, name).await?.1.thread_id),
            None => None,
        };
        let request = |page| ChangeList { path: self.path.clone(), thread_id, page };
        let mut changes = client.list(self.limit.saturating_add(1), request).await?;
        let more = changes.len() > self.limit;
        changes.truncate(self.limit);
        if self.json {
            say(json(&changes)?)?;
        } else if changes.is_empty() && !more {
            tell("No such changes are recorded.");
        } else if self.list {
            say(lines(&changes))?;
        } else {
            for change in &changes {
                say(entry(client, change).await?)?;
            }
        }
        if more {
            tell(paint(DIM, "There are older changes; raise --limit to see them."));
        }
        Ok(())
    }
}

/// What became of a file between two versions.
pub fn verb(before: Option<Version>, after: Option<Version>) -> &'static str {
    match (before, after) {
        (_, None) => "deleted",
        (None, _) => "created",
        _ => "changed",
    }
}

/// One aligned line for each change.
pub fn lines(changes: &[Change]) -> String {
    text::columns(changes.iter().map(cells)).join("\n")
}

fn cells(change: &Change) -> [String; 4] {
    let cause = match change.cause {
        Cause::Tool | Cause::Write => "",
        Cause::Command => ", by a command",
        Cause::MergeBack => ", to put back what a command dropped",
        Cause::Buffer => ", in an unsaved buffer",
        Cause::Discard => ", by closing an unsaved buffer",
        Cause::BranchSwitch => ", by a branch switch",
        Cause::FirstSeen => ", before it was first read",
        Cause::Undo => ", by an undo",
        Cause::Restore => ", by a restore",
        Cause::Resolve => ", to resolve a conflict",
    };
    [
        paint(YELLOW, format!("change {}", change.id)),
        text::authors(&change.authors),
        format!("{} {}", verb(change.before, change.after), paint(BOLD, spelled(&change.path))),
        paint(DIM, text::ago(change.at) + cause),
    ]
}

/// A change with its diff, and the ids that `undo` and `restore` take.
async fn entry(client: &Client, change: &Change) -> Result<String> {
    let (before, after) = (short_version(change.before), short_version(change.after));
    let mut ids = format!("version {before} → {after} · batch {}", change.batch_id);
    if let [Author::Agent { turn_id, .. }] = &change.authors[..] {
        ids += &format!(" · turn {}", text::short_id(turn_id));
    }
    let diff = diff::between(client, change.before, change.after).await?;
    Ok(format!("{}\n{}\n{diff}\n", cells(change).join("  "), paint(DIM, ids)))
}
