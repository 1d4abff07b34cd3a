//! Open replacements. A line that is put back leaves its replacement, and an empty one is deleted.

use std::collections::HashSet;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{
    Author, ChangeId, ItemId, ReplacedLine, Replacement, ReplacementId, Result, ThreadId, Timestamp, Version,
};

/// How many lines of a replacement have their text stored and sent.
pub const MAX_REPLACED_LINES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct ReplacementBody {
    pub writers: Vec<Author>,
    pub authors: Vec<Author>,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// Each line with its id in the file's weave.
    pub removed: Vec<(u64, ReplacedLine)>,
    pub brought_back: Vec<(u64, ReplacedLine)>,
    pub was_seen: bool,
    pub at: Timestamp,
}

impl ReplacementBody {
    pub fn line_ids(&self) -> impl Iterator<Item = u64> {
        self.removed.iter().chain(&self.brought_back).map(|(id, _)| *id)
    }

    /// Takes these lines out. Returns whether any is left.
    pub fn settle(&mut self, ids: &HashSet<u64>) -> bool {
        self.removed.retain(|(id, _)| !ids.contains(id));
        self.brought_back.retain(|(id, _)| !ids.contains(id));
        self.line_ids().next().is_some()
    }
}

impl Db<'_> {
    fn parse_replacement(&self, row: &Row) -> rusqlite::Result<Replacement> {
        let ReplacementBody { writers, authors, before, after, removed, brought_back, was_seen, at } =
            json(row, 5)?;
        let line_count = removed.len() + brought_back.len();
        let [removed, brought_back] = [removed, brought_back]
            .map(|lines| lines.into_iter().take(MAX_REPLACED_LINES).map(|(_, line)| line).collect());
        let (id, change_id, path) = (row.get(0)?, row.get(1)?, self.path(row, 2)?);
        Ok(Replacement {
            id,
            change_id,
            path,
            writers,
            authors,
            before,
            after,
            removed,
            brought_back,
            line_count,
            was_seen,
            at,
        })
    }

    /// Nobody hears of one that a command holds until that is released.
    pub fn put_replacement(
        &self,
        change: ChangeId,
        path: &str,
        held_by: Option<ItemId>,
        body: &ReplacementBody,
    ) -> Result<()> {
        let writer = body.writers.iter().find_map(Author::thread);
        self.run(
            "INSERT INTO replacements VALUES (NULL, ?, ?, ?, ?, ?)",
            params![change, self.key(path), held_by, writer, Json(body)],
        )?;
        held_by.map_or_else(
            || self.owe_notice(ReplacementId(self.connection.last_insert_rowid()), &body.authors),
            |_| Ok(()),
        )
    }

    fn owe_notice(&self, id: ReplacementId, authors: &[Author]) -> Result<()> {
        let mut threads = authors.iter().filter_map(Author::thread);
        threads.try_for_each(|thread| {
            self.run("INSERT OR IGNORE INTO untold VALUES (?, ?)", params![thread, id]).map(drop)
        })
    }

    /// Those of one change, held or not.
    pub fn replacements_of(&self, change: ChangeId) -> Result<Vec<ReplacementBody>> {
        self.all("SELECT body FROM replacements WHERE change = ?", [change], |row| json(row, 0))
    }

    /// Takes the lines that are as they were again out of the replacements of one change.
    pub fn settle_replaced_lines(&self, change: ChangeId, ids: &HashSet<u64>) -> Result<()> {
        let sql = "SELECT id, body FROM replacements WHERE change = ?";
        let rows: Vec<(ReplacementId, ReplacementBody)> =
            self.all(sql, [change], |row| Ok((row.get(0)?, json(row, 1)?)))?;
        for (id, mut body) in rows {
            if body.settle(ids) {
                self.run("UPDATE replacements SET body = ? WHERE id = ?", params![Json(body), id])?;
            } else {
                self.run("DELETE FROM replacements WHERE id = ?", [id])?;
            }
        }
        Ok(())
    }

    pub fn delete_replacements(&self, change: ChangeId) -> Result<()> {
        self.run("DELETE FROM replacements WHERE change = ?", [change]).map(drop)
    }

    pub fn has_held_replacements(&self, item: ItemId) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM replacements WHERE held_by = ?", [item], |_| Ok(()))?.is_some())
    }

    /// Makes known those that a command holds, but for the changes that still have a repair. They get new ids, so
    /// that ids rise in the order in which replacements are heard of.
    pub fn release_replacements(&self, item: ItemId) -> Result<Vec<Replacement>> {
        let copy = "INSERT INTO replacements SELECT NULL, change, path, NULL, writer, body FROM replacements \
                    WHERE held_by = ? AND change NOT IN (SELECT change FROM repairs) ORDER BY id RETURNING *";
        let released: Vec<Replacement> = self.all(copy, [item], |row| self.parse_replacement(row))?;
        if !released.is_empty() {
            self.run(
                "DELETE FROM replacements WHERE held_by = ? AND change NOT IN (SELECT change FROM repairs)",
                [item],
            )?;
        }
        released.iter().try_for_each(|replacement| self.owe_notice(replacement.id, &replacement.authors))?;
        Ok(released)
    }

    /// 0 when there has been none.
    pub fn last_replacement(&self) -> Result<ReplacementId> {
        let sql = "SELECT seq FROM sqlite_sequence WHERE name = 'replacements'";
        Ok(self.one(sql, [], |row| row.get(0))?.unwrap_or(ReplacementId(0)))
    }

    /// Those in this workspace after `id`, oldest first.
    pub fn replacements_after(&self, id: ReplacementId, limit: usize) -> Result<Vec<Replacement>> {
        let sql = "SELECT * FROM replacements WHERE id > ?1 AND held_by IS NULL AND substr(path, 1, length(?2)) = ?2 \
                   ORDER BY id LIMIT ?3";
        self.all(sql, params![id, self.store.scope, limit as i64], |row| self.parse_replacement(row))
    }

    /// Those in this workspace before `id`, newest first. `thread` matches a writer or an author.
    pub fn replacements_before(
        &self,
        id: Option<ReplacementId>,
        path: Option<&str>,
        thread: Option<ThreadId>,
        limit: usize,
    ) -> Result<Vec<Replacement>> {
        let sql = "SELECT * FROM replacements WHERE id < ?1 AND held_by IS NULL AND substr(path, 1, length(?2)) = ?2 \
                   AND (?3 IS NULL OR path = ?3) AND instr(body, ?4) ORDER BY id DESC LIMIT ?5";
        let (id, path) = (id.unwrap_or(ReplacementId(i64::MAX)), path.map(|path| self.key(path)));
        let thread = thread.map(|thread| thread.to_string()).unwrap_or_default();
        self.all(sql, params![id, self.store.scope, path, thread, limit as i64], |row| {
            self.parse_replacement(row)
        })
    }

    /// Those that a thread's changes from `first` on have left, oldest first.
    pub fn replacements_by(&self, thread: ThreadId, first: ChangeId) -> Result<Vec<Replacement>> {
        let sql = "SELECT * FROM replacements INDEXED BY replacements_by_change \
                   WHERE change >= ? AND writer = ? AND held_by IS NULL ORDER BY change";
        self.all(sql, params![first, thread], |row| self.parse_replacement(row))
    }

    /// Those of a thread's lines that it has not been told of, oldest first.
    pub fn untold_replacements(&self, thread: ThreadId) -> Result<Vec<Replacement>> {
        let sql = "SELECT replacements.* FROM untold CROSS JOIN replacements ON id = replacement WHERE thread = ? ORDER BY replacement";
        self.all(sql, [thread], |row| self.parse_replacement(row))
    }

    pub fn set_replacements_told(&self, thread: ThreadId, up_to: ReplacementId) -> Result<()> {
        let sql = "DELETE FROM untold WHERE thread = ? AND replacement <= ?";
        self.run(sql, params![thread, up_to]).map(drop)
    }
}
