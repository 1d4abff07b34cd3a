//! The write lock, which one thread of one process holds at a time.
//!
//! Taking it finishes or rolls back what a dead writer left. Releasing it tells the client what is
//! new in the ledger, whichever process wrote it.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;

use super::{Workspace, conflict};
use crate::protocol::{Cause, Change, ChangeId, Conflict, ConflictId, Error, Event, Result, Version};
use crate::store::{Blob, Db, NewChange};

const CHANGES_PER_EVENT: usize = 5000;

#[derive(Default)]
pub(super) struct State {
    lock: Option<File>,
    /// The open conflicts, as the client knows them.
    conflicts: BTreeMap<ConflictId, Conflict>,
    others_stamp: Option<i64>,
}

pub(super) struct Ledger<'a> {
    pub workspace: &'a Workspace,
    state: MutexGuard<'a, State>,
    /// Holds the announcement back, for a batch that goes on under the next lock.
    pub is_partial: bool,
}

impl Workspace {
    pub(super) fn lock(&self) -> Result<Ledger<'_>> {
        let path = self.store.folder().join("write.lock");
        let failed = |cause| Error::file(path.display(), cause);
        let mut state = self.ledger.lock();
        let lock = match state.lock.take() {
            Some(lock) => lock,
            None => {
                state.conflicts = by_id(self.conflicts()?);
                File::create(&path).map_err(failed)?
            }
        };
        state.lock.insert(lock).lock().map_err(failed)?;
        let ledger = Ledger { workspace: self, state, is_partial: false };
        ledger.recover()?;
        Ok(ledger)
    }

    /// The id of the last change that this process knows of.
    pub fn last_change(&self) -> ChangeId {
        ChangeId(self.last_change.load(Ordering::Acquire))
    }
}

impl Ledger<'_> {
    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.workspace.store.read(query)
    }

    pub fn write<T>(&self, update: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.workspace.store.write(update)
    }

    pub fn content(&self, version: Option<Version>) -> Result<Option<Blob>> {
        self.read(|db| db.content(version))
    }

    fn announce_changes(&self) -> Result<()> {
        let workspace = self.workspace;
        // Changes in other folders of the work tree are passed over once.
        let newest = self.read(|db| db.last_change())?;
        while workspace.last_change() < newest {
            let changes = self.read(|db| db.changes_after(workspace.last_change(), CHANGES_PER_EVENT))?;
            let reached = changes.get(CHANGES_PER_EVENT - 1).map_or(newest, |last| last.id);
            workspace.last_change.store(reached.0, Ordering::Release);
            if !changes.is_empty() {
                workspace.outbox.emit(Event::ChangeRecorded { changes });
            }
        }
        Ok(())
    }

    fn announce_conflicts(&mut self) -> Result<()> {
        let (workspace, State { conflicts: known, others_stamp, .. }) = (self.workspace, &mut *self.state);
        let (stamp, mut ids) =
            workspace.store.read(|db| Ok((db.others_stamp()?, db.take_written_conflicts())))?;
        // Until this has worked, the next call looks at them all.
        let mut open = if others_stamp.take() == stamp {
            let written = workspace
                .store
                .read(|db| ids.iter().map(|&id| db.conflict(id)).collect::<Result<Vec<_>>>())?;
            by_id(written.into_iter().flatten())
        } else {
            let all = by_id(workspace.conflicts()?);
            ids.extend(known.keys().chain(all.keys()));
            all
        };
        *others_stamp = stamp;
        let (mut closed, mut opened) = (Vec::new(), Vec::new());
        for id in ids {
            match open.remove(&id) {
                Some(now) if known.get(&id) == Some(&now) => {}
                Some(now) => {
                    known.insert(id, now.clone());
                    opened.push(Event::ConflictOpened { conflict: now });
                }
                None => closed.extend(known.remove(&id).map(|conflict| Event::ConflictResolved { conflict })),
            }
        }
        if !closed.is_empty() || !opened.is_empty() {
            closed.into_iter().chain(opened).for_each(|event| workspace.outbox.emit(event));
            workspace.nudge_other_processes();
        }
        Ok(())
    }
}

fn by_id(conflicts: impl IntoIterator<Item = Conflict>) -> BTreeMap<ConflictId, Conflict> {
    conflicts.into_iter().map(|conflict| (conflict.id, conflict)).collect()
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        if !self.is_partial
            && let Err(cause) = self.announce_changes().and_then(|()| self.announce_conflicts())
        {
            tracing::warn!(%cause, "changes were not announced");
        }
        if let Some(lock) = &self.state.lock {
            let _ = lock.unlock();
        }
        // Hands the lock to whoever waits, so a long scan cannot starve an agent.
        MutexGuard::bump(&mut self.state);
    }
}

/// Changes recorded together.
#[derive(Default)]
pub(super) struct Batch(Option<ChangeId>);

impl Batch {
    /// Records a change, and closes the conflicts whose proposal the file now is. A command's write
    /// does that only once it is checked.
    pub fn record(&mut self, db: &Db, change: NewChange) -> Result<Change> {
        let change = db.insert_change(NewChange { batch: self.0, ..change })?;
        self.0 = Some(change.batch_id);
        if change.cause != Cause::Command {
            conflict::close_taken(db, &change.path, change.after)?;
        }
        Ok(change)
    }
}
