//! Histories, and the inboxes that feed them.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::Db;
use super::columns::{Json, json};
use crate::protocol::{ContextKind, ErrorKind, Item, ItemBody, ItemId, Result, ThreadId, TurnId};

pub struct ItemRecord {
    /// Orders the items of a thread.
    pub position: i64,
    pub thread: ThreadId,
    pub turn: TurnId,
    pub step: ItemId,
    pub item: Item,
}

/// The inheritable items of a thread from one position to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub thread: ThreadId,
    pub first: i64,
    pub last: i64,
    pub with_environment: bool,
}

impl Segment {
    /// The least `inheritable` of its items.
    fn level(&self, reader: ThreadId) -> u8 {
        match (self.thread == reader, self.with_environment) {
            (true, _) => 0,
            (false, true) => 1,
            (false, false) => 2,
        }
    }
}

/// What waits in an inbox.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unread {
    pub user_input: usize,
    pub mail: usize,
}

impl Item {
    /// Which forks pass it on: none (0), a full one (1), or any (2). They pass on the conversation,
    /// and not the work behind it.
    pub fn inheritable(&self) -> u8 {
        match &self.body {
            ItemBody::UserMessage { .. }
            | ItemBody::Message { is_final: true, .. }
            | ItemBody::Context { kind: ContextKind::Summary, .. } => 2,
            ItemBody::Context { kind: ContextKind::Environment, .. } => 1,
            _ => 0,
        }
    }
}

fn parse(row: &Row) -> rusqlite::Result<ItemRecord> {
    Ok(ItemRecord {
        position: row.get(0)?,
        thread: row.get(1)?,
        turn: row.get(2)?,
        step: row.get(3)?,
        item: json(row, 5)?,
    })
}

impl Db<'_> {
    pub fn append_item(
        &self,
        thread: ThreadId,
        turn: TurnId,
        step: ItemId,
        item: Item,
    ) -> Result<ItemRecord> {
        let sql = "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?)";
        self.run(sql, params![thread, turn, step, item.inheritable(), Json(&item)])?;
        Ok(ItemRecord { position: self.connection.last_insert_rowid(), thread, turn, step, item })
    }

    /// Stores the output of a tool call.
    pub fn update_item(&self, record: &ItemRecord) -> Result<()> {
        self.run("UPDATE items SET item = ? WHERE position = ?", params![Json(&record.item), record.position])
            .map(drop)
    }

    pub fn item(&self, position: i64) -> Result<ItemRecord> {
        let found = self.one("SELECT * FROM items WHERE position = ?", [position], parse)?;
        found.ok_or_else(|| ErrorKind::NotFound.because("the thread was deleted"))
    }

    /// A thread's history as it stands: what it inherits, then its own items.
    pub fn segments(&self, thread: ThreadId, inherits: &[Segment]) -> Result<Vec<Segment>> {
        let sql = "SELECT segments, next FROM compactions WHERE thread = ?";
        let compacted = self.one(sql, [thread], |row| Ok((json(row, 0)?, row.get(1)?)))?;
        let (mut segments, first) = compacted.unwrap_or_else(|| (inherits.to_vec(), 0));
        let last = self.last_position(thread)?.filter(|&last| last >= first);
        segments.extend(last.map(|last| Segment { thread, first, last, with_environment: true }));
        Ok(segments)
    }

    fn last_position(&self, thread: ThreadId) -> Result<Option<i64>> {
        Ok(self
            .one("SELECT max(position) FROM items WHERE thread = ?", [thread], |row| row.get(0))?
            .flatten())
    }

    /// Makes the items at `positions` the whole of a thread's history so far.
    pub fn compact(&self, thread: ThreadId, positions: &[i64]) -> Result<()> {
        let segment = |&position| {
            Ok(Segment {
                thread: self.item(position)?.thread,
                first: position,
                last: position,
                with_environment: true,
            })
        };
        let segments: Vec<Segment> = positions.iter().map(segment).collect::<Result<_>>()?;
        let next = self.last_position(thread)?.map_or(0, |last| last + 1);
        self.run("INSERT OR REPLACE INTO compactions VALUES (?, ?, ?)", params![thread, Json(segments), next])
            .map(drop)
    }

    /// The turns in a segment of `reader`'s history with the position at which each starts, newest first.
    pub fn turn_starts(&self, reader: ThreadId, part: &Segment) -> Result<Vec<(i64, TurnId)>> {
        let sql = "SELECT min(position), turn FROM items WHERE thread = ? AND position BETWEEN ? AND ? AND inheritable >= ? \
                   GROUP BY turn ORDER BY 1 DESC";
        self.all(sql, params![part.thread, part.first, part.last, part.level(reader)], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    /// The positions of the items in a thread's history.
    pub fn history(&self, thread: ThreadId, inherits: &[Segment]) -> Result<Vec<i64>> {
        let sql = "SELECT position FROM items WHERE thread = ? AND position BETWEEN ? AND ? AND inheritable >= ? ORDER BY position";
        let mut positions = Vec::new();
        for part in self.segments(thread, inherits)? {
            let params = params![part.thread, part.first, part.last, part.level(thread)];
            positions.extend(self.all::<i64, Vec<_>>(sql, params, |row| row.get(0))?);
        }
        Ok(positions)
    }

    /// A thread's own items past `cursor`, in the order asked for.
    pub fn items(
        &self,
        thread: ThreadId,
        cursor: Option<i64>,
        newest_first: bool,
        limit: usize,
    ) -> Result<Vec<ItemRecord>> {
        let (sql, start) = if newest_first {
            ("SELECT * FROM items WHERE thread = ? AND position < ? ORDER BY position DESC LIMIT ?", i64::MAX)
        } else {
            ("SELECT * FROM items WHERE thread = ? AND position > ? ORDER BY position LIMIT ?", 0)
        };
        self.all(sql, params![thread, cursor.unwrap_or(start), limit as i64], parse)
    }

    pub fn post(&self, thread: ThreadId, item: &Item) -> Result<()> {
        let is_mail = matches!(item.body, ItemBody::Mail(_));
        self.run("INSERT INTO inbox VALUES (NULL, ?, ?, ?)", params![thread, is_mail, Json(item)]).map(drop)
    }

    /// What waits for a thread, with its positions: the runtime's context and the user's input, then the
    /// mail, each in order.
    pub fn inbox(&self, thread: ThreadId) -> Result<Vec<(i64, Item)>> {
        let sql = "SELECT position, item FROM inbox WHERE thread = ? ORDER BY is_mail, position";
        self.all(sql, [thread], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    /// Takes what waits for a thread, and of the mail only as much as `fits`.
    pub fn take_inbox(&self, thread: ThreadId, mut fits: impl FnMut(&Item) -> bool) -> Result<Vec<Item>> {
        let waiting = self.inbox(thread)?;
        let taken =
            waiting.into_iter().take_while(|(_, item)| !matches!(item.body, ItemBody::Mail(_)) || fits(item));
        taken
            .map(|(position, item)| {
                self.run("DELETE FROM inbox WHERE position = ?", [position]).map(|_| item)
            })
            .collect()
    }

    /// Whether any mail in a thread's inbox asks for a turn.
    pub fn has_waking_mail(&self, thread: ThreadId) -> Result<bool> {
        let sql = "SELECT 1 FROM inbox WHERE thread = ? AND is_mail AND item ->> 'triggerTurn' LIMIT 1";
        Ok(self.one(sql, [thread], |_| Ok(()))?.is_some())
    }

    pub fn unread(&self, thread: ThreadId) -> Result<Unread> {
        let sql = "SELECT count(*) FILTER (WHERE NOT is_mail), count(*) FILTER (WHERE is_mail) FROM inbox WHERE thread = ?";
        let count = |row: &Row, column| row.get(column).map(|count: u32| count as usize);
        let unread =
            self.one(sql, [thread], |row| Ok(Unread { user_input: count(row, 0)?, mail: count(row, 1)? }))?;
        Ok(unread.unwrap_or_default())
    }
}
