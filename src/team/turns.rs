//! Starts a turn and runs it as a task.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tracing::Instrument;

use super::member::Member;
use super::registry::{ActiveTurn, Node, Residency, Wake};
use super::tree::{State, Tree};
use crate::agent::{self, History, Outcome};
use crate::config::Sandbox;
use crate::protocol::{ErrorKind, Event, ItemId, Result, Status, ThreadId, Timestamp, Turn, TurnId, Usage};
use crate::store::{ThreadRecord, ThreadState};
use crate::tools::{Slot, TurnContext};
use crate::workspace::{Actor, WriteScope};

/// A turn that is not stored yet. Dropping it gives its slot back.
#[must_use]
pub(super) struct PlannedTurn {
    pub state: ThreadState,
    slot: Slot,
}

impl Node {
    pub fn describe_turn(&self) -> Result<Turn> {
        let ThreadState { turn, status, reason, .. } = &self.record.state;
        let id =
            turn.ok_or_else(|| ErrorKind::WrongState.because(format!("{} has had no turn", self.path())))?;
        let status = if *status == Status::Shutdown { Status::Interrupted } else { *status };
        Ok(Turn {
            id,
            status,
            reason: reason.clone(),
            usage: self.turn.as_ref().map(|turn| turn.usage).unwrap_or_default(),
        })
    }
}

impl Tree {
    pub(super) fn plan_turn(&self, state: &State, thread: &ThreadRecord, wake: Wake) -> Result<PlannedTurn> {
        if state.is_closing {
            return Err(ErrorKind::WrongState.because("the tree is shutting down"));
        }
        let slot = Slot::new(thread.parent.map(|_| self.slots.clone()));
        // A turn that is queued but has not asked for its slot yet must not be overtaken.
        let is_next = thread.parent.is_none() || state.registry.queued() == 0;
        let status = if is_next && slot.try_take() { Status::Running } else { Status::Queued };
        let read_only = wake.read_only
            || thread.identity.read_only
            || self.services.config.shell.sandbox == Sandbox::ReadOnly;
        let (turn, updated_at) = (Some(TurnId::generate()), Timestamp::now());
        Ok(PlannedTurn {
            slot,
            state: ThreadState { status, reason: None, turn, read_only, updated_at, ..thread.state.clone() },
        })
    }

    pub(super) fn check_queue(&self, state: &State) -> Result<()> {
        let limits = self.services.config.limits;
        if state.registry.queued() < limits.max_queued + self.slots.available_permits() {
            return Ok(());
        }
        Err(ErrorKind::Limit.because(format!(
            "all execution slots are in use and the queue is full (max_running = {}, max_queued = {}): wait for an agent to finish, then try again",
            limits.max_running, limits.max_queued
        )))
    }

    /// Has the thread's turn compact before its next step, and starts one for that if it has none.
    pub fn compact(self: &Arc<Self>, id: ThreadId) -> Result<Turn> {
        let state = &mut *self.state.lock();
        state.registry.check_open(id)?;
        let node = state.registry.get(id)?;
        node.describe_turn()?;
        let at_rest =
            node.turn.is_none().then(|| (node.record.state.status, node.record.state.reason.clone()));
        if at_rest.is_some() {
            let planned =
                self.plan_turn(state, &node.record, Wake { read_only: node.record.state.read_only })?;
            self.commit(state, |db| db.set_state(id, &planned.state))?;
            // This turn reads no input, so a wake-up is still owed after it.
            let owed = state.registry.get(id)?.wake;
            self.launch(state, id, planned)?;
            state.registry.get_mut(id)?.ask_to_wake(owed);
            state.tokens_spent = 0;
        }
        let node = state.registry.get_mut(id)?;
        if let Some(turn) = &mut node.turn {
            (turn.wants_compaction, turn.returns_to) = (true, turn.returns_to.take().or(at_rest));
        }
        node.describe_turn()
    }

    /// Runs a planned turn, once it is stored.
    pub(super) fn launch(
        self: &Arc<Self>,
        state: &mut State,
        id: ThreadId,
        PlannedTurn { state: planned, slot }: PlannedTurn,
    ) -> Result<()> {
        let (services, store) = (self.services.clone(), self.store.clone());
        let context = Arc::new(TurnContext {
            services,
            root: self.root,
            read_only: planned.read_only,
            cancel: Default::default(),
            slot,
            store,
            visited: Default::default(),
        });
        let node = state.registry.get_mut(id)?;
        (node.record.state, node.wake) = (planned, None);
        node.turn = Some(ActiveTurn {
            context: context.clone(),
            usage: Usage::default(),
            answers: Vec::new(),
            stop: None,
            wants_compaction: false,
            returns_to: None,
        });
        self.announce(node);
        let (parent_id, turn_id) = (
            node.record.parent.map(tracing::field::display),
            node.record.state.turn.map(tracing::field::display),
        );
        let span = tracing::info_span!(parent: None, "turn", root_id = %self.root, thread_id = %id, path = %node.path(), parent_id, turn_id);
        let tree = self.clone();
        let task = async move {
            let mut history = None;
            let outcome =
                match AssertUnwindSafe(tree.run_turn(id, &context, &mut history)).catch_unwind().await {
                    Ok(Ok(outcome)) => outcome,
                    failure => {
                        // It may now differ from what is stored.
                        history = None;
                        Outcome::Errored(
                            failure
                                .ok()
                                .and_then(Result::err)
                                .map_or("an internal error".into(), |error| error.message),
                        )
                    }
                };
            context.slot.give_back();
            if let Err(cause) = tree.finish(&mut tree.state.lock(), id, outcome, history) {
                tracing::error!(%cause, "a turn did not finish cleanly");
            }
            tree.turn_ended.notify_waiters();
            crate::os::trim_heaps();
        };
        tokio::spawn(task.instrument(span));
        Ok(())
    }

    async fn run_turn(
        &self,
        id: ThreadId,
        context: &Arc<TurnContext>,
        history: &mut Option<History>,
    ) -> Result<Outcome> {
        context.cancel.run_until_cancelled(context.slot.take()).await;
        if context.cancel.is_cancelled() {
            return Ok(Outcome::Interrupted(None));
        }
        let (record, turn) = self.begin(id, history)?;
        let Some(history) = history else { return Ok(Outcome::Interrupted(None)) };
        let model = self.services.models.resolve(record.state.model.as_deref())?;
        let scope = WriteScope::new(&record.identity.write_scopes)?;
        let tools = self.toolset(&record.identity, &model, context).await?;
        let actor = Actor {
            thread: id,
            path: record.identity.path,
            turn,
            turn_started: Timestamp::now(),
            item: ItemId::generate(),
            scope,
        };
        let host = &Member { tree: self, id };
        let only_compacts = self.inspect(|registry| {
            registry.get(id).is_ok_and(|node| node.turn.as_ref().is_some_and(ActiveTurn::only_compacts))
        });
        let effort = record.state.effort.or(self.services.config.reasoning_effort);
        agent::Turn { actor, context, only_compacts, host, history, model, effort, tools }.run().await
    }

    /// Marks a turn that has its slot as running, and hands it the thread's history.
    fn begin(&self, id: ThreadId, history: &mut Option<History>) -> Result<(ThreadRecord, TurnId)> {
        let state = &mut *self.state.lock();
        self.make_room(state);
        let node = state.registry.get_mut(id)?;
        let was_queued = std::mem::replace(&mut node.record.state.status, Status::Running) == Status::Queued;
        if was_queued {
            let running = node.record.state.clone();
            self.commit(state, |db| db.set_state(id, &running))?;
        }
        let node = state.registry.get_mut(id)?;
        let was_loaded = node.is_loaded();
        *history = Some(match std::mem::replace(&mut node.residency, Residency::InTurn) {
            Residency::Idle(history, _) => history,
            _ => History::load(&self.store, &node.record, self.entries.clone())?,
        });
        if was_queued || !was_loaded {
            self.announce(node);
        }
        let turn = node.describe_turn()?;
        self.services.outbox.emit(Event::TurnStarted { thread_id: id, turn: turn.clone() });
        Ok((node.record.clone(), turn.id))
    }
}
