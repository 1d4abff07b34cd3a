//! The folder that agents and the user share, and the ledger of what happened in it.
//!
//! Every write goes through [`ledger::Ledger::commit`], and replaced bytes are stored before they are
//! replaced. Calls here block: async code reaches them through [`Workspace::run`].

mod blame;
mod buffers;
mod commands;
mod commit;
mod conflict;
mod disk;
mod draft;
mod editor;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod ledger;
mod notice;
mod observe;
mod paths;
mod prune;
mod read;
mod recover;
mod refuse;
mod report;
mod resolve;
mod text;
mod undo;
mod versions;
mod view;
mod watch;
mod write;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use commands::{AtRisk, CommandPlan, RunningCommand};
pub use editor::{BufferEdit, Editor};
pub use paths::WriteScope;
pub use text::{Edit, MAX_TEXT_BYTES, PatchHunk, Text};
pub use write::FileEdit;

use crate::config::Home;
use crate::outbox::Outbox;
use crate::protocol::{AgentPath, Author, Error, ErrorKind, ItemId, Result, ThreadId, Timestamp, TurnId};
use crate::store::Store;

/// How many of the agents' calls may hold a thread while they wait for the write lock.
const MAX_QUEUED_THREADS: usize = 4;

pub struct Workspace {
    /// Canonical.
    root: PathBuf,
    /// What agents may never read: the product's own folders, and the user's credentials.
    hidden: Vec<PathBuf>,
    /// Those of them that lie in the workspace folder. They are no part of the workspace.
    private: Vec<PathBuf>,
    commands: commands::Commands,
    store: Arc<Store>,
    outbox: Outbox,
    opened_at: Timestamp,
    ledger: Mutex<ledger::State>,
    queue: Semaphore,
    /// The id of the last change announced.
    last_change: AtomicI64,
    buffers: buffers::Buffers,
    editor: OnceLock<Box<dyn Editor>>,
    watch: watch::Watch,
    /// The turns that run in this process, with the reads of the response that each is acting on.
    turns: DashMap<TurnId, Vec<read::Reading>>,
}

/// An agent in one tool call.
#[derive(Clone)]
pub struct Actor {
    pub thread: ThreadId,
    pub path: AgentPath,
    pub turn: TurnId,
    pub turn_started: Timestamp,
    pub item: ItemId,
    pub scope: WriteScope,
}

impl Actor {
    pub fn author(&self) -> Author {
        Author::Agent {
            agent_path: self.path.clone(),
            thread_id: self.thread,
            turn_id: self.turn,
            item_id: self.item,
        }
    }
}

/// Marks a turn as running until dropped. An outside write that drops its lines opens a conflict.
#[must_use]
pub struct RunningTurn<'a>(&'a Workspace, TurnId);

impl Drop for RunningTurn<'_> {
    fn drop(&mut self) {
        self.0.turns.remove(&self.1);
    }
}

impl Workspace {
    pub fn open(folder: &Path, home: &Home, outbox: Outbox) -> Result<Arc<Self>> {
        let root = dunce::canonicalize(folder).map_err(|cause| Error::file(folder.display(), cause))?;
        if !root.is_dir() {
            return Err(Error::file(folder.display(), "a workspace must be a folder"));
        }
        let store = Arc::new(Store::open(home, &root)?);
        let real = |path: PathBuf| dunce::canonicalize(&path).unwrap_or(path);
        let mut hidden: Vec<PathBuf> =
            home.secrets().map(real).filter(|path| !root.starts_with(path)).collect();
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Arc::new(Self {
            private: hidden.iter().filter(|path| path.starts_with(&root)).cloned().collect(),
            hidden,
            commands: Default::default(),
            root,
            last_change: store.read(|db| db.last_change())?.0.into(),
            store,
            outbox,
            opened_at: Timestamp::now(),
            ledger: Default::default(),
            queue: Semaphore::new(MAX_QUEUED_THREADS),
            buffers: Default::default(),
            editor: Default::default(),
            watch: Default::default(),
            turns: Default::default(),
        }))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn hidden_paths(&self) -> &[PathBuf] {
        &self.hidden
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn running(&self, turn: TurnId) -> RunningTurn<'_> {
        self.turns.insert(turn, Vec::new());
        RunningTurn(self, turn)
    }

    /// Runs `work` off the async thread. It runs to its end even if the future is dropped.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&workspace)).await;
        done.map_err(|cause| ErrorKind::Internal.because(cause.to_string()))?
    }

    /// [`Self::run`] for an agent's call that takes the write lock. These run one at a time anyway, and
    /// a thread for each that waits would keep its stack and its allocator's cache.
    pub async fn queue<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _place = self.queue.acquire().await;
        self.run(work).await
    }
}
