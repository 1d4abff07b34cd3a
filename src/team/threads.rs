//! Root threads: start, list, read, fork, rename and delete.

use std::sync::Arc;

use super::registry::{Node, Registry};
use super::{Team, Tree, no_thread};
use crate::guidance::DEFAULT_ROLE;
use crate::protocol::method::{ThreadRead, ThreadStart};
use crate::protocol::{
    AgentPath, ContextKind, Edge, Effort, Error, Item, ItemBody, Page, PageParams, Result, Status, Thread,
    ThreadId, Usage,
};
use crate::store::{Db, Identity, ItemRecord, Store, ThreadRecord, ThreadState};

const MAX_NAME_BYTES: usize = 1000;

impl ThreadRecord {
    pub(super) fn new(
        id: ThreadId,
        root: ThreadId,
        parent: Option<ThreadId>,
        path: AgentPath,
        model: Option<String>,
    ) -> Self {
        let (nickname, role) = (path.name().into(), DEFAULT_ROLE.into());
        let identity = Identity {
            path,
            nickname,
            role,
            inherits: Vec::new(),
            write_scopes: Vec::new(),
            wake_parent: false,
            read_only: false,
            tools: None,
            instructions: String::new(),
        };
        let (status, usage) = (Status::Idle, Usage::default());
        let state = ThreadState {
            name: None,
            model,
            effort: None,
            status,
            reason: None,
            turn: None,
            read_only: false,
            updated_at: id.created_at(),
            usage,
            context_tokens: 0,
        };
        Self { id, root, parent, edge: Edge::Open, identity, state }
    }
}

impl Team {
    pub fn start_thread(&self, ThreadStart { model, effort, ephemeral }: ThreadStart) -> Result<Thread> {
        if model.is_some() {
            self.services.models.resolve(model.as_deref())?;
        }
        let store =
            if ephemeral { Arc::new(Store::in_memory()?) } else { self.services.workspace.store().clone() };
        self.plant(store, None, model, effort, |_, _| Ok(()))
    }

    /// A new root with a copy of a thread's history, so that either can be deleted without the other.
    pub fn fork_thread(&self, source: ThreadId) -> Result<Thread> {
        let store = self.store_of(source);
        let original = store.read(|db| db.thread(source))?.ok_or_else(|| no_thread(source))?;
        let name = original.state.name.map(|name| format!("{name} (fork)"));
        let fork = self.plant(store, name, original.state.model, original.state.effort, |db, fork| {
            let history = db.history(source, &original.identity.inherits)?;
            for &position in &history {
                let ItemRecord { turn, step, item, .. } = db.item(position)?;
                // The fork of a child is a root, and answers to the user.
                if !matches!(item.body, ItemBody::Context { kind: ContextKind::Identity, .. }) {
                    db.append_item(fork, turn, step, item)?;
                }
            }
            Ok(())
        })?;
        self.services.workspace.store().write(|db| db.copy_bases(source, fork.id))?;
        Ok(fork)
    }

    /// Stores a root. `fill` gives it a history.
    fn plant(
        &self,
        store: Arc<Store>,
        name: Option<String>,
        model: Option<String>,
        effort: Option<Effort>,
        fill: impl FnOnce(&Db, ThreadId) -> Result<()>,
    ) -> Result<Thread> {
        let id = ThreadId::generate();
        let mut record = ThreadRecord::new(id, id, None, AgentPath::root(), model);
        (record.state.name, record.state.effort) = (name, effort);
        store.write(|db| db.insert_thread(&record).and_then(|()| fill(db, id)))?;
        let mut registry = Registry::new(id, store.is_in_memory());
        registry.insert(Node::new(record, Default::default()));
        self.adopt(Tree::new(self, store, registry)).inspect(|registry| registry.thread(id))
    }

    fn store_of(&self, member: ThreadId) -> Arc<Store> {
        self.owned(member).map_or_else(|| self.services.workspace.store().clone(), |tree| tree.store.clone())
    }

    pub fn list_threads(&self, page: &PageParams) -> Result<Page<Thread>> {
        self.services.workspace.store().read(|db| {
            let mut threads = db.roots(page.after()?, page.limit() + 1)?;
            for thread in &mut threads {
                if thread.status.is_active() && !db.is_owned(thread.id)? {
                    thread.status = Status::Interrupted;
                }
            }
            Ok(page.page(threads.into_iter().map(|thread| (thread.id, thread))))
        })
    }

    pub fn read_thread(
        &self,
        ThreadRead { thread_id, newest_first, page }: ThreadRead,
    ) -> Result<Page<Item>> {
        self.store_of(thread_id).read(|db| {
            db.thread(thread_id)?.ok_or_else(|| no_thread(thread_id))?;
            let records = db.items(thread_id, page.after()?, newest_first, page.limit() + 1)?;
            Ok(page.page(records.into_iter().map(|record| (record.position, record.item))))
        })
    }

    pub fn rename_thread(&self, id: ThreadId, name: &str) -> Result<Thread> {
        let name = name.trim();
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!("a name must have 1 to {MAX_NAME_BYTES} bytes")));
        }
        let tree = self.tree(id)?;
        let state = &mut *tree.state.lock();
        let renamed = ThreadState { name: Some(name.into()), ..state.registry.get(id)?.record.state.clone() };
        tree.commit(state, |db| db.set_state(id, &renamed))?;
        state.registry.get_mut(id)?.record.state = renamed;
        state.registry.thread(id)
    }

    pub async fn delete_thread(&self, root: ThreadId) -> Result<()> {
        let tree = self.tree(root)?;
        if tree.root != root {
            return Err(Error::invalid(
                "only a root can be deleted, with its whole tree: close a child instead",
            ));
        }
        tree.wind_up("the user deleted the thread").await;
        let deleted = tree.store.write(|db| db.delete_tree(root));
        match deleted {
            Ok(()) => drop(self.trees.remove(&root)),
            Err(_) => tree.state.lock().is_closing = false,
        }
        deleted
    }
}
