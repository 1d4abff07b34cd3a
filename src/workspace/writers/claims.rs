//! Which supervised command is writing which path, and whether it is alone in that.
//!
//! A command claims a path with each call that may change it, and each such call ends in one file
//! event. An event that no call accounts for is another program's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, ModifyKind, RemoveKind, RenameMode};
use parking_lot::Mutex;

use crate::protocol::{Author, ItemId};
use crate::workspace::folder::disk;

/// A call that was let through is taken to have been made after this long.
pub const SETTLED: Duration = Duration::from_millis(200);

/// By ledger path.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<String, Claim>>);

#[derive(Clone)]
pub struct Claim {
    pub item: ItemId,
    author: Author,
    pub at: Instant,
    /// The file when it was claimed.
    pub fingerprint: Option<[u64; 4]>,
    /// Supervised writes minus file events seen. Below zero, another program wrote too.
    unheard: i32,
    /// An earlier holder that had the file open still, as a server has its log.
    earlier: Option<(ItemId, Author)>,
}

impl Claim {
    /// Whether another program has written the path too.
    pub fn is_shared(&self) -> bool {
        self.unheard < 0
    }
}

/// Claims that may lapse once their paths have been looked at.
pub struct Due(Vec<(String, Instant)>);

impl Due {
    pub fn paths(&self, root: &Path) -> Vec<PathBuf> {
        self.0.iter().map(|(path, _)| root.join(path)).collect()
    }
}

impl Claims {
    pub fn get(&self, path: &str) -> Option<Claim> {
        self.0.lock().get(path).cloned()
    }

    pub fn take(&self, path: String, item: ItemId, author: Author, fingerprint: Option<[u64; 4]>) {
        let mut claims = self.0.lock();
        let (unheard, earlier) = match claims.remove(&path) {
            Some(held) if held.unheard <= 0 => (0, None),
            Some(held) if held.item == item => (held.unheard, held.earlier),
            Some(held) => (held.unheard, held.earlier.or(Some((held.item, held.author)))),
            None => (0, None),
        };
        let unheard = unheard.saturating_add(1);
        claims.insert(path, Claim { item, author, at: Instant::now(), fingerprint, unheard, earlier });
    }

    /// Whether a command has only just been let through to write `path`.
    pub fn is_fresh(&self, path: &str) -> bool {
        self.0.lock().get(path).is_some_and(|claim| claim.at.elapsed() < SETTLED)
    }

    /// Who made the change of `path` that is being recorded, if it is claimed. A claim on a folder,
    /// which was renamed, covers what is in it.
    pub fn authors(&self, root: &Path, path: &str) -> Option<Vec<Author>> {
        let mut claims = self.0.lock();
        let covering = Path::new(path).ancestors().filter_map(|path| claims.get(path.to_str()?));
        let mut authors = vec![covering.max_by_key(|claim| claim.at)?.author.clone()];
        if let Some(claim) = claims.get_mut(path).filter(|claim| claim.unheard <= 0) {
            // A file that is still open owes an event.
            let owed = i32::from(disk::is_being_written(&root.join(path)));
            authors.extend((std::mem::replace(&mut claim.unheard, owed) < owed).then_some(Author::External));
        }
        Some(authors)
    }

    /// Sets an event in the workspace at `root` against the calls.
    pub fn hear(&self, root: &Path, event: &notify::Event) {
        let mut claims = self.0.lock();
        let mut add = |file: &Path, count: i32| {
            let claim = claims.get_mut(file.strip_prefix(root).ok()?.to_str()?)?;
            claim.unheard = claim.unheard.saturating_add(count);
            Some(claim.unheard)
        };
        let is_staged = |file: &Path| disk::is_temp(&file.to_string_lossy());
        match (event.kind, &event.paths[..]) {
            (
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Remove(RemoveKind::File)
                | EventKind::Modify(ModifyKind::Name(RenameMode::From | RenameMode::To)),
                [file],
            ) => add(file, -1),
            // This follows the two halves of a rename. Our own are no other program's.
            (EventKind::Modify(ModifyKind::Name(RenameMode::Both)), [from, to]) => {
                match (is_staged(from), is_staged(to)) {
                    (true, _) => add(to, 1),
                    (_, true) => add(from, 1),
                    // A file that is still open will be closed under its new name.
                    _ => add(from, 0).and_then(|open| add(to, open.max(0))),
                }
            }
            _ => None,
        };
    }

    pub fn release(&self, item: ItemId) {
        self.0.lock().retain(|_, claim| {
            claim.earlier.take_if(|(earlier, _)| *earlier == item);
            if let Some(earlier) = claim.earlier.take_if(|_| claim.item == item && claim.unheard > 0) {
                (claim.item, claim.author) = earlier;
            }
            claim.item != item
        });
    }

    pub fn due(&self, root: &Path) -> Due {
        let is_old = |(path, claim): (&String, &Claim)| {
            (claim.at.elapsed() > SETTLED).then(|| (path.clone(), claim.at))
        };
        let mut old: Vec<_> = self.0.lock().iter().filter_map(is_old).collect();
        old.retain(|(path, _)| !disk::is_being_written(&root.join(path)));
        Due(old)
    }

    /// From now on a write to these paths is someone else's. Returns whether more will come due by themselves.
    pub fn lapse(&self, Due(due): Due) -> bool {
        let mut claims = self.0.lock();
        for (path, at) in due {
            if claims.get(&path).is_some_and(|claim| claim.at == at) {
                claims.remove(&path);
            }
        }
        claims.values().any(|claim| claim.at.elapsed() < 5 * SETTLED)
    }
}
