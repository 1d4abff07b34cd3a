//! The members of one tree, by id and by path. A registered thread need not be loaded.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::mail::{interruption, result};
use super::no_thread;
use super::stop::Stop;
use crate::agent::History;
use crate::protocol::method::Edges;
use crate::protocol::{Agent, AgentPath, Edge, ErrorKind, Result, Status, Thread, ThreadId, Usage};
use crate::store::{Db, ThreadRecord, ThreadState, Unread};
use crate::tools::TurnContext;

pub(super) const CRASHED: &str = "warpweft stopped before the turn ended";

pub struct Registry {
    pub(super) root: ThreadId,
    nodes: HashMap<ThreadId, Node>,
    /// A parent sorts just before its descendants.
    paths: BTreeMap<AgentPath, ThreadId>,
    is_ephemeral: bool,
}

pub(super) struct Node {
    pub record: ThreadRecord,
    pub unread: Unread,
    /// Set by input that wants a turn and has not been delivered.
    pub wake: Option<Wake>,
    pub residency: Residency,
    pub turn: Option<ActiveTurn>,
}

#[derive(Clone, Copy)]
pub(super) struct Wake {
    pub read_only: bool,
}

pub(super) enum Residency {
    Unloaded,
    /// With when its last turn ended.
    Idle(History, Instant),
    /// The turn has the history.
    InTurn,
}

pub(super) struct ActiveTurn {
    pub context: Arc<TurnContext>,
    pub usage: Usage,
    /// Its final answers so far.
    pub answers: Vec<String>,
    /// Set when someone ends the turn.
    pub stop: Option<Stop>,
    pub wants_compaction: bool,
    /// Set for a turn that only compacts. It has no result, and if it works the thread goes back to this
    /// status and reason.
    pub returns_to: Option<(Status, Option<String>)>,
}

impl ActiveTurn {
    pub fn only_compacts(&self) -> bool {
        self.returns_to.is_some()
    }
}

impl Node {
    pub fn new(record: ThreadRecord, unread: Unread) -> Self {
        Self { record, unread, wake: None, residency: Residency::Unloaded, turn: None }
    }

    pub fn path(&self) -> &AgentPath {
        &self.record.identity.path
    }

    pub fn is_loaded(&self) -> bool {
        !matches!(self.residency, Residency::Unloaded)
    }

    pub fn agent(&self) -> Agent {
        let ThreadRecord { id, root, parent, edge, identity, state } = &self.record;
        Agent {
            thread_id: *id,
            root_id: *root,
            parent_id: *parent,
            path: identity.path.clone(),
            nickname: identity.nickname.clone(),
            role: identity.role.clone(),
            status: state.status,
            reason: state.reason.clone(),
            loaded: self.is_loaded(),
            edge: *edge,
            unread_mail: self.unread.mail,
            usage: state.usage,
        }
    }
}

impl Registry {
    pub(super) fn new(root: ThreadId, is_ephemeral: bool) -> Self {
        Self { root, nodes: HashMap::new(), paths: BTreeMap::new(), is_ephemeral }
    }

    fn load(db: &Db, root: ThreadId) -> Result<Self> {
        let mut registry = Self::new(root, false);
        for record in db.tree(root)? {
            let unread = db.unread(record.id)?;
            registry.insert(Node::new(record, unread));
        }
        Ok(registry)
    }

    /// The tree as stored. Turns that no live process runs show as interrupted.
    pub(super) fn peek(db: &Db, root: ThreadId) -> Result<Self> {
        let mut registry = Self::load(db, root)?;
        if !db.is_owned(root)? {
            for state in registry
                .nodes
                .values_mut()
                .map(|node| &mut node.record.state)
                .filter(|state| state.status.is_active())
            {
                (state.status, state.reason) = (Status::Interrupted, Some(CRASHED.into()));
            }
        }
        Ok(registry)
    }

    /// Loads a tree just claimed, and ends the turns that its last owner left running.
    pub(super) fn recover(db: &Db, root: ThreadId) -> Result<Self> {
        let mut registry = Self::load(db, root)?;
        let cut_short: Vec<ThreadId> = registry
            .subtree(root, Edges::All)?
            .iter()
            .filter(|node| node.record.state.status.is_active())
            .map(|node| node.record.id)
            .collect();
        for id in cut_short {
            let was_closed = registry.check_open(id).is_err();
            let node = registry.get_mut(id)?;
            node.store_crash(db, CRASHED)?;
            let record = &mut node.record;
            record.state.status = if was_closed { Status::Shutdown } else { Status::Interrupted };
            record.state.reason = Some(CRASHED.into());
            db.set_state(id, &record.state)?;
            let record = record.clone();
            tracing::info!(thread_id = %id, path = %record.identity.path, "turn found running after a crash");
            if let Some(parent) = record.parent {
                let parent = registry.get_mut(parent)?;
                let mail = if was_closed {
                    result(&record, parent.path(), "", &Default::default(), false)
                } else {
                    interruption(&record, parent.path(), "")
                };
                db.post(parent.record.id, &mail)?;
                parent.unread.mail += 1;
            }
        }
        Ok(registry)
    }

    pub(super) fn insert(&mut self, node: Node) {
        self.paths.insert(node.path().clone(), node.record.id);
        self.nodes.insert(node.record.id, node);
    }

    pub(super) fn get(&self, id: ThreadId) -> Result<&Node> {
        self.nodes.get(&id).ok_or_else(|| no_thread(id))
    }

    pub(super) fn get_mut(&mut self, id: ThreadId) -> Result<&mut Node> {
        self.nodes.get_mut(&id).ok_or_else(|| no_thread(id))
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub(super) fn at(&self, path: &AgentPath) -> Option<&Node> {
        self.nodes.get(self.paths.get(path)?)
    }

    /// The agent that `sender` means by `target`.
    pub fn find(&self, sender: ThreadId, target: &str) -> Result<ThreadId> {
        let path = self.get(sender)?.path().resolve(target)?;
        self.paths.get(&path).copied().ok_or_else(|| {
            let likeness = |other: &AgentPath| strsim::jaro_winkler(other.name(), path.name());
            let nearest = self
                .paths
                .keys()
                .filter(|other| likeness(other) > 0.85)
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let hint = nearest
                .map_or("list_agents shows who there is".into(), |other| format!("did you mean {other}?"));
            ErrorKind::NotFound.because(format!("there is no agent {path}; {hint}"))
        })
    }

    /// An agent and its descendants, in order of path. The filter applies to every edge below it.
    pub(super) fn subtree(&self, top: ThreadId, edges: Edges) -> Result<Vec<&Node>> {
        let top = self.get(top)?.path();
        let below = self.paths.range(top.clone()..).take_while(|(path, _)| path.is_within(top));
        let (mut members, mut closed) = (Vec::new(), None);
        for node in below.filter_map(|(_, id)| self.nodes.get(id)) {
            if closed.is_some_and(|closed| node.path().is_within(closed)) {
                continue;
            }
            if edges == Edges::Open && node.record.edge == Edge::Closed && node.path() != top {
                closed = Some(node.path());
            } else {
                members.push(node);
            }
        }
        Ok(members)
    }

    /// Fails if the agent or one of its ancestors is closed.
    pub(super) fn check_open(&self, id: ThreadId) -> Result<()> {
        let node = self.get(id)?;
        if let Some(parent) = node.record.parent {
            self.check_open(parent)?;
        }
        match node.record.edge {
            Edge::Open => Ok(()),
            Edge::Closed => {
                Err(ErrorKind::WrongState.because(format!("{} is closed: resume it first", node.path())))
            }
        }
    }

    pub fn agent(&self, id: ThreadId) -> Result<Agent> {
        self.get(id).map(Node::agent)
    }

    pub fn descendants(&self, id: ThreadId, edges: Edges) -> Result<Vec<Agent>> {
        Ok(self.subtree(id, edges)?.into_iter().skip(1).map(Node::agent).collect())
    }

    pub fn subtree_usage(&self, id: ThreadId) -> Result<Usage> {
        let mut total = Usage::default();
        self.subtree(id, Edges::All)?.iter().for_each(|node| total += node.record.state.usage);
        Ok(total)
    }

    pub fn thread(&self, id: ThreadId) -> Result<Thread> {
        let ThreadState { name, model, effort, status, updated_at, .. } = self.get(id)?.record.state.clone();
        let (ephemeral, created_at) = (self.is_ephemeral, id.created_at());
        Ok(Thread { id, name, model, effort, status, ephemeral, created_at, updated_at })
    }

    pub fn loaded(&self) -> usize {
        self.nodes().filter(|node| node.is_loaded()).count()
    }

    pub fn slots_in_use(&self) -> usize {
        self.nodes().filter(|node| node.turn.as_ref().is_some_and(|turn| turn.context.slot.is_held())).count()
    }

    pub fn queued(&self) -> usize {
        self.nodes().filter(|node| node.record.state.status == Status::Queued).count()
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.nodes().all(|node| node.turn.is_none())
    }
}
