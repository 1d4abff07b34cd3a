//! Wake-ups. One stays owed until the start of its turn is committed, or until its agent is stopped.
//!
//! An idle tree makes no commits, so a task offers the store what it refused until it takes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::finish::TurnEnd;
use super::registry::{Node, Wake};
use super::tree::{State, Tree};
use crate::protocol::{Event, Result, ThreadId};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// How long an owed turn holds back the news that the tree is quiet. A run ends at that news, so it
/// should outlast a passing failure of the store, but must not hang on a lasting one.
const MAX_QUIET_DELAY: Duration = Duration::from_secs(5);

impl Node {
    pub fn ask_to_wake(&mut self, wake: Option<Wake>) {
        let read_only = [self.wake, wake].into_iter().flatten().map(|wake| wake.read_only).max();
        self.wake = read_only.map(|read_only| Wake { read_only });
    }

    /// Whether it is idle although a wake-up asks for a turn.
    pub fn is_owed_a_turn(&self) -> bool {
        self.wake.is_some() && self.turn.is_none()
    }
}

impl State {
    fn owes_a_turn(&self) -> bool {
        self.registry.nodes().any(Node::is_owed_a_turn) || self.unstored.iter().any(TurnEnd::wakes_parent)
    }

    pub fn needs_retry(&self) -> bool {
        !self.unstored.is_empty() || self.owes_a_turn() || self.quiet_deadline.is_some()
    }
}

impl Tree {
    /// Starts the turn that acknowledged input is owed, however long the queue is.
    pub(super) fn wake_if_asked(self: &Arc<Self>, state: &mut State, id: ThreadId) {
        if let Err(cause) = self.try_wake(state, id) {
            tracing::info!(thread_id = %id, %cause, "not woken yet");
        }
    }

    fn try_wake(self: &Arc<Self>, state: &mut State, id: ThreadId) -> Result<()> {
        let node = state.registry.get(id)?;
        let Some(wake) = node.wake.filter(|_| node.turn.is_none()) else { return Ok(()) };
        if state.is_closing || state.registry.check_open(id).is_err() {
            tracing::info!(thread_id = %id, "not woken; its mail stays unread");
            state.registry.get_mut(id)?.wake = None;
            return Ok(());
        }
        let planned = self.plan_turn(state, &node.record, wake)?;
        self.commit(state, |db| db.set_state(id, &planned.state))?;
        self.launch(state, id, planned)
    }

    /// Tells the client if a turn that has just ended was the last. An owed turn puts that off.
    pub(super) fn announce_quiet(&self, state: &mut State) {
        state.quiet_deadline = Some(Instant::now() + MAX_QUIET_DELAY);
        self.announce_quiet_if_due(state);
    }

    fn announce_quiet_if_due(&self, state: &mut State) {
        let Some(deadline) = state.quiet_deadline else { return };
        if !state.registry.is_quiet() {
            state.quiet_deadline = None;
        } else if !state.owes_a_turn() || Instant::now() >= deadline {
            state.quiet_deadline = None;
            self.services.outbox.emit(Event::ThreadQuiet { thread_id: self.root });
        }
    }

    /// Keeps trying the ends and starts of turns that the store refused, if there are any.
    pub(super) fn retry_later(self: &Arc<Self>, state: &mut State) {
        if state.is_retrying || !state.needs_retry() {
            return;
        }
        state.is_retrying = true;
        let tree = self.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(RETRY_INTERVAL).await;
                let state = &mut *tree.state.lock();
                if !state.is_closing {
                    tree.retry(state);
                }
                tree.announce_quiet_if_due(state);
                if state.is_closing || !state.needs_retry() {
                    state.is_retrying = false;
                    return;
                }
            }
        });
    }

    fn retry(self: &Arc<Self>, state: &mut State) {
        if state.unstored.is_empty() || self.commit(state, |_| Ok(())).is_ok() {
            let owed = state.registry.nodes().filter(|node| node.is_owed_a_turn());
            for id in owed.map(|node| node.record.id).collect::<Vec<_>>() {
                self.wake_if_asked(state, id);
            }
        }
        // A wait may have been for a turn that is no longer owed.
        self.settle_waits(state);
    }
}
