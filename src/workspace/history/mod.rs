//! What the user does with the stored history: undo, restore, settle conflicts and prune.

mod prune;
mod resolve;
mod undo;

use std::sync::Arc;

use super::files::Files;
use super::versions::moved_ranges;
use crate::protocol::{Conflict, ConflictId, Result};
use crate::store::Blob;

#[derive(Clone)]
pub struct History {
    pub(super) files: Arc<Files>,
}

impl History {
    /// The open ones, oldest first.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        self.files.ledger.store.read(|db| db.conflicts(ConflictId(0), usize::MAX))
    }

    /// The open conflicts of a file, with their ranges moved to where those lines are now.
    pub fn conflicts_in(&self, path: &str) -> Result<Vec<Conflict>> {
        let (store, shown) = (&self.files.ledger.store, self.files.ledger.buffers.shown(path));
        let (mut conflicts, file) = store.read(|db| Ok((db.conflicts_in(path)?, db.file(path)?)))?;
        let now = shown.map(|(_, text)| Blob::new(text)).or_else(|| store.content(file?.version).ok()?);
        for conflict in &mut conflicts {
            conflict.ranges =
                moved_ranges(&conflict.ranges, store.content(conflict.current)?.as_ref(), now.as_ref());
        }
        Ok(conflicts)
    }
}
