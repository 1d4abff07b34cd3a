//! Which process owns a tree or a command.
//!
//! A process holds a lock on a file named after it. The system drops the lock when the process
//! dies, however it dies, so a claim by a dead process is void at once.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::OnceLock;

use rusqlite::params;
use uuid::Uuid;

use super::columns::{Json, OwnerId, json};
use super::{Db, Store};
use crate::protocol::{Author, ChangeId, Error, ErrorKind, ItemId, Result, ThreadId, Timestamp, Version};

pub struct CommandRecord {
    pub item: ItemId,
    pub author: Author,
    /// Whether a write while it runs can be taken for its own, and not for an outside program's.
    pub is_sole: bool,
    /// The ledger's last change before it.
    pub began: ChangeId,
    pub turn_started: Timestamp,
    /// By path, the versions that the user agreed to lose.
    pub discardable: BTreeMap<String, Version>,
}

pub(super) struct Owner {
    id: OwnerId,
    lock: OnceLock<File>,
}

impl Default for Owner {
    fn default() -> Self {
        Self { id: OwnerId(Uuid::now_v7()), lock: OnceLock::new() }
    }
}

impl Store {
    /// Gives up every claim of this process.
    pub fn resign(&self) {
        if self.owner.lock.get().is_some() {
            let _ = std::fs::remove_file(self.lock_file(self.owner.id));
        }
    }

    fn lock_file(&self, owner: OwnerId) -> PathBuf {
        self.folder.join(format!("{}.owner", owner.0))
    }

    pub(super) fn owner_id(&self) -> Result<OwnerId> {
        if self.owner.lock.get().is_none() && !self.is_in_memory() {
            let path = self.lock_file(self.owner.id);
            let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
            let lock = lock.map_err(|cause| Error::file(path.display(), cause))?;
            self.owner.lock.get_or_init(|| lock);
        }
        Ok(self.owner.id)
    }

    fn is_alive(&self, owner: OwnerId) -> bool {
        let path = self.lock_file(owner);
        // Only proof of death counts: a process that is out of file handles must not take a live one's trees.
        let alive = owner == self.owner.id
            || match File::open(&path) {
                Ok(file) => file.try_lock_shared().is_err(),
                Err(cause) => cause.kind() != std::io::ErrorKind::NotFound,
            };
        if !alive {
            let _ = std::fs::remove_file(path);
        }
        alive
    }
}

impl Db<'_> {
    fn tree_owner(&self, root: ThreadId) -> Result<Option<OwnerId>> {
        let owner = self.one("SELECT owner FROM threads WHERE id = ?", [root], |row| row.get(0))?;
        Ok(owner.flatten().filter(|&owner| self.store.is_alive(owner)))
    }

    /// Whether a live process, which may be this one, owns the tree.
    pub fn is_owned(&self, root: ThreadId) -> Result<bool> {
        Ok(self.tree_owner(root)?.is_some())
    }

    pub fn claim_tree(&self, root: ThreadId) -> Result<()> {
        let this = self.store.owner_id()?;
        if self.tree_owner(root)?.is_some_and(|owner| owner != this) {
            return Err(ErrorKind::OwnedElsewhere.because(format!(
                "thread {root} is open in another warpweft process, so it can only be read here: close it there, or fork it"
            )));
        }
        self.run("UPDATE threads SET owner = ? WHERE id = ?", params![this, root]).map(drop)
    }

    pub fn release_tree(&self, root: ThreadId) -> Result<()> {
        self.run("UPDATE threads SET owner = NULL WHERE id = ?", [root]).map(drop)
    }

    pub fn begin_command(&self, command: &CommandRecord) -> Result<()> {
        let CommandRecord { item, author, is_sole, began, turn_started, discardable } = command;
        let sql = "INSERT OR REPLACE INTO commands VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![
                item,
                self.store.owner_id()?,
                Json(author),
                is_sole,
                began,
                turn_started,
                Json(discardable)
            ],
        )
        .map(drop)
    }

    pub fn end_command(&self, item: ItemId) -> Result<()> {
        self.run("DELETE FROM commands WHERE item = ?", [item]).map(drop)
    }

    pub fn others_run_commands(&self) -> Result<bool> {
        let owners: Vec<OwnerId> =
            self.all("SELECT owner FROM commands WHERE owner != ?", [self.store.owner.id], |row| row.get(0))?;
        Ok(owners.into_iter().any(|owner| self.store.is_alive(owner)))
    }

    /// The commands of every process that is alive, or of every one that is not.
    pub fn commands(&self, alive: bool) -> Result<Vec<CommandRecord>> {
        let rows: Vec<(OwnerId, CommandRecord)> = self.all("SELECT * FROM commands", [], |row| {
            Ok((
                row.get(1)?,
                CommandRecord {
                    item: row.get(0)?,
                    author: json(row, 2)?,
                    is_sole: row.get(3)?,
                    began: row.get(4)?,
                    turn_started: row.get(5)?,
                    discardable: json(row, 6)?,
                },
            ))
        })?;
        Ok(rows
            .into_iter()
            .filter(|(owner, _)| self.store.is_alive(*owner) == alive)
            .map(|(_, command)| command)
            .collect())
    }
}
