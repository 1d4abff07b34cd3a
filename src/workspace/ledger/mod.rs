//! The stored history of the folder, and the lock that one thread of one process holds to add to it.
//!
//! The lock covers reading a file to record it, and swapping files. Nothing merges or waits for the editor
//! under it. Taking it settles what a dead writer left, and releasing it tells the client what is new.

mod announce;
pub mod conflict;
mod observe;
mod swap;

use std::fs::File;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use self::announce::Announcer;
pub use self::announce::Heard;
pub use self::observe::Occasion;
pub use self::swap::{ATTEMPTS, Miss, Present, Write, retry};
use super::buffers::Buffers;
use super::folder::Folder;
use super::signals::Signals;
use super::writers::Writers;
use crate::outbox::Outbox;
use crate::protocol::{Cause, Change, ChangeId, Error, Result, Timestamp};
use crate::store::{Db, NewChange, Store};

pub struct Ledger {
    pub folder: Arc<Folder>,
    pub store: Arc<Store>,
    pub outbox: Outbox,
    pub signals: Arc<Signals>,
    pub buffers: Arc<Buffers>,
    pub writers: Arc<Writers>,
    opened_at: Timestamp,
    state: Mutex<State>,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct State {
    lock: Option<File>,
    announcer: Announcer,
}

pub struct Locked<'a> {
    ledger: &'a Ledger,
    state: MutexGuard<'a, State>,
    /// Holds the announcement back, for a batch that goes on under the next lock.
    pub is_partial: bool,
}

impl Ledger {
    pub fn new(folder: Arc<Folder>, store: Arc<Store>, outbox: Outbox) -> Result<Self> {
        let signals = Arc::new(Signals::new(store.folder().join("signals")));
        let buffers = Arc::new(Buffers::new(folder.clone(), store.clone(), signals.clone()));
        let (heard, opened_at) = (Heard::all(&store)?.into(), Timestamp::now());
        Ok(Self {
            folder,
            store,
            outbox,
            signals,
            buffers,
            writers: Arc::default(),
            opened_at,
            state: Mutex::default(),
            heard,
        })
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        let path = self.store.folder().join("write.lock");
        let failed = |cause| Error::file(path.display(), cause);
        let mut state = self.state.lock();
        let lock = match state.lock.take() {
            Some(lock) => lock,
            None => {
                state.announcer = Announcer::new(&self.store)?;
                File::create(&path).map_err(failed)?
            }
        };
        state.lock.insert(lock).lock().map_err(failed)?;
        let locked = Locked { ledger: self, state, is_partial: false };
        locked.recover()?;
        Ok(locked)
    }

    /// Returns once no thread of this process holds the lock.
    pub fn await_writer(&self) {
        drop(self.state.lock());
    }

    /// How far this process has announced the ledger.
    pub fn heard(&self) -> Heard {
        *self.heard.lock()
    }
}

impl Locked<'_> {
    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.ledger.store.read(query)
    }

    pub fn write<T>(&self, update: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.ledger.store.write(update)
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let (ledger, mut heard) = (self.ledger, self.ledger.heard());
        if !self.is_partial {
            match self.state.announcer.announce(&mut heard, &ledger.store, &ledger.outbox) {
                Ok(true) => ledger.signals.nudge_other_processes(),
                Ok(false) => {}
                Err(cause) => tracing::warn!(%cause, "changes were not announced"),
            }
            *ledger.heard.lock() = heard;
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
pub struct Batch(Option<ChangeId>);

impl Batch {
    /// Records a change, and closes the conflicts whose proposal the file now is. A command's write does
    /// that only once it is judged, since a merge-back may follow.
    pub fn record(&mut self, db: &Db, change: NewChange) -> Result<Change> {
        let change = db.insert_change(NewChange { batch: self.0, ..change })?;
        self.0 = Some(change.batch_id);
        if change.cause != Cause::Command {
            conflict::close_taken(db, &change.path, change.after)?;
        }
        Ok(change)
    }
}
