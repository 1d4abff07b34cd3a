//! Threads and the edges between them.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, json};
use super::{Db, Segment};
use crate::protocol::{AgentPath, Edge, Effort, Result, Status, Thread, ThreadId, Timestamp, TurnId, Usage};

#[derive(Clone, Debug)]
pub struct ThreadRecord {
    pub id: ThreadId,
    pub root: ThreadId,
    pub parent: Option<ThreadId>,
    /// A root counts as open.
    pub edge: Edge,
    pub identity: Identity,
    pub state: ThreadState,
}

/// What is fixed when a thread is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub path: AgentPath,
    pub nickname: String,
    pub role: String,
    /// The items of other threads that come before its own.
    pub inherits: Vec<Segment>,
    /// Lists of globs. A file that it writes must match one of each list.
    pub write_scopes: Vec<Vec<String>>,
    pub wake_parent: bool,
    /// From its role and its ancestors' roles, as their files then read.
    pub read_only: bool,
    pub tools: Option<Vec<String>>,
    pub instructions: String,
}

/// What its turns change.
#[derive(Clone, Debug)]
pub struct ThreadState {
    pub name: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub status: Status,
    pub reason: Option<String>,
    /// The latest turn.
    pub turn: Option<TurnId>,
    /// Whether that turn was barred from writing.
    pub read_only: bool,
    pub updated_at: Timestamp,
    pub usage: Usage,
    /// The size of its history in tokens, as of its last model request.
    pub context_tokens: u64,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, model, effort, status, updated_at, reason, turn, read_only, usage, context_tokens, \
             root, parent, coalesce(edges.state, 'open'), identity FROM threads LEFT JOIN edges ON child = id WHERE ",
            $rest
        )
    };
}

/// From the first six columns.
fn summary(row: &Row) -> rusqlite::Result<Thread> {
    let id: ThreadId = row.get(0)?;
    Ok(Thread {
        id,
        name: row.get(1)?,
        model: row.get(2)?,
        effort: row.get::<_, Option<_>>(3)?.map(|Json(effort)| effort),
        status: json(row, 4)?,
        ephemeral: false,
        created_at: id.created_at(),
        updated_at: row.get(5)?,
    })
}

fn parse(row: &Row) -> rusqlite::Result<ThreadRecord> {
    let Thread { id, name, model, effort, status, updated_at, .. } = summary(row)?;
    let state = ThreadState {
        name,
        model,
        effort,
        status,
        updated_at,
        reason: row.get(6)?,
        turn: row.get(7)?,
        read_only: row.get(8)?,
        usage: json(row, 9)?,
        context_tokens: row.get::<_, i64>(10)?.cast_unsigned(),
    };
    Ok(ThreadRecord {
        id,
        root: row.get(11)?,
        parent: row.get(12)?,
        edge: row.get(13)?,
        identity: json(row, 14)?,
        state,
    })
}

impl Db<'_> {
    /// Stores a child with its edge, or a root as this process's own.
    pub fn insert_thread(&self, thread: &ThreadRecord) -> Result<()> {
        let owner = thread.parent.is_none().then(|| self.store.owner_id()).transpose()?;
        self.run(
            "INSERT INTO threads (id, root, scope, owner, identity) VALUES (?, ?, ?, ?, ?)",
            params![thread.id, thread.root, self.store.scope, owner, Json(&thread.identity)],
        )?;
        self.set_state(thread.id, &thread.state)?;
        if let Some(parent) = thread.parent {
            self.run("INSERT INTO edges VALUES (?, ?, ?)", params![thread.id, parent, thread.edge])?;
        }
        Ok(())
    }

    pub fn set_state(&self, thread: ThreadId, state: &ThreadState) -> Result<()> {
        let ThreadState {
            name,
            model,
            effort,
            status,
            updated_at,
            reason,
            turn,
            read_only,
            usage,
            context_tokens,
        } = state;
        let sql = "UPDATE threads SET name = ?, model = ?, effort = ?, status = ?, updated_at = ?, reason = ?, \
                   turn = ?, read_only = ?, usage = ?, context_tokens = ? WHERE id = ?";
        let (effort, status, usage, tokens) =
            (effort.map(Json), Json(status), Json(usage), context_tokens.cast_signed());
        self.run(
            sql,
            params![name, model, effort, status, updated_at, reason, turn, read_only, usage, tokens, thread],
        )
        .map(drop)
    }

    /// The part of [`Self::set_state`] that each step changes.
    pub fn set_usage(&self, thread: ThreadId, usage: Usage, context_tokens: u64) -> Result<()> {
        let sql = "UPDATE threads SET usage = ?, context_tokens = ? WHERE id = ?";
        self.run(sql, params![Json(usage), context_tokens.cast_signed(), thread]).map(drop)
    }

    pub fn set_edge(&self, child: ThreadId, edge: Edge) -> Result<()> {
        self.run("UPDATE edges SET state = ? WHERE child = ?", params![edge, child]).map(drop)
    }

    /// A thread of this workspace.
    pub fn thread(&self, id: ThreadId) -> Result<Option<ThreadRecord>> {
        self.one(select!("id = ? AND scope = ?"), params![id, self.store.scope], parse)
    }

    /// Every thread of a tree, oldest first, so a parent comes before its children.
    pub fn tree(&self, root: ThreadId) -> Result<Vec<ThreadRecord>> {
        let mut threads: Vec<ThreadRecord> = self.all(select!("root = ? ORDER BY id"), [root], parse)?;
        threads.sort_by_key(|thread| thread.identity.path.depth());
        Ok(threads)
    }

    /// The roots of this workspace that are older than `before`, newest first.
    pub fn roots(&self, before: Option<ThreadId>, limit: usize) -> Result<Vec<Thread>> {
        let before = before.unwrap_or(ThreadId(uuid::Uuid::max()));
        let sql = "SELECT id, name, model, effort, status, updated_at FROM threads INDEXED BY roots \
                   WHERE id < ? AND id = root AND scope = ? ORDER BY id DESC LIMIT ?";
        self.all(sql, params![before, self.store.scope, limit as i64], summary)
    }

    /// Whether a live process, in any folder that shares this database, runs a turn of this thread.
    pub fn is_running(&self, thread: ThreadId) -> Result<bool> {
        match self.one(select!("id = ?"), [thread], parse)? {
            Some(found) if found.state.status.is_active() => self.is_owned(found.root),
            _ => Ok(false),
        }
    }

    /// Remembers that the user allowed something for good in this tree.
    pub fn grant(&self, root: ThreadId, rule: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO grants VALUES (?, ?)", params![root, rule]).map(drop)
    }

    pub fn is_granted(&self, root: ThreadId, rule: &str) -> Result<bool> {
        Ok(self
            .one("SELECT 1 FROM grants WHERE root = ? AND rule = ?", params![root, rule], |_| Ok(()))?
            .is_some())
    }

    pub fn delete_tree(&self, root: ThreadId) -> Result<()> {
        for (table, column) in [
            ("grants", "root"),
            ("compactions", "thread"),
            ("items", "thread"),
            ("inbox", "thread"),
            ("bases", "thread"),
            ("edges", "child"),
            ("threads", "id"),
        ] {
            self.run(
                &format!("DELETE FROM {table} WHERE {column} IN (SELECT id FROM threads WHERE root = ?)"),
                [root],
            )?;
        }
        Ok(())
    }
}
