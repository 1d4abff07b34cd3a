//! Starts a child. Its thread, its edge and its first mail are stored together, or not at all.

use std::sync::Arc;

use super::fork::Fork;
use super::mail::{check_text, mail};
use super::registry::{Node, Wake};
use super::tree::{State, Tree};
use crate::agent::prompt;
use crate::guidance::DEFAULT_ROLE;
use crate::protocol::method::{AgentSpawn, Edges};
use crate::protocol::{Agent, AgentPath, Edge, Error, ErrorKind, Event, MailKind, Result, Status, ThreadId};
use crate::store::{ThreadRecord, Unread};
use crate::workspace::WriteScope;

const NICKNAMES: [&str; 24] = [
    "Twill", "Satin", "Tweed", "Denim", "Linen", "Tartan", "Damask", "Poplin", "Chintz", "Muslin", "Serge",
    "Calico", "Brocade", "Canvas", "Flannel", "Gingham", "Jersey", "Madras", "Organza", "Sateen", "Taffeta",
    "Velvet", "Voile", "Batik",
];

pub struct Spawned {
    pub agent: Agent,
    /// The working agents whose write scopes may overlap the child's.
    pub overlaps: Vec<AgentPath>,
}

impl Tree {
    pub fn spawn(self: &Arc<Self>, request: AgentSpawn) -> Result<Spawned> {
        check_text(&request.message)?;
        let fork = Fork::parse(request.fork_turns.as_ref())?;
        let role = self.services.guidance.role(request.agent_type.as_deref().unwrap_or(DEFAULT_ROLE))?;
        self.check_role(&role)?;
        if fork == Fork::All && request.agent_type.is_some() {
            return Err(Error::invalid(
                "a full fork keeps its parent's role: with agent_type, set fork_turns to \"none\" or a number",
            ));
        }
        let state = &mut *self.state.lock();
        let parent = state.registry.get(request.thread_id)?.record.clone();
        let path = parent.identity.path.child(&request.task_name)?;
        self.check_place(state, parent.id, &path)?;

        let model = request.model.or(role.model).or(parent.state.model.clone());
        self.services.models.resolve(model.as_deref())?;
        let mut child = ThreadRecord::new(ThreadId::generate(), self.root, Some(parent.id), path, model);
        child.state.effort = role.effort.or(parent.state.effort);
        let identity = &mut child.identity;
        identity.nickname = nickname(state.registry.nodes().count() - 1);
        (identity.role, identity.instructions) = match fork {
            Fork::All => (parent.identity.role.clone(), parent.identity.instructions.clone()),
            Fork::Turns(_) => (role.name, role.instructions),
        };
        identity.read_only = parent.identity.read_only || role.read_only;
        identity.tools = match (parent.identity.tools.clone(), role.tools) {
            (Some(inherited), Some(own)) => {
                Some(own.into_iter().filter(|name| inherited.contains(name)).collect())
            }
            (inherited, own) => inherited.or(own),
        };
        identity.wake_parent = request.wake_parent;
        identity.write_scopes =
            parent.identity.write_scopes.iter().cloned().chain(request.write_scope.clone()).collect();
        WriteScope::new(&identity.write_scopes)?;
        identity.inherits = self.store.read(|db| fork.segments(db, &parent))?;

        let introduction = prompt::identity(
            &identity.path,
            &identity.nickname,
            &parent.identity.path,
            &identity.instructions,
            &identity.write_scopes,
        );
        let task = mail(MailKind::Spawn, &parent.identity.path, &identity.path, true, request.message);
        let items = [introduction, task];

        let start = self.plan_turn(state, &child, Wake { read_only: parent.state.read_only })?;
        if start.state.status == Status::Queued {
            self.check_queue(state)?;
        }
        child.state = start.state.clone();
        self.commit(state, |db| {
            db.insert_thread(&child)?;
            items.iter().try_for_each(|item| db.post(child.id, item))
        })?;

        let (id, overlaps) = (
            child.id,
            overlaps(state, &child.identity.path, request.write_scope.as_deref().unwrap_or_default()),
        );
        state.registry.insert(Node::new(child, Unread::default()));
        tracing::info!(root_id = %self.root, thread_id = %id, parent_id = %parent.id, "agent registered");
        self.services.outbox.emit(Event::AgentSpawned(state.registry.agent(id)?));
        items.into_iter().try_for_each(|item| self.posted(state, id, item))?;
        self.launch(state, id, start)?;
        Ok(Spawned { agent: state.registry.agent(id)?, overlaps })
    }

    fn check_place(&self, state: &State, parent: ThreadId, path: &AgentPath) -> Result<()> {
        state.registry.check_open(parent)?;
        let max_depth = self.services.config.limits.max_depth;
        if path.depth() > max_depth {
            return Err(ErrorKind::Limit
                .because(format!("agents nest only {max_depth} deep (max_depth): do this work yourself")));
        }
        if let Some(holder) = state.registry.at(path) {
            let reuse = if holder.record.edge == Edge::Open {
                "give it a followup_task"
            } else {
                "reopen it with resume_agent"
            };
            return Err(ErrorKind::WrongState
                .because(format!("{path} already exists: choose another task_name, or {reuse}")));
        }
        self.check_room(state, 1)
    }

    pub(super) fn check_room(&self, state: &State, newcomers: usize) -> Result<()> {
        let limit = self.services.config.limits.max_agents;
        let fits = |members: usize| members - 1 + newcomers <= limit;
        if fits(state.registry.nodes().count()) || fits(state.registry.subtree(self.root, Edges::Open)?.len())
        {
            return Ok(());
        }
        Err(ErrorKind::Limit.because(format!(
            "a tree may have {limit} open agents (max_agents): reuse one with followup_task, or close one"
        )))
    }
}

fn nickname(index: usize) -> String {
    match (NICKNAMES[index % NICKNAMES.len()], index / NICKNAMES.len()) {
        (name, 0) => name.into(),
        (name, round) => format!("{name} {}", round + 1),
    }
}

fn overlaps(state: &State, child: &AgentPath, globs: &[String]) -> Vec<AgentPath> {
    let clashes =
        |theirs: &Vec<String>| theirs.iter().any(|a| globs.iter().any(|b| WriteScope::may_overlap(a, b)));
    let rivals = state.registry.nodes().filter(|node| node.turn.is_some() && !child.is_within(node.path()));
    let mut paths: Vec<_> = rivals
        .filter(|node| node.record.identity.write_scopes.last().is_some_and(clashes))
        .map(|node| node.path().clone())
        .collect();
    paths.sort();
    paths
}
