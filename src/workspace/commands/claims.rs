//! A supervised command claims each path just before it writes it.
//!
//! What the path holds is stored first, so a claim both names the author of the next change and
//! makes sure that nothing replaced goes unkept. A claim is a short lease: a second command waits
//! until the first one's write has landed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::RunningCommand;
use crate::os::{self, PausedWrite};
use crate::protocol::{Author, ItemId, Result, Timestamp};
use crate::workspace::ledger::Batch;
use crate::workspace::observe::Occasion;
use crate::workspace::{Workspace, disk};

/// A call that was let through is taken to have been made after this long.
const SETTLED: Duration = Duration::from_millis(200);
/// The longest that a command waits for another to close a file.
const LEASE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Claims {
    by_path: Mutex<HashMap<String, Claim>>,
    /// Held while waiting for a lease, so that its holder cannot renew it for ever.
    turnstile: Mutex<()>,
}

#[derive(Clone)]
struct Claim {
    item: ItemId,
    author: Author,
    at: Instant,
    /// The file when it was claimed.
    fingerprint: Option<[u64; 4]>,
}

/// Claims that may lapse once their paths have been looked at.
pub struct Due(Vec<(String, Instant)>);

impl Due {
    pub fn paths(&self, root: &Path) -> Vec<PathBuf> {
        self.0.iter().map(|(path, _)| root.join(path)).collect()
    }
}

fn fingerprint(file: &Path) -> Option<[u64; 4]> {
    file.symlink_metadata().ok().map(|metadata| os::fingerprint(&metadata))
}

impl Claims {
    /// A claim on a folder, which was renamed, covers what is in it.
    pub(super) fn author(&self, path: &str) -> Option<Author> {
        let claims = self.by_path.lock();
        let covering = Path::new(path).ancestors().filter_map(|path| claims.get(path.to_str()?));
        covering.max_by_key(|claim| claim.at).map(|claim| claim.author.clone())
    }

    pub(super) fn release(&self, item: ItemId) {
        self.by_path.lock().retain(|_, claim| claim.item != item);
    }

    pub fn due(&self, root: &Path) -> Due {
        let is_old = |(path, claim): (&String, &Claim)| {
            (claim.at.elapsed() > SETTLED).then(|| (path.clone(), claim.at))
        };
        let mut old: Vec<_> = self.by_path.lock().iter().filter_map(is_old).collect();
        old.retain(|(path, _)| !disk::is_being_written(&root.join(path)));
        Due(old)
    }

    /// From now on a write to these paths is someone else's. Returns whether more will come due by themselves.
    pub fn lapse(&self, Due(due): Due) -> bool {
        let mut claims = self.by_path.lock();
        for (path, at) in due {
            if claims.get(&path).is_some_and(|claim| claim.at == at) {
                claims.remove(&path);
            }
        }
        claims.values().any(|claim| claim.at.elapsed() < 5 * SETTLED)
    }
}

impl Workspace {
    /// Runs while the command is paused. A failure is logged and the write goes ahead: refusing it
    /// would leave something like a checkout half done.
    pub fn before_write(&self, command: &RunningCommand, write: &PausedWrite) {
        let Some(path) = self.relative(&write.path).filter(|path| !path.is_empty()) else { return };
        if path.rsplit_once('/').is_some_and(|(folder, _)| self.is_ignored(folder, true)) {
            return;
        }
        let (claims, item) = (&self.commands.claims, command.plan.actor.item);
        let _turn = claims.turnstile.lock();
        let holder = claims.by_path.lock().get(&path).cloned();
        if holder.as_ref().is_none_or(|holder| holder.item != item) {
            holder.inspect(|holder| await_landing(holder, &write.path));
            if let Err(cause) =
                self.keep_present(&path).and_then(|()| self.check_previous_writer(item, &path))
            {
                tracing::warn!(%cause, path, "what a command replaces was not kept");
            }
        }
        let claim = Claim {
            item,
            author: command.plan.actor.author(),
            at: Instant::now(),
            fingerprint: fingerprint(&write.path),
        };
        claims.by_path.lock().insert(path.clone(), claim);
        if write.by_git {
            command.written_by_git.lock().insert(path);
        }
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
        let ledger = self.lock()?;
        let sighting = self.sight(path)?;
        ledger.write(|db| ledger.record(db, &mut Batch::default(), &sighting, Occasion::Ordinary))
    }
}

fn await_landing(holder: &Claim, file: &Path) {
    let start = Instant::now();
    let is_pending = || holder.at.elapsed() < SETTLED && fingerprint(file) == holder.fingerprint;
    while (is_pending() || disk::is_being_written(file)) && start.elapsed() < LEASE {
        std::thread::sleep(Duration::from_micros(100));
    }
}
