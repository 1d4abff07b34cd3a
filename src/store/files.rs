//! The present state of files: as last seen, as each agent knows them, and as a write intends them.

use std::collections::HashMap;

use rusqlite::params;

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{Author, Cause, ChangeId, ItemId, LineRange, Result, ThreadId, TurnId, Version};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileRecord {
    pub version: Option<Version>,
    pub mode: u32,
    /// A hash of size, times and inode. 0 asks for a rehash.
    pub stamp: i64,
    /// A later version that only an editor's buffer holds.
    pub unsaved: Option<Version>,
}

/// An agent's own view of a file.
#[derive(Clone, Copy, Debug)]
pub struct Base {
    pub version: Option<Version>,
    /// The last change that the view is known to include.
    pub caught_up: ChangeId,
}

/// One file of a write under way.
pub struct Intent {
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub mode: u32,
    pub author: Author,
    pub cause: Cause,
}

impl Db<'_> {
    pub fn file(&self, path: &str) -> Result<Option<FileRecord>> {
        self.one("SELECT version, mode, stamp, unsaved FROM files WHERE path = ?", [self.key(path)], |row| {
            Ok(FileRecord {
                version: row.get(0)?,
                mode: row.get(1)?,
                stamp: row.get(2)?,
                unsaved: row.get(3)?,
            })
        })
    }

    pub fn set_file(&self, path: &str, file: &FileRecord) -> Result<()> {
        if file.version.or(file.unsaved).is_none() {
            return self.run("DELETE FROM files WHERE path = ?", [self.key(path)]).map(drop);
        }
        let sql = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![self.key(path), file.version, file.mode, file.stamp, file.unsaved]).map(drop)
    }

    /// The stamps of up to `limit` files whose paths start with `prefix` and sort after `after`.
    pub fn stamps(&self, prefix: &str, after: &str, limit: usize) -> Result<HashMap<String, i64>> {
        let (start, end) = (self.key(prefix.max(after)), self.key(prefix) + "\u{10FFFF}");
        let sql = "SELECT path, stamp FROM files WHERE path > ? AND path < ? ORDER BY path LIMIT ?";
        self.all(sql, params![start, end, limit as i64], |row| Ok((self.path(row, 0)?, row.get(1)?)))
    }

    pub fn has_baseline(&self) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM baselines WHERE scope = ?", [&self.store.scope], |_| Ok(()))?.is_some())
    }

    pub fn set_baseline(&self) -> Result<()> {
        self.run("INSERT OR IGNORE INTO baselines VALUES (?)", [&self.store.scope]).map(drop)
    }

    pub fn base(&self, thread: ThreadId, path: &str) -> Result<Option<Base>> {
        let sql = "SELECT version, caught_up FROM bases WHERE thread = ? AND path = ?";
        self.one(sql, params![thread, self.key(path)], |row| {
            Ok(Base { version: row.get(0)?, caught_up: row.get(1)? })
        })
    }

    /// Whatever moves a base also shows the agent what has changed, so no notice is owed.
    pub fn set_base(&self, thread: ThreadId, path: &str, base: Base) -> Result<()> {
        let sql = "INSERT INTO bases (thread, path, version, caught_up, told) VALUES (?1, ?2, ?3, ?4, ?5) \
                   ON CONFLICT DO UPDATE SET version = ?3, caught_up = ?4, told = ?5, read_by = NULL, prior = NULL, \
                   unread = iif(?3 IS NULL, '[]', unread)";
        self.run(sql, params![thread, self.key(path), base.version, base.caught_up, self.last_change()?])
            .map(drop)
    }

    /// The lines that an agent was never shown, of a file that it has read in part.
    pub fn unread_lines(&self, thread: ThreadId, path: &str) -> Result<Vec<LineRange>> {
        let sql = "SELECT unread FROM bases WHERE thread = ? AND path = ?";
        Ok(self.one(sql, params![thread, self.key(path)], |row| json(row, 0))?.unwrap_or_default())
    }

    pub fn set_unread_lines(&self, thread: ThreadId, path: &str, lines: &[LineRange]) -> Result<()> {
        let sql = "UPDATE bases SET unread = ? WHERE thread = ? AND path = ?";
        self.run(sql, params![Json(lines), thread, self.key(path)]).map(drop)
    }

    /// Notes that the call `reader` has just moved a base from `prior`.
    pub fn note_read(&self, thread: ThreadId, path: &str, reader: ItemId, prior: Base) -> Result<()> {
        let sql =
            "UPDATE bases SET read_by = ?, prior = ?, prior_caught_up = ? WHERE thread = ? AND path = ?";
        self.run(sql, params![reader.to_string(), prior.version, prior.caught_up, thread, self.key(path)])
            .map(drop)
    }

    /// Moves back the bases whose reads a crash left without output: the agent never saw those lines.
    pub fn take_back_lost_reads(&self, thread: ThreadId, turn: Option<TurnId>) -> Result<()> {
        let sql = "UPDATE bases SET version = prior, caught_up = prior_caught_up, read_by = NULL \
                   WHERE thread = ?1 AND read_by IN \
                   (SELECT item ->> 'id' FROM items WHERE thread = ?1 AND turn = ?2 AND item ->> 'output' IS NULL)";
        self.run(sql, params![thread, turn]).map(drop)
    }

    /// For a thread that starts with a copy of another's history, and so with what that one has read.
    pub fn copy_bases(&self, from: ThreadId, to: ThreadId) -> Result<()> {
        let sql = "INSERT INTO bases (thread, path, version, caught_up, told, unread) \
                   SELECT ?, path, version, caught_up, told, unread FROM bases WHERE thread = ?";
        self.run(sql, [to, from]).map(drop)
    }

    /// The files that a thread has a base for and that others changed since it was last told.
    pub fn untold(&self, thread: ThreadId) -> Result<Vec<(String, Vec<Author>, Cause)>> {
        let sql = "SELECT DISTINCT bases.path, authors, cause FROM bases CROSS JOIN changes \
                   WHERE bases.thread = ?1 AND changes.path = bases.path AND id > told AND changes.thread IS NOT ?1 \
                   ORDER BY bases.path";
        self.all(sql, [thread], |row| Ok((self.path(row, 0)?, json(row, 1)?, json(row, 2)?)))
    }

    pub fn set_told(&self, thread: ThreadId, up_to: ChangeId) -> Result<()> {
        self.run("UPDATE bases SET told = max(told, ?) WHERE thread = ?", params![up_to, thread]).map(drop)
    }

    pub fn intend(&self, intent: &Intent) -> Result<()> {
        let Intent { path, before, after, mode, author, cause } = intent;
        let sql = "INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![self.key(path), before, after, mode, Json(author), Json(cause)]).map(drop)
    }

    pub fn intents(&self) -> Result<Vec<Intent>> {
        self.all("SELECT * FROM journal", [], |row| {
            let (before, after, mode) = (row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Intent {
                path: self.path(row, 0)?,
                before,
                after,
                mode,
                author: json(row, 4)?,
                cause: json(row, 5)?,
            })
        })
    }

    pub fn clear_intents(&self) -> Result<()> {
        self.run("DELETE FROM journal", []).map(drop)
    }
}
