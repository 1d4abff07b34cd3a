//! `warpweft conflicts`: lists, shows and resolves the open conflicts.

use std::path::PathBuf;

use super::client::Client;
use super::output::{json, say, tell};
use super::text::{self, BOLD, DIM, YELLOW, paint, short_version, spelled};
use super::{changes, diff};
use crate::protocol::method::ConflictResolve;
use crate::protocol::{Author, Choice, Conflict, ConflictId, Error, ErrorKind, Result};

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
    /// Show what each side changed
    Show {
        /// The conflict's number
        id: ConflictId,
    },
    /// Settle the clashing lines; the rest of both sides is merged
    Resolve {
        /// The conflict's number
        id: ConflictId,
        /// The side whose clashing lines stay
        #[arg(required_unless_present = "file")]
        side: Option<Side>,
        /// Use this file, an edited copy of the current version, in place of either side
        #[arg(long, conflicts_with = "side")]
        file: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Side {
    /// What is in the file
    Current,
    /// What was kept aside
    Proposed,
}

impl Args {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.action {
            None => {
                let conflicts = client.conflicts().await?;
                if self.json {
                    return say(json(&conflicts)?);
                }
                conflicts.iter().map(line).try_for_each(say)?;
                tell(conflicts.first().map_or("No open conflicts.".into(), hint));
                Ok(())
            }
            Some(Action::Show { id }) => {
                let none = || ErrorKind::NotFound.because(format!("no open conflict has the number {id}"));
                let conflict =
                    client.conflicts().await?.into_iter().find(|it| it.id == id).ok_or_else(none)?;
                say(format!("{}\n\n{}", line(&conflict), sides(client, &conflict).await?))?;
                tell(paint(
                    DIM,
                    format!("\nSettle it with: warpweft conflicts resolve {id} current|proposed"),
                ));
                Ok(())
            }
            Some(Action::Resolve { id, side, file }) => {
                let read = |file: &PathBuf| {
                    std::fs::read_to_string(file).map_err(|cause| Error::file(file.display(), cause))
                };
                let text = file.as_ref().map(read).transpose()?;
                let choice = match side {
                    Some(Side::Current) => Choice::Current,
                    Some(Side::Proposed) => Choice::Proposed,
                    None => Choice::Custom,
                };
                let made = client.call(ConflictResolve { conflict_id: id, choice, text }).await?.changes;
                say(format!("Resolved conflict {id}.\n{}", changes::lines(&made)).trim_end())
            }
        }
    }
}

/// A conflict's number, place and sides.
pub fn line(conflict: &Conflict) -> String {
    let first_line = conflict.ranges.first().map(|range| format!(":{}", range.start + 1));
    let place = paint(BOLD, spelled(&conflict.path) + &first_line.unwrap_or_default());
    format!("{}  {place}  {}", paint(YELLOW, format!("conflict {}", conflict.id)), conflict.summary())
}

pub fn hint(conflict: &Conflict) -> String {
    paint(DIM, format!("See both sides with: warpweft conflicts show {}", conflict.id))
}

/// What each side did to the version that both started from.
pub async fn sides(client: &Client, conflict: &Conflict) -> Result<String> {
    let (proposer, others) = conflict.authors.split_at(conflict.authors.len().min(1));
    let mut sides = Vec::new();
    for (side, place, version, authors) in [
        ("current", "in the file", conflict.current, others),
        ("proposed", "kept aside", conflict.proposed, proposer),
    ] {
        let facts = paint(DIM, format!("{place}, version {}", short_version(version)));
        let diff = diff::between(client, conflict.base, version).await?;
        let authors = text::name(Author::names(authors, " and "));
        sides.push(format!("{}  {authors}  {facts}\n{diff}", paint(BOLD, side)));
    }
    Ok(sides.join("\n\n"))
}
