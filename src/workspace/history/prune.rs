//! Keeps the ledger from growing for ever.

use std::time::Duration;

use super::History;
use crate::protocol::method::{ChangePrune, Pruned};
use crate::protocol::{Result, Timestamp};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_AGE_DAYS: u32 = 30;
const MAX_BYTES: u64 = 2 << 30;
/// Short transactions, so that turns are not held up.
const BLOBS_PER_TRANSACTION: usize = 256;

impl History {
    /// A file's latest version, every base, and what an open conflict needs always stay.
    pub fn prune(&self, limits: &ChangePrune) -> Result<Pruned> {
        let days_ago =
            |days: u32| Timestamp(Timestamp::now().0 + 1 - i64::from(days) * DAY.as_millis() as i64);
        let oldest = days_ago(limits.max_age_days.unwrap_or(MAX_AGE_DAYS));
        let ledger = self.files.ledger.lock()?;
        let changes_removed = ledger.write(|db| {
            db.forget_orphan_bases(days_ago(MAX_AGE_DAYS))?;
            db.forget_changes(db.prune_horizon(oldest, limits.max_bytes.unwrap_or(MAX_BYTES))?)
        })?;
        let unused = ledger.read(|db| db.unused_blobs())?;
        for rows in unused.chunks(BLOBS_PER_TRANSACTION) {
            ledger.write(|db| db.delete_blobs(rows))?;
        }
        Ok(Pruned {
            changes_removed,
            versions_removed: unused.len(),
            bytes_kept: ledger.read(|db| db.blob_bytes())?,
        })
    }

    /// Prunes with the default limits, at most once a day.
    pub(in crate::workspace) fn prune_if_due(&self) -> Result<()> {
        let marker = self.files.ledger.store.folder().join("pruned");
        let age = marker
            .metadata()
            .and_then(|marker| marker.modified())
            .map(|time| time.elapsed().unwrap_or_default());
        if age.as_ref().is_ok_and(|&age| age < DAY) {
            return Ok(());
        }
        let _ = std::fs::write(marker, Timestamp::now().0.to_string());
        if age.is_ok() { self.prune(&ChangePrune::default()).map(drop) } else { Ok(()) }
    }
}
