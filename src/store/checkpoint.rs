//! Moves the write-ahead log into the database on a thread of its own, so no commit waits for `fsync`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use rusqlite::Connection;

use super::Store;

const COMMITS_BETWEEN: u32 = 256;
/// A shorter log is read at the next start in less time than a sync takes.
const LONG_LOG_BYTES: u64 = 512 << 10;

#[derive(Default)]
pub(super) struct Checkpointer {
    commits: AtomicU32,
    running: Arc<AtomicBool>,
}

impl Checkpointer {
    pub(super) fn committed(&self, store: &Store) {
        let due = self.commits.fetch_add(1, Ordering::Relaxed) % COMMITS_BETWEEN == COMMITS_BETWEEN - 1;
        if !due || store.is_in_memory() || self.running.swap(true, Ordering::AcqRel) {
            return;
        }
        let (file, running) = (store.file(), self.running.clone());
        std::thread::spawn(move || {
            // The log restarts only if a pass catches up with the writers, which the short second one may.
            let sql = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(PASSIVE);";
            checkpoint(&file, sql);
            running.store(false, Ordering::Release);
        });
    }
}

impl Store {
    /// Empties a long log that this process wrote to, which the next start would otherwise read in full.
    /// It waits for the disk, but holds writers up only for its short second pass.
    pub fn empty_log(&self) {
        let has_written =
            self.checkpointer.commits.load(Ordering::Relaxed) > 0 && self.damage.get().is_none();
        let log = self.file().with_extension("db-wal");
        if has_written && log.metadata().is_ok_and(|log| log.len() > LONG_LOG_BYTES) {
            checkpoint(&self.file(), "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE);");
        }
    }
}

fn checkpoint(file: &Path, sql: &str) {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
    if let Err(cause) = Connection::open_with_flags(file, flags).and_then(|db| db.execute_batch(sql)) {
        tracing::debug!(%cause, "checkpoint skipped");
    }
}
