//! `warpweft undo`, `restore` and `gc`: going back to stored versions, and letting old ones go.

use super::client::Client;
use super::output::{say, tell};
use super::text::{DIM, count, paint};
use super::{changes, find};
use crate::protocol::method::{ChangePrune, ChangeRestore, ChangeUndo};
use crate::protocol::{Change, ChangeId, ErrorKind, Result, Version};

const MIB: u64 = 1 << 20;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "`warpweft changes` shows these ids. If later work overlaps, nothing is written.")]
pub struct Undo {
    /// One change, by its number
    change: Option<ChangeId>,
    /// All that was changed together: one patch, command, undo or branch switch
    #[arg(short, long)]
    batch: Option<ChangeId>,
    /// All that an agent changed in one turn, by the end of the turn's id
    #[arg(short, long)]
    turn: Option<String>,
    /// All that an agent changed: `/root/tests`, or `THREAD/root/tests` for an older thread's
    #[arg(short, long)]
    agent: Option<String>,
}

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    override_usage = "warpweft restore <PATH> <VERSION|--before <CHANGE>|--after <CHANGE>>",
    after_help = "`warpweft changes PATH` shows versions and changes. What is replaced is stored first."
)]
pub struct Restore {
    /// The file to write
    #[arg(value_hint = clap::ValueHint::FilePath)]
    path: String,
    /// The start of a version's hash
    #[arg(group = "source")]
    version: Option<String>,
    /// The file as it was before this change
    #[arg(long, value_name = "CHANGE", group = "source")]
    before: Option<ChangeId>,
    /// The file as this change left it
    #[arg(long, value_name = "CHANGE", group = "source")]
    after: Option<ChangeId>,
}

#[derive(clap::Args)]
#[command(
    after_help = "A file's latest version, an agent's base and what an open conflict needs always stay."
)]
pub struct Gc {
    /// Delete versions older than this [default: 30]
    #[arg(long, value_name = "DAYS")]
    max_age: Option<u32>,
    /// Then delete the oldest until the rest fit in this [default: 2048]
    #[arg(long, value_name = "MIB")]
    max_size: Option<u64>,
}

impl Undo {
    pub async fn run(self, client: &Client) -> Result<()> {
        let mut undo = ChangeUndo { change_id: self.change, batch_id: self.batch, ..Default::default() };
        if let Some(name) = &self.turn {
            (undo.thread_id, undo.turn_id) = Some(find::turn(client, name).await?).unzip();
        }
        if let Some(name) = &self.agent {
            undo.thread_id = Some(find::agent(client, name).await?.1.thread_id);
        }
        report(&client.call(undo).await?.changes)
    }
}

impl Restore {
    pub async fn run(self, client: &Client) -> Result<()> {
        let version = match self.before.or(self.after) {
            Some(id) => self.version_at(client, id).await?,
            None => find::version(client, &self.path, self.version.as_deref().unwrap_or_default()).await?,
        };
        report(&client.call(ChangeRestore { path: self.path, version }).await?.changes)
    }

    async fn version_at(&self, client: &Client, id: ChangeId) -> Result<Version> {
        let path = &self.path;
        let missing = |message| ErrorKind::NotFound.because(message);
        let change = client.changes(Some(path)).await?.into_iter().find(|change| change.id == id);
        let change = change.ok_or_else(|| missing(format!("{path} has no change {id}")))?;
        let (side, version) =
            if self.before.is_some() { ("before", change.before) } else { ("after", change.after) };
        version.ok_or_else(|| missing(format!("{path} has no stored version from {side} change {id}")))
    }
}

impl Gc {
    pub async fn run(self, client: &Client) -> Result<()> {
        let max_bytes = self.max_size.map(|size| size.saturating_mul(MIB));
        let pruned = client.call(ChangePrune { max_age_days: self.max_age, max_bytes }).await?;
        say(format!(
            "Deleted {} and {}. {:.1} MiB remain.",
            count(pruned.changes_removed, "change"),
            count(pruned.versions_removed, "version"),
            pruned.bytes_kept as f64 / MIB as f64
        ))
    }
}

fn report(made: &[Change]) -> Result<()> {
    let Some(first) = made.first() else { return say("No file needed to change.") };
    say(changes::lines(made))?;
    tell(paint(DIM, format!("Take this back with: warpweft undo --batch {}", first.batch_id)));
    Ok(())
}
