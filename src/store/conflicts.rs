//! Open conflicts. A settled one is deleted; its versions stay until they are pruned.

use std::collections::BTreeSet;

use rusqlite::{Row, params};

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{Conflict, ConflictId, ConflictKind, Result, ThreadId};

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
        let id = ConflictId(self.connection.last_insert_rowid());
        self.store.written_conflicts.lock().insert(id);
        Ok(Conflict { id, ..conflict })
    }

    /// Those that this process has opened, changed or closed since the last call, or has tried to.
    pub fn take_written_conflicts(&self) -> BTreeSet<ConflictId> {
        std::mem::take(&mut self.store.written_conflicts.lock())
    }

    /// It changes whenever another process has written anything.
    pub fn others_stamp(&self) -> Result<Option<i64>> {
        self.one("PRAGMA data_version", [], |row| row.get(0))
    }

    pub fn delete_conflict(&self, id: ConflictId) -> Result<()> {
        self.store.written_conflicts.lock().insert(id);
        self.run("DELETE FROM conflicts WHERE id = ?", [id]).map(drop)
    }

    /// Those in this workspace after `id`, oldest first.
    pub fn conflicts(&self, after: ConflictId, limit: usize) -> Result<Vec<Conflict>> {
        let sql =
            "SELECT * FROM conflicts WHERE id > ?1 AND substr(path, 1, length(?2)) = ?2 ORDER BY id LIMIT ?3";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.all(sql, params![after, self.store.scope, limit], |row| self.parse_conflict(row))
    }

    pub fn conflict(&self, id: ConflictId) -> Result<Option<Conflict>> {
        Ok(self.conflicts(ConflictId(id.0.saturating_sub(1)), 1)?.pop().filter(|next| next.id == id))
    }

    /// The first `limit` that a thread has a part in.
    pub fn conflicts_of(&self, thread: ThreadId, limit: usize) -> Result<Vec<Conflict>> {
        let sql = "SELECT * FROM conflicts WHERE instr(authors, ?) ORDER BY id LIMIT ?";
        self.all(sql, params![thread.to_string(), limit as i64], |row| self.parse_conflict(row))
    }

    /// The other files of the same refused write that do not clash themselves.
    pub fn kept_with(&self, conflict: &Conflict) -> Result<Vec<ConflictId>> {
        let sql = "SELECT id FROM conflicts WHERE base IS current AND kind = ? AND authors = ?";
        self.all(sql, params![Json(ConflictKind::Refused), Json(&conflict.authors)], |row| row.get(0))
    }

    pub fn conflicts_in(&self, path: &str) -> Result<Vec<Conflict>> {
        self.all("SELECT * FROM conflicts WHERE path = ? ORDER BY id", [self.key(path)], |row| {
            self.parse_conflict(row)
        })
    }
}
