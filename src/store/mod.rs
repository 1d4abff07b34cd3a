//! The SQLite database of a workspace.
//!
//! Calls are synchronous, and what [`Store::write`] returns from is committed: it survives `kill -9`.
//! A commit is an append to the write-ahead log with no `fsync`; syncing is the checkpointer's job.

mod blobs;
mod changes;
mod checkpoint;
mod columns;
mod commands;
mod conflicts;
mod files;
mod items;
mod open;
mod owner;
mod prune;
mod replacements;
mod threads;
mod unjudged;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

pub use blobs::{Blob, Packed};
pub use changes::{ChangeFilter, NewChange, StoredChange};
pub use commands::{CommandRecord, job_bases};
pub use files::{Base, FileRecord, Intent, UnreadLines};
pub use items::{ItemRecord, Segment, Unread};
pub use replacements::{MAX_REPLACED_LINES, ReplacementBody};
pub use threads::{Identity, ThreadRecord, ThreadState};
pub use unjudged::{Repair, RepairTerms, Source, Unjudged};

use crate::protocol::{ConflictId, Error, ErrorKind, Result};

pub struct Store {
    connection: Mutex<Connection>,
    /// Empty for a store in memory.
    folder: PathBuf,
    /// Where the workspace lies in the folder that the database serves: empty, or ending in `/`.
    scope: String,
    owner: owner::Owner,
    checkpointer: checkpoint::Checkpointer,
    written_conflicts: Mutex<BTreeSet<ConflictId>>,
    /// Set when SQLite finds damage. Nothing is written after that.
    damage: OnceLock<Error>,
}

/// The queries. Paths going in and out are relative to the workspace.
pub struct Db<'a> {
    connection: &'a Connection,
    store: &'a Store,
}

impl Store {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(open::FILE_NAME)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        query(&Db { connection: &self.connection.lock(), store: self })
    }

    /// Runs `update` as one transaction, which an error or a panic rolls back.
    pub fn write<T>(&self, update: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        if let Some(damage) = self.damage.get() {
            return Err(damage.clone());
        }
        self.read(|db| {
            db.run("BEGIN IMMEDIATE", [])?;
            let _rollback = Rollback(db.connection);
            let value = update(db)?;
            db.run("COMMIT", [])?;
            self.checkpointer.committed(self);
            Ok(value)
        })
    }

    /// Reads every page, and makes sure that a write can begin.
    pub fn verify(&self) -> Result<()> {
        match self.read(|db| db.one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)))? {
            Some(fault) if fault != "ok" => {
                let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
                Err(self.explain(rusqlite::Error::SqliteFailure(code, Some(fault.replace('\n', " ")))))
            }
            _ => self.write(|_| Ok(())),
        }
    }

    fn explain(&self, cause: rusqlite::Error) -> Error {
        let error = explain(&self.file(), &cause);
        if is_damage(&cause) {
            self.damage.get_or_init(|| error.clone());
        }
        error
    }
}

struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit()
            && let Err(cause) = self.0.execute_batch("ROLLBACK")
        {
            tracing::error!(%cause, "a transaction did not roll back");
        }
    }
}

impl Db<'_> {
    /// Returns how many rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        let done = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params));
        done.map_err(|cause| self.store.explain(cause))
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        parse: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let row =
            self.connection.prepare_cached(sql).and_then(|mut statement| statement.query_row(params, parse));
        row.optional().map_err(|cause| self.store.explain(cause))
    }

    fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        parse: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        let rows = self
            .connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.query_map(params, parse)?.collect());
        rows.map_err(|cause| self.store.explain(cause))
    }

    /// The stored form of a path that [`Self::path`] could return.
    fn key(&self, path: &str) -> String {
        if path.starts_with("../") {
            path.trim_start_matches("../").into()
        } else {
            format!("{}{path}", self.store.scope)
        }
    }

    /// The workspace path in a column. One outside the workspace starts with `../`.
    fn path(&self, row: &Row, column: usize) -> rusqlite::Result<String> {
        let (key, scope) = (row.get_ref(column)?.as_str()?, &self.store.scope);
        Ok(key
            .strip_prefix(scope)
            .map_or_else(|| "../".repeat(scope.matches('/').count()) + key, String::from))
    }
}

fn is_damage(cause: &rusqlite::Error) -> bool {
    matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn explain(file: &Path, cause: &rusqlite::Error) -> Error {
    let file = file.display();
    ErrorKind::Storage.because(match cause.sqlite_error_code() {
        _ if is_damage(cause) => format!(
            "the database {file} is damaged ({cause}) and was left as it is; move its folder away to start afresh"
        ),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => format!(
            "cannot write the database {file} ({cause}): the disk may be full. Nothing stored was lost; free some space and try again"
        ),
        _ => format!("the database {file} failed: {cause}"),
    })
}
