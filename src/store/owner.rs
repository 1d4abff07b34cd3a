//! Which process owns a tree, a command or an unsaved edit.
//!
//! A process holds a lock on a file named after it. The system drops the lock when the process
//! dies, however it dies, so a claim by a dead process is void at once.

use std::fs::File;
use std::path::PathBuf;
use std::sync::OnceLock;

use rusqlite::params;
use uuid::Uuid;

use super::columns::OwnerId;
use super::{Db, Store};
use crate::protocol::{Error, ErrorKind, Result, ThreadId};

pub(super) struct Owner {
    pub id: OwnerId,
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

    pub(super) fn is_alive(&self, owner: OwnerId) -> bool {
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
}
