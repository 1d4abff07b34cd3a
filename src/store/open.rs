//! Finds, opens and migrates a database. One that is damaged or too new is not written to.

use std::fs::{DirBuilder, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite_migration::{M, Migrations};

use super::{Store, explain};
use crate::config::Home;
use crate::protocol::{Error, ErrorKind, Result, Version};
use crate::repository::work_tree;

pub(super) const FILE_NAME: &str = "state.db";

/// Append only: a released migration never changes.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("migrations/1.sql")),
    M::up(include_str!("migrations/2.sql")),
    M::up(include_str!("migrations/3.sql")),
];

/// The checkpointer keeps the log short; SQLite's own checkpoint, at 32 MiB, is the backstop.
const SETTINGS: &str = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8192; \
                        PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -1024;";

impl Store {
    /// The store of `workspace`, a canonical path. All folders of one git work tree share one.
    pub fn open(home: &Home, workspace: &Path) -> Result<Self> {
        let top = work_tree(workspace).unwrap_or(workspace);
        let scope =
            workspace.iter().skip(top.iter().count()).map(|name| format!("{}/", name.display())).collect();
        let folder = home.workspaces().join(folder_name(top));
        create_private(&folder).map_err(|cause| Error::file(folder.display(), cause))?;
        Ok(Self::new(connect(&folder)?, folder, scope))
    }

    /// A store that leaves nothing behind, for an ephemeral tree.
    pub fn in_memory() -> Result<Self> {
        let name = Path::new("in memory");
        let mut connection = Connection::open_in_memory().map_err(|cause| explain(name, &cause))?;
        migrate(&mut connection, name)?;
        Ok(Self::new(connection, PathBuf::new(), String::new()))
    }

    fn new(connection: Connection, folder: PathBuf, scope: String) -> Self {
        connection.set_prepared_statement_cache_capacity(128);
        Self {
            connection: connection.into(),
            folder,
            scope,
            owner: Default::default(),
            checkpointer: Default::default(),
            written_conflicts: Default::default(),
            damage: Default::default(),
        }
    }

    pub fn is_in_memory(&self) -> bool {
        self.folder.as_os_str().is_empty()
    }
}

fn folder_name(top: &Path) -> String {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let label: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    format!("{label}-{:.16}", Version::of(top.as_os_str().as_encoded_bytes()))
}

fn create_private(folder: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn connect(folder: &Path) -> Result<Connection> {
    let file = folder.join(FILE_NAME);
    let failed = |cause| explain(&file, &cause);
    let mut connection = Connection::open(&file).map_err(failed)?;
    leave_untouched(&connection, true).map_err(failed)?;
    // Otherwise SQLite plans a statement anew each time that it is bound another `LIMIT`.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(failed)?;
    connection.busy_timeout(Duration::from_secs(10)).map_err(failed)?;
    let format: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    if format as usize > MIGRATIONS.len() {
        return Err(ErrorKind::Storage.because(format!(
            "the database {} is from a newer warpweft (format {format}; this one reads up to {}) and was left as it is: upgrade warpweft",
            file.display(),
            MIGRATIONS.len()
        )));
    }
    connection.execute_batch(SETTINGS).map_err(failed)?;
    if (format as usize) < MIGRATIONS.len() {
        // Two processes may get here at once, and SQLite does not make a switch to WAL wait its turn.
        let lock = File::create(folder.join("migrate.lock")).and_then(|lock| lock.lock().map(|()| lock));
        let _lock = lock.map_err(|cause| Error::file(folder.display(), cause))?;
        connection
            .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
            .map_err(failed)?;
        migrate(&mut connection, &file)?;
    }
    leave_untouched(&connection, false).map_err(failed)?;
    Ok(connection)
}

/// Closing a connection moves the write-ahead log into the database, unless this is set.
fn leave_untouched(connection: &Connection, leave: bool) -> rusqlite::Result<bool> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave)
}

impl Drop for Store {
    fn drop(&mut self) {
        let _ = leave_untouched(self.connection.get_mut(), self.damage.get().is_some());
    }
}

fn migrate(connection: &mut Connection, file: &Path) -> Result<()> {
    Migrations::from_slice(MIGRATIONS).to_latest(connection).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => explain(file, &err),
        other => {
            ErrorKind::Storage.because(format!("cannot upgrade the database {}: {other}", file.display()))
        }
    })
}
