//! The slash commands. Any other prompt goes to the model, even if it starts with a slash.

use super::acp;
use super::folder::Folder;
use crate::protocol::method::{ConflictList, ConflictResolve};
use crate::protocol::{Choice, Error, Result, ThreadId};

const RESOLVE_HINT: &str = "NUMBER current|proposed";

pub(super) enum Command {
    Compact,
    Ledger(LedgerCommand),
}

/// A command that needs no turn.
pub(super) enum LedgerCommand {
    Conflicts,
    Resolve(ConflictResolve),
}

impl Command {
    pub fn parse(blocks: &[acp::ContentBlock]) -> Result<Option<Self>> {
        let Some(acp::ContentBlock::Text(first)) = blocks.first() else { return Ok(None) };
        let usage = || Error::invalid(format!("write it as /resolve {RESOLVE_HINT}"));
        Ok(Some(match first.text.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            ["/compact"] => Self::Compact,
            ["/conflicts"] => Self::Ledger(LedgerCommand::Conflicts),
            ["/resolve", id, side @ ("current" | "proposed")] => {
                Self::Ledger(LedgerCommand::Resolve(ConflictResolve {
                    conflict_id: id.parse().map_err(|_| usage())?,
                    choice: if side == "current" { Choice::Current } else { Choice::Proposed },
                    text: None,
                }))
            }
            ["/resolve", ..] => return Err(usage()),
            [name @ ("/compact" | "/conflicts"), ..] => {
                return Err(Error::invalid(format!("{name} takes no input")));
            }
            _ => return Ok(None),
        }))
    }
}

impl Folder {
    /// Offers the commands to a session that has just opened, and says if conflicts wait.
    pub async fn greet(&self, session: ThreadId) {
        let hint = acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(RESOLVE_HINT));
        let commands = vec![
            acp::AvailableCommand::new("compact", "Replace the history with a summary"),
            acp::AvailableCommand::new("conflicts", "Show both sides of each open conflict"),
            acp::AvailableCommand::new("resolve", "Settle a conflict's clashing lines for one side")
                .input(hint),
        ];
        self.send(
            session,
            acp::SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands)),
        );
        if self.app.call(ConflictList::default()).await.is_ok_and(|page| !page.data.is_empty()) {
            self.say(session, "This folder has open conflicts. `/conflicts` shows them.");
        }
    }

    pub async fn run(&self, session: ThreadId, command: LedgerCommand) -> Result<()> {
        match command {
            LedgerCommand::Conflicts => {
                let conflicts = self.app.list(usize::MAX, |page| ConflictList { page }).await?;
                if conflicts.is_empty() {
                    self.say(session, "No open conflicts.");
                }
                for conflict in &conflicts {
                    self.show_conflict(session, conflict).await;
                }
            }
            LedgerCommand::Resolve(resolve) => {
                let title = format!("Resolved conflict {}", resolve.conflict_id);
                let changes = self.app.call(resolve).await?.changes;
                self.show_changes(session, title, &changes).await;
            }
        }
        Ok(())
    }
}
