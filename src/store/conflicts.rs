//! Open conflicts. A settled one is deleted; its versions stay until they are pruned.

use std::sync::atomic::Ordering;

use rusqlite::{Row, params};

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{Conflict, ConflictId, Result};

impl Db<'_> {
    fn parse_conflict(&self, row: &Row) -> rusqlite::Result<Conflict> {
        Ok(Conflict {
            id: row.get(0)?,
            path: self.path(row, 1)?,
            kind: json(row, 2)?,
            authors: json(row, 3)?,
            ranges: json(row, 4)?,
            base: row.get(5)?,
            current: row.get(6)?,
            proposed: row.get(7)?,
            opened_at: row.get(8)?,
        })
    }

    /// Replaces the conflict of the same id; id 0 asks for a new one.
    pub fn put_conflict(&self, conflict: Conflict) -> Result<Conflict> {
        let Conflict { id, path, kind, authors, ranges, base, current, proposed, opened_at } = &conflict;
        self.store.conflict_writes.fetch_add(1, Ordering::Relaxed);
        self.run(
            "INSERT OR REPLACE INTO conflicts VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id,
                self.key(path),
                Json(kind),
                Json(authors),
                Json(ranges),
                base,
                current,
                proposed,
                opened_at
            ],
        )?;
        Ok(Conflict { id: ConflictId(self.connection.last_insert_rowid()), ..conflict })
    }

    /// While this stays the same, so do the conflicts: neither this process nor another has written one.
    pub fn conflicts_stamp(&self) -> Result<(u64, Option<i64>)> {
        let others = self.one("PRAGMA data_version", [], |row| row.get(0))?;
        Ok((self.store.conflict_writes.load(Ordering::Relaxed), others))
    }

    pub fn delete_conflict(&self, id: ConflictId) -> Result<()> {
        self.store.conflict_writes.fetch_add(1, Ordering::Relaxed);
        self.run("DELETE FROM conflicts WHERE id = ?", [id]).map(drop)
    }

    /// Those in this workspace after `id`, oldest first.
    pub fn conflicts(&self, after: ConflictId, limit: usize) -> Result<Vec<Conflict>> {
        let sql =
            "SELECT * FROM conflicts WHERE id > ?1 AND substr(path, 1, length(?2)) = ?2 ORDER BY id LIMIT ?3";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.all(sql, params![after, self.store.scope, limit], |row| self.parse_conflict(row))
    }

    pub fn conflicts_in(&self, path: &str) -> Result<Vec<Conflict>> {
        self.all("SELECT * FROM conflicts WHERE path = ? ORDER BY id", [self.key(path)], |row| {
            self.parse_conflict(row)
        })
    }
}
