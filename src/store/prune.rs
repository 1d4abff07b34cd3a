//! Forgets old changes, and deletes the versions that nothing refers to.

use std::collections::HashSet;

use rusqlite::params;

use super::Db;
use crate::protocol::{ChangeId, Result, ThreadId, Timestamp, TurnId};

/// Every version that must stay, whatever its age.
const PINNED: &str = "SELECT version AS version FROM files UNION SELECT unsaved FROM files UNION SELECT version FROM bases \
     UNION SELECT unread_of FROM bases \
     UNION SELECT base FROM conflicts UNION SELECT current FROM conflicts UNION SELECT proposed FROM conflicts \
     UNION SELECT written FROM repairs UNION SELECT wanted FROM repairs \
     UNION SELECT before FROM journal UNION SELECT after FROM journal";

/// A change, and what it is undone with.
struct Ties {
    id: ChangeId,
    batch: ChangeId,
    turn: Option<TurnId>,
}

/// The changes up to `up_to` that no chain of batches and turns ties to a later one. With the newest
/// first, a pass or two finds them.
fn untied(mut changes: Vec<Ties>, up_to: ChangeId) -> Vec<Ties> {
    let (mut batches, mut turns) = (HashSet::new(), HashSet::new());
    loop {
        let count = changes.len();
        changes.retain(|Ties { id, batch, turn }| {
            let stays =
                *id > up_to || batches.contains(batch) || turn.is_some_and(|turn| turns.contains(&turn));
            if stays {
                batches.insert(*batch);
                turns.extend(*turn);
            }
            !stays
        });
        if changes.len() == count {
            return changes;
        }
    }
}

impl Db<'_> {
    /// The last change to forget so that the rest are younger than `oldest`, and the versions that
    /// only they need fit in `max_bytes`.
    pub fn prune_horizon(&self, oldest: Timestamp, max_bytes: u64) -> Result<ChangeId> {
        let sql = format!(
            "WITH used AS (SELECT version, max(id) AS id FROM \
                 (SELECT before AS version, id FROM changes UNION ALL SELECT after, id FROM changes) GROUP BY version), \
             weighed AS (SELECT id, sum(length(zstd)) OVER (ORDER BY id DESC) AS bytes FROM used JOIN blobs USING (version) \
                 WHERE version NOT IN (SELECT version FROM ({PINNED}) WHERE version IS NOT NULL)) \
             SELECT max(coalesce((SELECT max(id) FROM weighed WHERE bytes > ?2), 0), \
                 coalesce((SELECT min(id) - 1 FROM changes WHERE at >= ?1), (SELECT max(id) FROM changes), 0))"
        );
        let max_bytes = i64::try_from(max_bytes).unwrap_or(i64::MAX);
        Ok(self.one(&sql, params![oldest, max_bytes], |row| row.get(0))?.unwrap_or(ChangeId(0)))
    }

    /// Returns how many went. A turn or a batch goes whole or not at all, so that no undo is of a part.
    /// The newest change stays, so that no id is used twice, and so do those that are yet to be judged.
    pub fn forget_changes(&self, up_to: ChangeId) -> Result<usize> {
        let unjudged: Option<ChangeId> =
            self.one("SELECT min(change) FROM unjudged", [], |row| row.get(0))?.flatten();
        let up_to = up_to.min(ChangeId(unjudged.unwrap_or(self.last_change()?).0 - 1));
        if self.one("SELECT 1 FROM changes WHERE id <= ?", [up_to], |_| Ok(()))?.is_none() {
            return Ok(0);
        }
        let changes = self.all("SELECT id, batch, turn FROM changes ORDER BY id DESC", [], |row| {
            Ok(Ties { id: row.get(0)?, batch: row.get(1)?, turn: row.get(2)? })
        })?;
        let old = untied(changes, up_to);
        for Ties { id, .. } in &old {
            self.run("DELETE FROM changes WHERE id = ?", [id])?;
            self.run("DELETE FROM replacements WHERE change = ? AND held_by IS NULL", [id])?;
        }
        self.run("DELETE FROM untold WHERE replacement NOT IN (SELECT id FROM replacements)", [])?;
        let is_gone = "path NOT IN (SELECT path FROM files) AND path NOT IN (SELECT path FROM changes)";
        self.run(&format!("DELETE FROM weaves WHERE {is_gone}"), [])?;
        Ok(old.len())
    }

    /// Forgets the bases of ephemeral threads made before `oldest`.
    pub fn forget_orphan_bases(&self, oldest: Timestamp) -> Result<()> {
        let sql = "DELETE FROM bases WHERE thread < ? AND thread NOT IN (SELECT id FROM threads)";
        self.run(sql, [ThreadId::first_at(oldest)]).map(drop)
    }

    /// The rows of the versions that nothing refers to.
    pub fn unused_blobs(&self) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT rowid FROM blobs WHERE version NOT IN (SELECT version FROM \
             ({PINNED} UNION SELECT before FROM changes UNION SELECT after FROM changes) WHERE version IS NOT NULL)"
        );
        self.all(&sql, [], |row| row.get(0))
    }

    /// Also gives their space back to the file system.
    pub fn delete_blobs(&self, rows: &[i64]) -> Result<()> {
        for row in rows {
            self.run("DELETE FROM blobs WHERE rowid = ?", [row])?;
        }
        self.all("PRAGMA incremental_vacuum", [], |_| Ok(()))
    }

    pub fn blob_bytes(&self) -> Result<u64> {
        let bytes = self.one("SELECT total(length(zstd)) FROM blobs", [], |row| row.get::<_, f64>(0))?;
        Ok(bytes.unwrap_or_default() as u64)
    }
}
