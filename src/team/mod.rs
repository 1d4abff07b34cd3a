//! Trees of agents: who exists, who runs, and the mail between them.
//!
//! Every operation here checks, commits one transaction, and only then changes memory, with no await
//! in between and all on one thread. So one that fails or is cancelled has nothing to roll back.

mod finish;
mod fork;
mod mail;
mod member;
mod registry;
mod spawn;
mod stop;
mod threads;
mod tools;
mod toolset;
mod tree;
mod turns;
mod unfinished;
mod wait;
mod wake;

use std::sync::{Arc, OnceLock, Weak};

use dashmap::DashMap;

pub use mail::Sender;
pub use registry::Registry;
pub use tree::Tree;

use crate::protocol::{Error, ErrorKind, Result, ThreadId};
use crate::tools::{Services, Tool};

/// Quiet trees past this many are dropped from memory, least recently used first.
const MAX_QUIET_TREES: usize = 32;

/// The trees that this process owns.
pub struct Team {
    services: Arc<Services>,
    /// By root.
    trees: DashMap<ThreadId, Arc<Tree>>,
    tools: OnceLock<Vec<Arc<dyn Tool>>>,
    this: Weak<Self>,
}

fn no_thread(id: ThreadId) -> Error {
    ErrorKind::NotFound.because(format!("this workspace has no thread {id}"))
}

impl Team {
    pub fn new(services: Arc<Services>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            services,
            trees: DashMap::new(),
            tools: OnceLock::new(),
            this: this.clone(),
        })
    }

    pub fn trees(&self) -> Vec<Arc<Tree>> {
        self.trees.iter().map(|tree| tree.clone()).collect()
    }

    fn owned(&self, member: ThreadId) -> Option<Arc<Tree>> {
        let as_root = self.trees.get(&member).map(|tree| tree.clone());
        as_root
            .or_else(|| self.trees().into_iter().find(|tree| tree.state.lock().registry.get(member).is_ok()))
    }

    fn root_of(&self, member: ThreadId) -> Result<ThreadId> {
        Ok(self
            .services
            .workspace
            .store()
            .read(|db| db.thread(member))?
            .ok_or_else(|| no_thread(member))?
            .root)
    }

    /// The tree that `member` is in. A stored one is claimed and restored first.
    pub fn tree(&self, member: ThreadId) -> Result<Arc<Tree>> {
        if let Some(tree) = self.owned(member) {
            return Ok(tree);
        }
        let (store, root) = (self.services.workspace.store(), self.root_of(member)?);
        let registry = store.write(|db| db.claim_tree(root).and_then(|()| Registry::recover(db, root)))?;
        tracing::info!(root_id = %root, "tree restored");
        Ok(self.adopt(Tree::new(self, store.clone(), registry)))
    }

    /// Looks at the tree that `member` is in without claiming it, so another process may own it.
    pub fn inspect<T>(&self, member: ThreadId, look: impl FnOnce(&Registry) -> Result<T>) -> Result<T> {
        match self.owned(member) {
            Some(tree) => look(&tree.state.lock().registry),
            None => {
                let root = self.root_of(member)?;
                look(&self.services.workspace.store().read(|db| Registry::peek(db, root))?)
            }
        }
    }

    fn adopt(&self, tree: Arc<Tree>) -> Arc<Tree> {
        if self.trees.len() >= MAX_QUIET_TREES {
            let quiet: Vec<_> = self.trees().into_iter().filter(|tree| tree.can_be_dropped()).collect();
            if let Some(oldest) = quiet
                .iter()
                .min_by_key(|tree| tree.state.lock().last_used)
                .filter(|_| quiet.len() >= MAX_QUIET_TREES)
                && let Err(cause) = self.release(oldest)
            {
                tracing::warn!(%cause, "a quiet tree stays loaded");
            }
        }
        self.trees.insert(tree.root, tree.clone());
        tree
    }

    fn release(&self, tree: &Tree) -> Result<()> {
        tree.store.write(|db| db.release_tree(tree.root))?;
        self.trees.remove(&tree.root);
        tracing::info!(root_id = %tree.root, "tree released");
        Ok(())
    }

    /// Drops an idle thread's history from memory. For the root of a quiet tree, gives the tree up.
    pub fn unload(&self, id: ThreadId) -> Result<()> {
        let Some(tree) = self.owned(id) else { return Ok(()) };
        tree.unload(id)?;
        if id == tree.root && tree.can_be_dropped() { self.release(&tree) } else { Ok(()) }
    }

    /// Interrupts every turn, and waits until each is stored.
    pub async fn shutdown(&self) {
        futures_util::future::join_all(
            self.trees().iter().map(|tree| tree.wind_up("warpweft was shut down")),
        )
        .await;
    }

    fn tools(&self) -> &[Arc<dyn Tool>] {
        self.tools.get_or_init(|| [crate::tools::basic_tools(), tools::tools(&self.this)].concat())
    }
}
