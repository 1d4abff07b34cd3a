//! One tree that this process owns: its state, its capacity, and the one way that state is changed.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::Team;
use super::finish::TurnEnd;
use super::registry::{Node, Registry, Residency};
use super::wait::Waiter;
use crate::agent::SharedEntries;
use crate::protocol::{ErrorKind, Event, Result, ThreadId};
use crate::store::{Db, Store};
use crate::tools::Services;

pub struct Tree {
    pub root: ThreadId,
    /// The workspace's store, or one in memory for an ephemeral tree.
    pub store: Arc<Store>,
    pub(super) services: Arc<Services>,
    pub(super) team: Weak<Team>,
    pub(super) state: Mutex<State>,
    pub(super) slots: Arc<Semaphore>,
    pub(super) entries: Arc<SharedEntries>,
    pub(super) turn_ended: Notify,
}

pub(super) struct State {
    pub registry: Registry,
    /// Oldest first.
    pub waiters: Vec<Waiter>,
    /// Since the user last wrote.
    pub tokens_spent: u64,
    /// Whether every result wakes its parent.
    pub wake_parents: bool,
    /// Set when the tree is being wound up: no turn may start.
    pub is_closing: bool,
    pub last_used: Instant,
    /// Ends of turns that the store refused, oldest first. The next commit takes them along.
    pub unstored: Vec<TurnEnd>,
    /// Whether a task is offering the store what it refused.
    pub is_retrying: bool,
    /// Set while an owed turn holds back the news that the tree is quiet: when to send it anyway.
    pub quiet_deadline: Option<Instant>,
}

impl Tree {
    pub(super) fn new(team: &Team, store: Arc<Store>, registry: Registry) -> Arc<Self> {
        let limits = team.services.config.limits;
        // A running child is resident, so the lower limit holds for both.
        let slots = limits.max_running.min(limits.max_resident).get() as usize;
        Arc::new(Self {
            root: registry.root,
            store,
            services: team.services.clone(),
            team: team.this.clone(),
            state: Mutex::new(State {
                registry,
                waiters: Vec::new(),
                tokens_spent: 0,
                wake_parents: false,
                is_closing: false,
                last_used: Instant::now(),
                unstored: Vec::new(),
                is_retrying: false,
                quiet_deadline: None,
            }),
            slots: Arc::new(Semaphore::new(slots)),
            entries: Arc::default(),
            turn_ended: Notify::new(),
        })
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Registry) -> T) -> T {
        look(&self.state.lock().registry)
    }

    pub(super) fn commit<T>(&self, state: &mut State, update: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let value = self.store.write(|db| {
            state.unstored.iter().try_for_each(|end| end.store(db))?;
            update(db)
        })?;
        for end in std::mem::take(&mut state.unstored) {
            self.reported(state, end)?;
            self.settle_waits(state);
        }
        state.last_used = Instant::now();
        Ok(value)
    }

    /// Tries again to store the ends of turns that the store refused.
    pub(super) fn catch_up(&self, state: &mut State) {
        if !state.unstored.is_empty()
            && let Err(cause) = self.commit(state, |_| Ok(()))
        {
            tracing::warn!(%cause, "the end of a turn is still not stored");
        }
    }

    pub(super) fn announce(&self, node: &Node) {
        let agent = node.agent();
        tracing::info!(root_id = %self.root, thread_id = %agent.thread_id, path = %agent.path, status = agent.status.as_str(), reason = agent.reason, loaded = agent.loaded, edge = ?agent.edge, "agent status");
        self.services.outbox.emit(Event::AgentStatus(agent));
    }

    pub(super) fn can_be_dropped(&self) -> bool {
        let state = self.state.lock();
        state.registry.is_quiet()
            && state.registry.nodes().all(|node| self.services.shell.jobs.running(node.record.id) == 0)
            && !state.needs_retry()
            && !state.is_closing
            && !self.store.is_in_memory()
    }

    pub(super) fn unload(&self, id: ThreadId) -> Result<()> {
        let mut state = self.state.lock();
        let node = state.registry.get_mut(id)?;
        if node.turn.is_some() {
            return Err(
                ErrorKind::WrongState.because(format!("{} is in a turn: interrupt it first", node.path()))
            );
        }
        self.drop_history(node);
        Ok(())
    }

    fn drop_history(&self, node: &mut Node) {
        if node.is_loaded() {
            node.residency = Residency::Unloaded;
            self.entries.sweep();
            self.announce(node);
        }
    }

    /// Unloads idle children, least recently used first, until the rest fit. Blocked ones do not count.
    pub(super) fn make_room(&self, state: &mut State) {
        let children = state.registry.nodes().filter(|node| node.record.parent.is_some());
        let mut idle: Vec<(Instant, ThreadId)> = children
            .filter_map(|node| match node.residency {
                Residency::Idle(_, since)
                    if node.turn.as_ref().is_none_or(|turn| !turn.context.slot.is_held()) =>
                {
                    Some((since, node.record.id))
                }
                _ => None,
            })
            .collect();
        let excess = (idle.len() + state.registry.slots_in_use())
            .saturating_sub(self.services.config.limits.max_resident.get() as usize);
        idle.sort_unstable();
        for (_, id) in idle.into_iter().take(excess) {
            if let Ok(node) = state.registry.get_mut(id) {
                self.drop_history(node);
            }
        }
    }
}
