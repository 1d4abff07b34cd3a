//! Who has seen what: each agent's base for each file, and which agents are running.

mod notice;
mod reading;
mod view;

use std::collections::HashSet;
use std::sync::Arc;

use dashmap::DashMap;

pub use self::notice::Notice;
use self::reading::Reading;
pub use self::view::{View, seen_lines, unread_lines};
use super::actor::Actor;
use crate::protocol::{Result, ThreadId, TurnId, Version};
use crate::store::Store;

pub struct Seen {
    store: Arc<Store>,
    /// The turns that run in this process.
    turns: DashMap<TurnId, Response>,
}

/// What the calls of the response that a turn is acting on have shown its agent.
struct Response {
    thread: ThreadId,
    readings: Vec<Reading>,
    /// A hash of each diff of others' work.
    diffs: HashSet<Version>,
}

/// Marks a turn as running until dropped.
#[must_use]
pub struct RunningTurn<'a>(&'a Seen, TurnId);

impl Drop for RunningTurn<'_> {
    fn drop(&mut self) {
        self.0.turns.remove(&self.1);
    }
}

impl Seen {
    pub(super) fn new(store: Arc<Store>) -> Self {
        Self { store, turns: DashMap::new() }
    }

    pub fn running(&self, actor: &Actor) -> RunningTurn<'_> {
        self.turns.insert(
            actor.turn,
            Response { thread: actor.thread, readings: Vec::new(), diffs: HashSet::new() },
        );
        RunningTurn(self, actor.turn)
    }

    /// Whether any process runs a turn of this thread.
    pub(super) fn is_running(&self, thread: ThreadId) -> Result<bool> {
        Ok(self.turns.iter().any(|response| response.thread == thread)
            || self.store.read(|db| db.is_running(thread))?)
    }

    /// For a thread that is being compacted. Its bases still serve merges, but it must read a file again
    /// before it replaces all of it.
    pub fn forget(&self, thread: ThreadId) -> Result<()> {
        self.store.write(|db| db.forget_lines(thread))
    }

    /// Notes that this response shows a diff. Returns whether it is the first to.
    pub(super) fn note_diff(&self, actor: &Actor, diff: Version) -> bool {
        self.turns.get_mut(&actor.turn).is_none_or(|mut response| response.diffs.insert(diff))
    }

    /// Ends a response. Returns whether it has reads for [`Self::take_in_readings`].
    pub fn end_response(&self, actor: &Actor) -> bool {
        self.turns.get_mut(&actor.turn).is_some_and(|mut response| {
            response.diffs.clear();
            !response.readings.is_empty()
        })
    }
}
