//! Checks each recorded change against other authors' work, in the order of each file's changes.
//!
//! A change is recorded with the facts of where it came from, so any process can judge it, after a crash too.
//! Judging takes no lock. Its outcome is stored only if no other thread has judged the same changes meanwhile.

mod additions;
mod bases;
mod docket;
mod hearing;
mod lineless;
mod moves;
mod outcome;
mod session;
mod source;
mod spans;
mod verdict;
mod weaves;

use std::collections::HashSet;
use std::sync::Arc;

use self::spans::Group;
pub use self::weaves::Weaves;
use super::ledger::{ATTEMPTS, Ledger};
use super::seen::Seen;
use crate::protocol::{ErrorKind, ItemId, Result};
use crate::store::{Source, Unjudged};

pub struct Judge {
    ledger: Arc<Ledger>,
    seen: Arc<Seen>,
}

impl Judge {
    pub fn new(ledger: Arc<Ledger>, seen: Arc<Seen>) -> Self {
        Self { ledger, seen }
    }

    pub fn weaves(&self) -> Weaves<'_> {
        Weaves::new(&self.ledger)
    }

    /// Judges all changes of these files.
    pub fn files(&self, paths: &[impl AsRef<str>]) -> Result<()> {
        self.judge(|| {
            let mut changes = Vec::new();
            for path in paths {
                changes.extend(self.ledger.store.read(|db| db.unjudged(Some(path.as_ref())))?);
            }
            changes.sort_by_key(|unjudged| unjudged.change.id);
            if changes.iter().all(|unjudged| unjudged.item.is_none() && unjudged.source != Source::Outside) {
                return Ok(changes);
            }
            let paths: HashSet<&str> = paths.iter().map(AsRef::as_ref).collect();
            self.pending(|unjudged| paths.contains(unjudged.change.path.as_str()))
        })
    }

    /// Judges all that a command has written so far.
    pub fn command(&self, item: ItemId) -> Result<()> {
        if !self.ledger.store.read(|db| db.has_unjudged(item))? {
            return Ok(());
        }
        self.judge(|| self.pending(|unjudged| unjudged.item == Some(item)))
    }

    /// Judges what no running command will.
    pub fn outside_writes(&self) -> Result<()> {
        if self.ledger.store.read(|db| db.first_unjudged_batch())?.is_none() {
            return Ok(());
        }
        self.judge(|| self.pending(|unjudged| unjudged.item.is_none()))
    }

    /// The wanted changes, with all others of their files, and of their commands and batches.
    fn pending(&self, is_wanted: impl Fn(&Unjudged) -> bool) -> Result<Vec<Unjudged>> {
        let (mut chosen, mut rest): (Vec<_>, Vec<_>) =
            self.ledger.store.read(|db| db.unjudged(None))?.into_iter().partition(is_wanted);
        while !rest.is_empty() {
            let paths: HashSet<&str> = chosen.iter().map(|unjudged| unjudged.change.path.as_str()).collect();
            let groups: HashSet<Group> = chosen.iter().map(Group::of).collect();
            let is_tied = |other: &mut Unjudged| {
                paths.contains(other.change.path.as_str()) || groups.contains(&Group::of(other))
            };
            let tied = Vec::from_iter(rest.extract_if(.., is_tied));
            if tied.is_empty() {
                break;
            }
            chosen.extend(tied);
        }
        chosen.sort_by_key(|unjudged| unjudged.change.id);
        Ok(chosen)
    }

    fn judge(&self, list: impl Fn() -> Result<Vec<Unjudged>>) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let changes = list()?;
            if changes.is_empty() || session::judge(&self.ledger, &self.seen, &spans::spans(changes))? {
                return Ok(());
            }
        }
        Err(ErrorKind::Conflict.because("other writers keep judging the same changes first"))
    }
}
