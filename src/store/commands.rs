//! The commands that are running, in any process, and those whose process died before it checked them.

use std::collections::BTreeMap;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Db;
use super::columns::{Json, OwnerId, json};
use crate::protocol::{Author, ChangeId, ItemId, Result, ThreadId, Timestamp, Version};

pub struct CommandRecord {
    pub item: ItemId,
    pub author: Author,
    /// Whether a write while it runs can be taken for its own, and not for an outside program's.
    pub is_sole: bool,
    pub is_job: bool,
    /// The ledger's last change before it.
    pub began: ChangeId,
    /// By path, the versions that the user agreed to lose.
    pub discardable: BTreeMap<String, Version>,
}

/// A job's bases are stored as those of a thread with the id of its tool call.
pub fn job_bases(item: ItemId) -> ThreadId {
    ThreadId(item.0)
}

fn parse(row: &Row) -> rusqlite::Result<(OwnerId, CommandRecord)> {
    let command = CommandRecord {
        item: row.get(0)?,
        author: json(row, 2)?,
        is_sole: row.get(3)?,
        began: row.get(4)?,
        discardable: json(row, 6)?,
        is_job: row.get(7)?,
    };
    Ok((row.get(1)?, command))
}

impl Db<'_> {
    /// A job gets a copy of its agent's bases.
    pub fn begin_command(&self, command: &CommandRecord, text: &str, git: &impl Serialize) -> Result<()> {
        let CommandRecord { item, author, is_sole, is_job, began, discardable } = command;
        let owner = self.store.owner_id()?;
        self.run(
            "INSERT OR REPLACE INTO commands VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![item, owner, Json(author), is_sole, began, Timestamp::now(), Json(discardable)],
        )?;
        self.run("INSERT OR REPLACE INTO scripts VALUES (?, ?, ?)", params![item, text, Json(git)])?;
        let Some(agent) = author.thread().filter(|_| *is_job) else { return Ok(()) };
        self.run("INSERT INTO jobs (item) VALUES (?)", [item])?;
        self.copy_bases(agent, job_bases(*item))
    }

    pub fn end_command(&self, item: ItemId) -> Result<()> {
        if self.run("DELETE FROM jobs WHERE item = ?", [item])? > 0 {
            self.run("DELETE FROM bases WHERE thread = ?", [job_bases(item)])?;
        }
        // What another process recorded of it in another folder is left for that process to judge.
        self.run("UPDATE unjudged SET item = NULL WHERE item = ?", [item])?;
        self.run("DELETE FROM scripts WHERE item = ?", [item])?;
        self.run("DELETE FROM commands WHERE item = ?", [item]).map(drop)
    }

    pub fn command(&self, item: ItemId) -> Result<Option<CommandRecord>> {
        Ok(self
            .one("SELECT *, item IN jobs FROM commands WHERE item = ?", [item], parse)?
            .map(|(_, command)| command))
    }

    /// A running command's text, and the state of the repository when it began.
    pub fn script<G: DeserializeOwned>(&self, item: ItemId) -> Result<Option<(String, G)>> {
        self.one("SELECT text, git FROM scripts WHERE item = ?", [item], |row| {
            Ok((row.get(0)?, json(row, 1)?))
        })
    }

    pub fn others_run_commands(&self) -> Result<bool> {
        let owners: Vec<OwnerId> =
            self.all("SELECT owner FROM commands WHERE owner != ?", [self.store.owner.id], |row| row.get(0))?;
        Ok(owners.into_iter().any(|owner| self.store.is_alive(owner)))
    }

    /// The commands of every process that is alive, or of every one that is not.
    pub fn commands(&self, alive: bool) -> Result<Vec<CommandRecord>> {
        let mut rows: Vec<_> = self.all("SELECT *, item IN jobs FROM commands", [], parse)?;
        rows.retain(|(owner, _)| self.store.is_alive(*owner) == alive);
        Ok(rows.into_iter().map(|(_, command)| command).collect())
    }
}
