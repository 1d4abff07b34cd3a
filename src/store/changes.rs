//! The ledger's list of changes. Ids only grow.

use rusqlite::{Row, params};

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{Author, Cause, Change, ChangeId, Result, ThreadId, Timestamp, TurnId, Version};

pub struct NewChange<'a> {
    /// `None` starts a batch.
    pub batch: Option<ChangeId>,
    pub path: &'a str,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub mode: u32,
    pub authors: &'a [Author],
    pub cause: Cause,
    pub at: Timestamp,
}

/// A change with what undo needs besides.
pub struct StoredChange {
    pub change: Change,
    /// The file's mode before it, or after it for a new file.
    pub mode: u32,
    pub undone_by: Option<ChangeId>,
}

#[derive(Clone, Copy)]
pub enum ChangeFilter<'a> {
    Id(ChangeId),
    Batch(ChangeId),
    /// Those whose one author is this thread, in one turn or in all.
    Work(ThreadId, Option<TurnId>),
    /// Those of one file after a change.
    Since(&'a str, ChangeId),
}

impl Db<'_> {
    pub(super) fn parse_change(&self, row: &Row) -> rusqlite::Result<StoredChange> {
        let change = Change {
            id: row.get(0)?,
            batch_id: row.get(1)?,
            path: self.path(row, 2)?,
            before: row.get(3)?,
            after: row.get(4)?,
            authors: json(row, 6)?,
            cause: json(row, 9)?,
            at: row.get(10)?,
        };
        Ok(StoredChange { change, mode: row.get(5)?, undone_by: row.get(11)? })
    }

    fn select_changes(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<Change>> {
        self.all(sql, params, |row| Ok(self.parse_change(row)?.change))
    }

    /// 0 when there is none.
    pub fn last_change(&self) -> Result<ChangeId> {
        Ok(self.one("SELECT max(id) FROM changes", [], |row| row.get(0))?.flatten().unwrap_or(ChangeId(0)))
    }

    pub fn insert_change(&self, new: NewChange) -> Result<Change> {
        let NewChange { batch, path, before, after, mode, authors, cause, at } = new;
        let id = ChangeId(self.last_change()?.0 + 1);
        let batch_id = batch.unwrap_or(id);
        let (thread, turn) = match authors {
            [Author::Agent { thread_id, turn_id, .. }] => (Some(thread_id), Some(turn_id)),
            _ => (None, None),
        };
        self.run(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            params![
                id,
                batch_id,
                self.key(path),
                before,
                after,
                mode,
                Json(authors),
                thread,
                turn,
                Json(cause),
                at
            ],
        )?;
        Ok(Change { id, batch_id, path: path.into(), before, after, authors: authors.into(), cause, at })
    }

    /// Oldest first.
    pub fn changes(&self, filter: ChangeFilter) -> Result<Vec<StoredChange>> {
        let parse = |row: &Row| self.parse_change(row);
        match filter {
            ChangeFilter::Id(id) => self.all("SELECT * FROM changes WHERE id = ?", [id], parse),
            ChangeFilter::Batch(id) => {
                self.all("SELECT * FROM changes WHERE id >= ?1 AND batch = ?1 ORDER BY id", [id], parse)
            }
            ChangeFilter::Work(thread, None) => {
                self.all("SELECT * FROM changes WHERE thread = ? ORDER BY id", [thread], parse)
            }
            ChangeFilter::Work(thread, Some(turn)) => self.all(
                "SELECT * FROM changes WHERE thread = ? AND turn = ? ORDER BY id",
                params![thread, turn],
                parse,
            ),
            ChangeFilter::Since(path, id) => self.all(
                "SELECT * FROM changes WHERE path = ? AND id > ? ORDER BY id",
                params![self.key(path), id],
                parse,
            ),
        }
    }

    /// The changes in this workspace after `id`, oldest first.
    pub fn changes_after(&self, id: ChangeId, limit: usize) -> Result<Vec<Change>> {
        let sql =
            "SELECT * FROM changes WHERE id > ?1 AND substr(path, 1, length(?2)) = ?2 ORDER BY id LIMIT ?3";
        self.select_changes(sql, params![id, self.store.scope, limit as i64])
    }

    /// The changes in this workspace before `id`, newest first. `thread` matches a candidate author too.
    pub fn changes_before(
        &self,
        id: Option<ChangeId>,
        path: Option<&str>,
        thread: Option<ThreadId>,
        limit: usize,
    ) -> Result<Vec<Change>> {
        let (sql, place) = match path {
            Some(path) => (
                "SELECT * FROM changes WHERE id < ?1 AND path = ?2 AND instr(authors, ?3) ORDER BY id DESC LIMIT ?4",
                self.key(path),
            ),
            None => (
                "SELECT * FROM changes WHERE id < ?1 AND substr(path, 1, length(?2)) = ?2 AND instr(authors, ?3) ORDER BY id DESC LIMIT ?4",
                self.store.scope.clone(),
            ),
        };
        let author = thread.map(|thread| thread.to_string()).unwrap_or_default();
        self.select_changes(sql, params![id.unwrap_or(ChangeId(i64::MAX)), place, author, limit as i64])
    }

    pub fn latest_change(&self, path: &str) -> Result<Option<StoredChange>> {
        let sql = "SELECT * FROM changes WHERE path = ? ORDER BY id DESC LIMIT 1";
        self.one(sql, [self.key(path)], |row| self.parse_change(row))
    }

    /// The first change of a file that happened at or after `time`.
    pub fn first_change_since(&self, path: &str, time: Timestamp) -> Result<Option<Change>> {
        let sql = "SELECT * FROM changes WHERE path = ? AND at >= ? ORDER BY id LIMIT 1";
        Ok(self.select_changes(sql, params![self.key(path), time])?.pop())
    }

    /// The last change that a file's `version` includes. Writes since it was read may be recorded already.
    pub fn last_change_to(&self, path: &str, version: Option<Version>) -> Result<ChangeId> {
        let latest = self.changes_before(None, Some(path), None, 8)?;
        let mut later = latest.iter().take_while(|change| change.after != version);
        match later.find(|change| change.before == version) {
            Some(next) => Ok(ChangeId(next.id.0 - 1)),
            None => self.last_change(),
        }
    }

    /// The oldest change of a file that is still stored.
    pub fn first_change(&self, path: &str) -> Result<Option<Change>> {
        Ok(self
            .select_changes("SELECT * FROM changes WHERE path = ? ORDER BY id LIMIT 1", [self.key(path)])?
            .pop())
    }

    /// The id of the first change that a turn made, or else the highest that there can be.
    pub fn first_change_of(&self, thread: ThreadId, turn: TurnId) -> Result<ChangeId> {
        let first = self.one(
            "SELECT min(id) FROM changes WHERE thread = ? AND turn = ?",
            params![thread, turn],
            |row| row.get(0),
        )?;
        Ok(first.flatten().unwrap_or(ChangeId(i64::MAX)))
    }

    /// The files that a turn changed, in order of path.
    pub fn files_changed(&self, thread: ThreadId, turn: TurnId) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT path FROM changes WHERE thread = ? AND turn = ? ORDER BY path";
        self.all(sql, params![thread, turn], |row| self.path(row, 0))
    }

    pub fn credit_user(&self, change: ChangeId) -> Result<()> {
        self.run("UPDATE changes SET authors = ? WHERE id = ?", params![Json([Author::User]), change])
            .map(drop)
    }

    pub fn set_undone(&self, change: ChangeId, by: ChangeId) -> Result<()> {
        self.run("UPDATE changes SET undone_by = ? WHERE id = ?", [by, change]).map(drop)
    }
}
