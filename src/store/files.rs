//! The present state of files: as last seen, as each agent knows them, and as a write intends them.

use std::collections::HashMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Db;
use super::columns::{Json, OwnerId, json};
use crate::protocol::{Author, Cause, ChangeId, LineRange, Result, ThreadId, Version};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileRecord {
    pub version: Option<Version>,
    pub mode: u32,
    /// A hash of size, times and inode. 0 asks for a rehash.
    pub stamp: i64,
    /// A later version that only an editor's buffer holds.
    pub unsaved: Option<Version>,
}

/// What an agent has seen of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub version: Option<Version>,
    /// The last change that it is known to include.
    pub caught_up: ChangeId,
    pub unread: Option<UnreadLines>,
}

/// The lines of a base that its agent was never shown, or has forgotten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnreadLines {
    pub of: Version,
    pub lines: Vec<LineRange>,
}

impl UnreadLines {
    /// Stands for every line of a file that was read before a compaction.
    pub const FORGOTTEN: [LineRange; 1] = [LineRange { start: 0, end: u32::MAX as usize }];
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

    /// Notes that the file's unsaved version is in this process's editor.
    pub fn hold_unsaved(&self, path: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO holders (owner, path) VALUES (?, ?)";
        self.run(sql, params![self.store.owner_id()?, self.key(path)]).map(drop)
    }

    /// The files of this workspace with an unsaved version that no live process holds.
    pub fn abandoned_unsaved(&self) -> Result<Vec<String>> {
        let sql = "SELECT path, owner FROM files LEFT JOIN holders USING (path) \
                   WHERE unsaved IS NOT NULL AND substr(path, 1, length(?1)) = ?1";
        let mut files: Vec<(String, Option<OwnerId>)> =
            self.all(sql, [&self.store.scope], |row| Ok((self.path(row, 0)?, row.get(1)?)))?;
        files.retain(|(_, holder)| !holder.is_some_and(|holder| self.store.is_alive(holder)));
        Ok(files.into_iter().map(|(path, _)| path).collect())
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
        let sql = "SELECT version, caught_up, unread_of, unread FROM bases WHERE thread = ? AND path = ?";
        self.one(sql, params![thread, self.key(path)], |row| {
            let unread =
                Option::zip(row.get(2)?, row.get(3)?).map(|(of, Json(lines))| UnreadLines { of, lines });
            Ok(Base { version: row.get(0)?, caught_up: row.get(1)?, unread })
        })
    }

    /// No notice is owed for the changes up to `told`.
    pub fn set_base(&self, thread: ThreadId, path: &str, base: &Base, told: ChangeId) -> Result<()> {
        let (of, lines) = base.unread.as_ref().map(|unread| (unread.of, Json(&unread.lines))).unzip();
        let sql = "INSERT INTO bases VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE \
                   SET version = ?3, caught_up = ?4, told = max(told, ?5), unread = ?6, unread_of = ?7";
        self.run(sql, params![thread, self.key(path), base.version, base.caught_up, told, lines, of])
            .map(drop)
    }

    /// Marks every line of a thread's bases as unread.
    pub fn forget_lines(&self, thread: ThreadId) -> Result<()> {
        let sql = "UPDATE bases SET unread_of = version, unread = ? WHERE thread = ? AND version IS NOT NULL";
        self.run(sql, params![Json(UnreadLines::FORGOTTEN), thread]).map(drop)
    }

    /// For a thread that starts with a copy of another's history, and so with what that one has read.
    pub fn copy_bases(&self, from: ThreadId, to: ThreadId) -> Result<()> {
        let sql = "INSERT INTO bases SELECT ?, path, version, caught_up, told, unread, unread_of FROM bases WHERE thread = ?";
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
