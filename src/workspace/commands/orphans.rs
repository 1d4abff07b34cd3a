//! Checks the commands of a process that died before it could.

use std::collections::HashMap;

use super::{CommandPlan, RunningCommand, git};
use crate::protocol::{Author, Cause, ChangeId, Result};
use crate::store::CommandRecord;
use crate::workspace::{Actor, Workspace};

impl Workspace {
    /// An outside write after `unwatched` was seen only once the command was gone, so it may be the
    /// command's last. What it lost is kept as a conflict, and never merged back on that guess.
    pub(in crate::workspace) fn check_orphans(&self, unwatched: ChangeId) -> Result<()> {
        if self.store.read(|db| db.commands(false))?.is_empty() {
            return Ok(());
        }
        let ledger = self.lock()?;
        for CommandRecord { item, author, is_job, began, turn_started, discardable, .. } in
            ledger.read(|db| db.commands(false))?
        {
            if let Author::Agent { agent_path: path, thread_id: thread, turn_id: turn, .. } = author.clone() {
                let actor = Actor { thread, path, turn, turn_started, item, scope: Default::default() };
                let mut changes = ledger.read(|db| db.changes_after(began, usize::MAX >> 1))?;
                for change in
                    changes.iter_mut().filter(|change| change.id > unwatched && change.cause == Cause::Write)
                {
                    if change.authors == [Author::External] {
                        change.authors.insert(0, author.clone());
                    }
                }
                // What it wrote before a merge-back of its own was checked then.
                let mends = changes
                    .iter()
                    .filter(|change| change.cause == Cause::MergeBack && change.authors.contains(&author));
                let mended: HashMap<String, ChangeId> =
                    mends.map(|mend| (mend.path.clone(), mend.id)).collect();
                changes.retain(|change| mended.get(&change.path).is_none_or(|&mend| change.id > mend));
                let plan = CommandPlan {
                    actor,
                    is_supervised: false,
                    is_background: is_job,
                    discardable,
                    runs_git_discard: false,
                    text: String::new(),
                };
                let command = RunningCommand::new(plan, began, git::Start::at(turn_started));
                let notes = ledger.check_changes(&command, changes)?;
                tracing::info!(%author, ?notes, "checked a command that a crash cut short");
            }
            ledger.write(|db| db.end_command(item))?;
        }
        Ok(())
    }
}
