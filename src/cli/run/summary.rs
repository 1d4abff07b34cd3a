//! How a run ended: its files, replacements, conflicts and tokens, and its exit code.

use std::process::ExitCode;

use super::INTERRUPTED;
use super::progress::Progress;
use crate::cli::client::Client;
use crate::cli::text::{self, BOLD, DIM, GREEN, RED, YELLOW, amount, count, paint};
use crate::cli::{changes, conflicts, tree};
use crate::protocol::method::ReplacementList;
use crate::protocol::{Agent, Author, Conflict, Replacement, Result, Status, ThreadId, Usage};

const CONFLICTS_LEFT: u8 = 3;
const LISTED_FILES: usize = 20;

pub struct Summary<'a> {
    root: ThreadId,
    progress: &'a Progress,
    agents: Vec<Agent>,
    /// The open conflicts that this tree is a side of.
    conflicts: Vec<Conflict>,
    /// The open ones from this run in which an agent of this tree has a part, of lines that the writer had not seen.
    replacements: Vec<Replacement>,
    ending: Ending,
}

enum Ending {
    Answered,
    Stopped,
    Failed(String),
}

impl<'a> Summary<'a> {
    pub async fn gather(
        client: &Client,
        root: ThreadId,
        progress: &'a Progress,
        stopped: bool,
    ) -> Result<Self> {
        let agents = client.tree(root).await?;
        let mut conflicts = client.conflicts().await?;
        conflicts.retain(|conflict| conflict.authors.iter().any(|author| progress.is_ours(author)));
        let mut replacements = Vec::new();
        if let Some(first) = progress.first_replacement {
            replacements =
                client.list(usize::MAX, |page| ReplacementList { page, ..Default::default() }).await?;
            replacements.retain(|it| {
                it.id >= first
                    && !it.was_seen
                    && it.writers.iter().chain(&it.authors).any(|author| progress.is_ours(author))
            });
        }
        let ending = match agents.first().filter(|root| root.status != Status::Completed) {
            _ if stopped => Ending::Stopped,
            Some(root) => Ending::Failed(root.reason.as_deref().unwrap_or(root.status.as_str()).into()),
            None => Ending::Answered,
        };
        Ok(Self { root, progress, agents, conflicts, replacements, ending })
    }

    pub fn answered(&self) -> bool {
        matches!(self.ending, Ending::Answered)
    }

    pub fn exit_code(&self) -> ExitCode {
        match self.ending {
            Ending::Stopped => INTERRUPTED.into(),
            Ending::Failed(_) => ExitCode::FAILURE,
            Ending::Answered if self.conflicts.is_empty() => ExitCode::SUCCESS,
            Ending::Answered => CONFLICTS_LEFT.into(),
        }
    }

    pub fn text(&self) -> String {
        let mut lines = vec![String::new()];
        let verdict = match &self.ending {
            Ending::Answered if self.conflicts.is_empty() => paint(GREEN.bold(), "Done"),
            Ending::Answered => paint(YELLOW.bold(), "Done"),
            Ending::Stopped => paint(YELLOW.bold(), "Interrupted"),
            Ending::Failed(reason) => {
                if tree::usage(&self.agents) == Usage::default() && self.progress.files.is_empty() {
                    return text::error(reason);
                }
                lines.push(text::error(reason));
                paint(RED.bold(), "Failed")
            }
        };
        let (files, open) =
            (count(self.progress.files.len(), "file"), count(self.conflicts.len(), "conflict"));
        lines.push(format!("{verdict}: {files} changed, {open} open"));
        let replaced = Replacement::summaries(&self.replacements).into_iter().take(LISTED_FILES);
        let replaced = replaced.map(|summary| paint(YELLOW, text::spelled(&format!("{summary}, unread"))));
        let details =
            self.files().into_iter().chain(replaced).chain(self.conflicts.iter().map(conflicts::line));
        lines.extend(details.chain(self.unfinished()).map(|line| format!("  {line}")));
        lines.push(paint(DIM, self.tokens()));
        lines.extend(self.conflicts.first().map(conflicts::hint));
        if !self.progress.files.is_empty() {
            lines.push(paint(DIM, "See the diffs with: warpweft changes"));
        }
        lines.push(paint(
            DIM,
            format!("Continue with: warpweft run --resume {} TASK", text::short_id(self.root)),
        ));
        lines.join("\n")
    }

    fn files(&self) -> Vec<String> {
        let files = &self.progress.files;
        let mut lines = text::columns(files.iter().take(LISTED_FILES).map(|(path, file)| {
            let authors = paint(DIM, Author::names(&file.authors, ", "));
            [changes::verb(file.before, file.after).into(), paint(BOLD, text::spelled(path)), authors]
        }));
        if files.len() > LISTED_FILES {
            lines.push(format!("and {} more", files.len() - LISTED_FILES));
        }
        lines
    }

    /// Children that did not finish although the root did.
    fn unfinished(&self) -> impl Iterator<Item = String> {
        let unfinished = |agent: &&Agent| matches!(agent.status, Status::Errored | Status::Interrupted);
        self.agents.iter().filter(|_| self.answered()).filter(unfinished).map(|agent| {
            let reason = text::brief(agent.reason.as_deref().unwrap_or_default(), 200);
            format!("{}  {}  {reason}", text::name(&agent.path), tree::status(agent.status))
        })
    }

    fn tokens(&self) -> String {
        let usage = tree::usage(&self.agents);
        format!(
            "{} used {} in this thread: {} in ({} cached), {} out",
            count(self.agents.len(), "agent"),
            text::tokens(usage),
            amount(usage.input_tokens),
            amount(usage.cached_input_tokens),
            amount(usage.output_tokens),
        )
    }
}
