//! Checks the commands of this process whose check failed when they ended, as on a full disk.
//!
//! A write that was recorded only after the end may be another program's. It has both as candidates,
//! so what it lost is kept as a conflict.

use super::Stage;
use crate::protocol::Result;
use crate::workspace::Workspace;

impl Workspace {
    pub(in crate::workspace) fn check_overdue(&self) -> Result<()> {
        let overdue = self.commands.running.iter().filter(|command| command.is_overdue());
        let overdue = Vec::from_iter(overdue.map(|command| command.clone()));
        if overdue.is_empty() {
            return Ok(());
        }
        self.sync()?;
        overdue.iter().for_each(|command| *command.stage.lock() = Stage::Unchecked);
        for command in overdue {
            let notes = self.check_and_forget(&command)?;
            tracing::info!(author = %command.plan.actor.path, ?notes, "checked an overdue command");
        }
        Ok(())
    }
}
