//! Interrupt, Stop, close and resume. Only the last two touch an edge.

use std::sync::Arc;

use futures_util::future::join_all;

use super::mail::Sender;
use super::registry::Residency;
use super::tree::{State, Tree};
use crate::protocol::method::Edges;
use crate::protocol::{Edge, Error, ErrorKind, Result, Status, ThreadId, TurnId};
use crate::shell::Job;
use crate::store::ThreadState;

/// Why someone ends a turn.
pub(super) struct Stop {
    pub reason: String,
    pub closes: bool,
    /// The parent asked for it, and so needs no telling.
    pub parent_knows: bool,
}

/// Turns and commands that were told to end, and may not have yet.
#[must_use]
pub struct Ending(Arc<Tree>, Vec<(ThreadId, Option<TurnId>)>, Vec<Arc<Job>>);

impl Ending {
    pub async fn ended(self) {
        let Self(tree, mut turns, jobs) = self;
        join_all(jobs.iter().map(|job| job.ended())).await;
        loop {
            let next = tree.turn_ended.notified();
            let is_live = |&(id, turn): &_| {
                tree.inspect(|registry| {
                    registry.get(id).is_ok_and(|node| node.turn.is_some() && node.record.state.turn == turn)
                })
            };
            turns.retain(is_live);
            if turns.is_empty() {
                return;
            }
            next.await;
        }
    }
}

impl Tree {
    /// Ends an agent's turn, or with `subtree` those of its descendants too. Mail stays.
    pub fn interrupt(self: &Arc<Self>, by: Sender, id: ThreadId, subtree: bool) -> Result<Ending> {
        let state = &mut *self.state.lock();
        let name = check_authority(state, by, id)?;
        let members = if subtree { members(state, id, Edges::All)? } else { vec![id] };
        Ok(self.end_turns(state, &members, by, &format!("{name} stopped it"), false))
    }

    /// Closes a child's edge. It and its descendants shut down and leave memory.
    pub fn close(self: &Arc<Self>, by: Sender, id: ThreadId) -> Result<Ending> {
        let state = &mut *self.state.lock();
        let reason = format!("{} closed {}", check_authority(state, by, id)?, state.registry.get(id)?.path());
        if id == self.root {
            return Err(Error::invalid("a root cannot be closed: interrupt or delete it"));
        }
        let members = members(state, id, Edges::Open)?;
        let idle =
            members.iter().filter_map(|&id| state.registry.get(id).ok()).filter(|node| node.turn.is_none());
        let shut_down = |state: &ThreadState| ThreadState {
            status: Status::Shutdown,
            reason: Some(reason.clone()),
            ..state.clone()
        };
        let idle: Vec<(ThreadId, ThreadState)> =
            idle.map(|node| (node.record.id, shut_down(&node.record.state))).collect();
        self.commit(state, |db| {
            idle.iter().try_for_each(|(id, state)| db.set_state(*id, state))?;
            db.set_edge(id, Edge::Closed)
        })?;
        state.registry.get_mut(id)?.record.edge = Edge::Closed;
        for (id, stored) in idle {
            let node = state.registry.get_mut(id)?;
            (node.record.state, node.residency) = (stored, Residency::Unloaded);
            self.announce(node);
        }
        self.entries.sweep();
        Ok(self.end_turns(state, &members, by, &reason, true))
    }

    /// Reopens a child's edge, and so the way to its open descendants. It starts no turn.
    pub fn reopen(&self, id: ThreadId) -> Result<()> {
        let state = &mut *self.state.lock();
        let record = &state.registry.get(id)?.record;
        let Some(parent) = record.parent else { return Ok(()) };
        state.registry.check_open(parent)?;
        if record.edge == Edge::Closed {
            self.check_room(state, state.registry.subtree(id, Edges::Open)?.len())?;
            self.commit(state, |db| db.set_edge(id, Edge::Open))?;
            state.registry.get_mut(id)?.record.edge = Edge::Open;
            self.announce(state.registry.get(id)?);
        }
        Ok(())
    }

    /// Ends every turn and lets no other start.
    pub(super) fn wind_up(self: &Arc<Self>, reason: &str) -> impl Future<Output = ()> + use<> {
        let state = &mut *self.state.lock();
        state.is_closing = true;
        let everyone = members(state, self.root, Edges::All).unwrap_or_default();
        let (ending, tree) = (self.end_turns(state, &everyone, Sender::User, reason, false), self.clone());
        async move {
            ending.ended().await;
            tree.catch_up(&mut tree.state.lock());
        }
    }

    fn end_turns(
        self: &Arc<Self>,
        state: &mut State,
        members: &[ThreadId],
        by: Sender,
        reason: &str,
        closes: bool,
    ) -> Ending {
        state.unstored.iter_mut().for_each(|end| end.let_rest(members));
        let mut turns = Vec::new();
        for &id in members {
            let Ok(node) = state.registry.get_mut(id) else { continue };
            node.wake = None;
            let Some(turn) = &mut node.turn else { continue };
            if closes || turn.stop.is_none() {
                turn.stop = Some(Stop {
                    reason: reason.into(),
                    closes,
                    parent_knows: node.record.parent.map(Sender::Agent) == Some(by),
                });
            }
            turn.context.cancel.cancel();
            turns.push((id, node.record.state.turn));
        }
        let jobs = members.iter().flat_map(|&id| self.services.shell.jobs.stop_all(id));
        Ending(self.clone(), turns, jobs.collect())
    }
}

fn members(state: &State, top: ThreadId, edges: Edges) -> Result<Vec<ThreadId>> {
    Ok(state.registry.subtree(top, edges)?.iter().map(|node| node.record.id).collect())
}

/// An agent may not stop itself or those above it. Returns the name of whoever asks.
fn check_authority(state: &State, by: Sender, target: ThreadId) -> Result<String> {
    let target = state.registry.get(target)?.path();
    let Sender::Agent(by) = by else { return Ok("the user".into()) };
    match state.registry.get(by)?.path() {
        own if own.is_within(target) => Err(ErrorKind::WrongState.because(
            "an agent cannot stop itself or an ancestor: give your final answer, or send a message",
        )),
        own => Ok(own.to_string()),
    }
}
