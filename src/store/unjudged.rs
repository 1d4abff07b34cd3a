//! The changes that are yet to be checked against other authors' work, and the repairs that a check calls for.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, json};
use super::{Base, Db};
use crate::protocol::{Author, Change, ChangeId, ItemId, Result, Timestamp, Version};

/// What is known for a fact of where a change came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// A file tool, with its agent's base, and the path that the file had if the tool moved it.
    Tool { base: Option<Base>, moved_from: Option<String> },
    /// The editor, with the version that its buffer was last known to include.
    Editor { had: Option<Version> },
    /// A program that no agent started.
    Outside,
    /// An undo, a restore or a settled conflict.
    Request,
    /// A merge-back of these authors' work.
    MergeBack { authors: Vec<Author> },
    /// Git, throwing uncommitted work away.
    GitDiscard,
    /// Git, doing anything else but apply a patch.
    Git,
    /// A program that only added to the end of the file.
    Append,
    /// A program, or a pipeline, that opened this version at this time.
    Read { version: Version, at: Timestamp },
    /// A program that did not read the file. `was_read` says that another of the command's programs did.
    Blind { was_read: bool },
    /// A command whose reads were not seen. `may_discard` says that git may have been at work.
    Unknown { may_discard: bool },
}

#[derive(Clone)]
pub struct Unjudged {
    pub change: Change,
    /// The command that wrote it.
    pub item: Option<ItemId>,
    pub source: Source,
}

/// Others' work that a command's write lacks.
pub struct Repair {
    pub change: ChangeId,
    pub item: ItemId,
    pub path: String,
    pub written: Option<Version>,
    /// `written` with that work put back.
    pub wanted: Option<Version>,
    pub terms: RepairTerms,
}

#[derive(Serialize, Deserialize)]
pub struct RepairTerms {
    /// Whose work it is.
    pub authors: Vec<Author>,
    pub writers: Vec<Author>,
    /// The ids of its lines.
    pub lines: Vec<u64>,
    /// Whether `wanted` may be written unasked. Otherwise a conflict keeps it.
    pub is_clean: bool,
    /// Whether git discarded the work, which the same command may well bring back.
    pub is_discard: bool,
}

impl Db<'_> {
    pub fn put_unjudged(&self, change: &Change, item: Option<ItemId>, source: &Source) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO unjudged VALUES (?, ?, ?, ?)";
        self.run(sql, params![change.id, self.key(&change.path), item, Json(source)]).map(drop)
    }

    /// Those of one file, or of the whole workspace, oldest first.
    pub fn unjudged(&self, path: Option<&str>) -> Result<Vec<Unjudged>> {
        let parse = |row: &Row| {
            Ok(Unjudged {
                change: self.parse_change(row)?.change,
                item: row.get(12)?,
                source: json(row, 13)?,
            })
        };
        macro_rules! select {
            ($filter:literal) => {
                concat!(
                    "SELECT changes.*, item, source FROM unjudged CROSS JOIN changes ON id = change WHERE ",
                    $filter,
                    " ORDER BY change"
                )
            };
        }
        match path {
            Some(path) => self.all(select!("unjudged.path = ?"), [self.key(path)], parse),
            None => {
                self.all(select!("substr(unjudged.path, 1, length(?1)) = ?1"), [&self.store.scope], parse)
            }
        }
    }

    /// The first batch in this workspace with a change that is no command's and has yet to be judged.
    pub fn first_unjudged_batch(&self) -> Result<Option<ChangeId>> {
        let sql = "SELECT batch FROM unjudged CROSS JOIN changes ON id = change \
                   WHERE item IS NULL AND substr(unjudged.path, 1, length(?1)) = ?1 ORDER BY change LIMIT 1";
        self.one(sql, [&self.store.scope], |row| row.get(0))
    }

    /// Marks these as judged. Returns false, and marks none, if one already was or has another source by now.
    pub fn take_unjudged(&self, changes: &[(ChangeId, Source)]) -> Result<bool> {
        for (change, source) in changes {
            let sql = "SELECT 1 FROM unjudged WHERE change = ? AND source = ?";
            if self.one(sql, params![change, Json(source)], |_| Ok(()))?.is_none() {
                return Ok(false);
            }
        }
        changes.iter().try_for_each(|(change, _)| {
            self.run("DELETE FROM unjudged WHERE change = ?", [change]).map(drop)
        })?;
        Ok(true)
    }

    pub fn has_unjudged(&self, item: ItemId) -> Result<bool> {
        let sql = "SELECT 1 FROM unjudged WHERE item = ?1 AND substr(path, 1, length(?2)) = ?2";
        Ok(self.one(sql, params![item, self.store.scope], |_| Ok(()))?.is_some())
    }

    pub fn put_repair(&self, Repair { change, item, path, written, wanted, terms }: &Repair) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO repairs VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![change, item, self.key(path), written, wanted, Json(terms)]).map(drop)
    }

    fn parse_repair(&self, row: &Row) -> rusqlite::Result<Repair> {
        let (change, item, path) = (row.get(0)?, row.get(1)?, self.path(row, 2)?);
        Ok(Repair { change, item, path, written: row.get(3)?, wanted: row.get(4)?, terms: json(row, 5)? })
    }

    /// Those of one command, oldest first.
    pub fn repairs(&self, item: ItemId) -> Result<Vec<Repair>> {
        self.all("SELECT * FROM repairs WHERE item = ? ORDER BY change", [item], |row| self.parse_repair(row))
    }

    pub fn repair_of(&self, change: ChangeId) -> Result<Option<Repair>> {
        self.one("SELECT * FROM repairs WHERE change = ?", [change], |row| self.parse_repair(row))
    }

    pub fn delete_repair(&self, change: ChangeId) -> Result<()> {
        self.run("DELETE FROM repairs WHERE change = ?", [change]).map(drop)
    }

    pub fn weave(&self, path: &str) -> Result<Option<String>> {
        self.one("SELECT weave FROM weaves WHERE path = ?", [self.key(path)], |row| row.get(0))
    }

    pub fn set_weave(&self, path: &str, weave: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO weaves VALUES (?, ?)", params![self.key(path), weave]).map(drop)
    }

    /// Whether a file has a weave, or an agent may have made one of its latest changes before `change`.
    pub fn has_agents_work(&self, path: &str, change: ChangeId) -> Result<bool> {
        let sql = "SELECT 1 FROM weaves WHERE path = ?1 UNION ALL SELECT 1 FROM \
                   (SELECT authors FROM changes WHERE path = ?1 AND id < ?2 ORDER BY id DESC LIMIT 64) \
                   WHERE instr(authors, 'agentPath') LIMIT 1";
        Ok(self.one(sql, params![self.key(path), change], |_| Ok(()))?.is_some())
    }
}
