//! Checks the commands of a process that died before it could.

use std::collections::HashMap;
use std::sync::Arc;

use super::{CommandPlan, RunningCommand, git};
use crate::protocol::{Author, Cause, Change, ChangeId, Result};
use crate::store::{CommandRecord, Db};
use crate::workspace::{Actor, Workspace};

impl Workspace {
    /// Waits until such commands are checked. A turn that went on first would move the bases they need.
    pub async fn recovered(self: &Arc<Self>) -> Result<()> {
        if self.store.read(|db| db.commands(false))?.is_empty() {
            return Ok(());
        }
        self.baseline().await;
        let unwatched = self.last_change();
        self.queue(move |workspace| workspace.sync().and_then(|()| workspace.check_orphans(unwatched))).await
    }

    /// An outside write after `unwatched` was seen only once the command was gone, so it may be the
    /// command's last. What it lost is kept as a conflict, and never merged back on that guess.
    pub(in crate::workspace) fn check_orphans(&self, unwatched: ChangeId) -> Result<()> {
        if self.store.read(|db| db.commands(false))?.is_empty() {
            return Ok(());
        }
        let ledger = self.lock()?;
        for record in ledger.read(|db| db.commands(false))? {
            let item = record.item;
            if let Some(command) = revive(record) {
                let changes = ledger.read(|db| unchecked(db, &command, unwatched))?;
                let notes = ledger.check_changes(&command, changes, drop)?;
                tracing::info!(author = %command.plan.actor.path, ?notes, "checked a command that a crash cut short");
            }
            ledger.write(|db| db.end_command(item))?;
        }
        Ok(())
    }
}

fn revive(record: CommandRecord) -> Option<RunningCommand> {
    let CommandRecord { item, author, is_job, began, turn_started, discardable, .. } = record;
    let Author::Agent { agent_path: path, thread_id: thread, turn_id: turn, .. } = author else {
        return None;
    };
    let plan = CommandPlan {
        actor: Actor { thread, path, turn, turn_started, item, scope: Default::default() },
        is_supervised: false,
        is_background: is_job,
        discardable,
        runs_git_discard: false,
        text: String::new(),
    };
    Some(RunningCommand::new(plan, began, git::Start::at(turn_started)))
}

/// A second check of a write would take its own lines, which are in the base by then, for others'.
fn unchecked(db: &Db, command: &RunningCommand, unwatched: ChangeId) -> Result<Vec<Change>> {
    let (author, mut changes) =
        (command.plan.actor.author(), db.changes_after(command.began, usize::MAX >> 1)?);
    // A check shows in the base that it moved, or if it did not get that far, in a merge-back.
    let mut checked: HashMap<String, ChangeId> = db.told(command.plan.bases())?;
    for change in &mut changes {
        if change.cause == Cause::MergeBack && change.authors.contains(&author) {
            let done = checked.entry(change.path.clone()).or_insert(change.id);
            *done = change.id.max(*done);
        } else if change.id > unwatched
            && change.cause == Cause::Write
            && change.authors == [Author::External]
        {
            change.authors.insert(0, author.clone());
        }
    }
    changes.retain(|change| checked.get(&change.path).is_none_or(|&done| change.id > done));
    Ok(changes)
}
