//! What happens while a supervised command is paused before a write.
//!
//! What the path holds is stored first, so that nothing replaced goes unkept. A claim is a short
//! lease: a second command waits until the first one's write has landed.

use std::path::Path;
use std::time::{Duration, Instant};

use super::RunningCommand;
use super::claims::{Claim, SETTLED};
use crate::os::{self, PausedWrite};
use crate::protocol::{Author, ItemId, Result, Timestamp};
use crate::workspace::ledger::Batch;
use crate::workspace::observe::Occasion;
use crate::workspace::{Workspace, disk};

/// The longest that a command waits for another to close a file.
const LEASE: Duration = Duration::from_millis(500);
/// How often a file is stored again because it changed while it was being stored.
const ATTEMPTS: usize = 5;

fn fingerprint(file: &Path) -> Option<[u64; 4]> {
    file.symlink_metadata().ok().map(|metadata| os::fingerprint(&metadata))
}

impl Workspace {
    /// A failure is logged and the write goes ahead: refusing it would leave something like a
    /// checkout half done.
    pub fn before_write(&self, command: &RunningCommand, write: &PausedWrite) {
        let Some(path) = self.relative(&write.path).filter(|path| !path.is_empty()) else { return };
        if path.rsplit_once('/').is_some_and(|(folder, _)| self.is_ignored(folder, true)) {
            return;
        }
        let (claims, actor) = (&self.commands.claims, &command.plan.actor);
        let _turn = self.commands.turnstile.lock();
        let holder = claims.get(&path);
        let is_own = holder.as_ref().is_some_and(|holder| holder.item == actor.item && !holder.is_shared());
        holder
            .filter(|holder| holder.item != actor.item)
            .inspect(|holder| await_landing(holder, &write.path));
        let mut file = fingerprint(&write.path);
        if !is_own {
            for _ in 0..ATTEMPTS {
                if let Err(cause) =
                    self.keep_present(&path).and_then(|()| self.check_previous_writer(actor.item, &path))
                {
                    tracing::warn!(%cause, path, "what a command replaces was not kept");
                }
                if std::mem::replace(&mut file, fingerprint(&write.path)) == file {
                    break;
                }
            }
        }
        *command.claimed.lock().entry(path.clone()).or_default() |= write.by_git;
        claims.take(path, actor.item, actor.author(), file);
        self.watch.stir();
    }

    fn keep_present(&self, path: &str) -> Result<()> {
        let on_disk = disk::metadata(&self.root.join(path))
            .ok()
            .flatten()
            .map(|metadata| disk::stamp(&metadata, Timestamp::now()));
        let known = self.store.read(|db| db.file(path))?.map(|file| file.stamp);
        if known == on_disk && known != Some(0) {
            return Ok(());
        }
        self.lock()?.record_all(
            &mut Batch::default(),
            &[self.sight(path, self.writers_at_barrier(path))?],
            Occasion::Ordinary,
        )
    }

    /// Checks another command's write of `path` before `next` writes over it. Otherwise what that
    /// command dropped would pass for its work, and the check of `next` would drop it again.
    fn check_previous_writer(&self, next: ItemId, path: &str) -> Result<()> {
        if self.commands.running.len() < 2 {
            return Ok(());
        }
        let authors =
            self.store.read(|db| db.latest_change(path))?.map(|last| last.change.authors).unwrap_or_default();
        let previous = authors.first().and_then(Author::item).filter(|&item| item != next);
        let previous = previous.and_then(|item| self.commands.supervised(&item));
        previous.map_or(Ok(()), |previous| self.lock()?.check_early(&previous, path).map(drop))
    }
}

fn await_landing(holder: &Claim, file: &Path) {
    let start = Instant::now();
    let is_pending = || holder.at.elapsed() < SETTLED && fingerprint(file) == holder.fingerprint;
    while (is_pending() || disk::is_being_written(file)) && start.elapsed() < LEASE {
        std::thread::sleep(Duration::from_micros(100));
    }
}
