//! The folder that agents and the user share, and the ledger of what happened in it.
//!
//! `docs/architecture.md` has the order in which the modules here import each other. Calls here block: async
//! code reaches them through [`Workspace::run`].

mod actor;
mod buffers;
mod commands;
mod edits;
mod files;
mod folder;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod history;
mod judge;
mod ledger;
mod lines;
mod scan;
mod seen;
mod signals;
mod text;
mod versions;
mod watcher;
mod writers;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::Semaphore;

pub use self::actor::{Actor, WriteScope};
pub use self::buffers::{BufferEdit, Buffers, Editor};
pub use self::commands::{AtRisk, Commands, Pauses};
pub use self::edits::{Edits, FileEdit};
pub use self::files::Files;
pub use self::folder::Folder;
pub use self::history::History;
pub use self::ledger::Heard;
use self::ledger::Ledger;
pub use self::seen::{Notice, Seen};
pub use self::text::{Edit, MAX_TEXT_BYTES, PatchHunk, Text};
pub use self::watcher::Watcher;
pub use self::writers::flow::Program;
pub use self::writers::{CommandPlan, GitUse, RunningCommand};
use crate::config::Home;
use crate::outbox::Outbox;
use crate::protocol::{Error, ErrorKind, Result};
use crate::store::Store;

/// How many of the agents' calls may hold a thread while they wait for the ledger's lock.
const MAX_QUEUED_THREADS: usize = 4;

/// The workspace's parts, one for each job.
pub struct Workspace {
    pub folder: Arc<Folder>,
    pub buffers: Arc<Buffers>,
    pub seen: Arc<Seen>,
    pub files: Arc<Files>,
    pub commands: Arc<Commands>,
    pub edits: Edits,
    pub history: History,
    pub watcher: Watcher,
    queue: Semaphore,
}

impl Workspace {
    pub fn open(folder: &Path, home: &Home, outbox: Outbox) -> Result<Arc<Self>> {
        let root = dunce::canonicalize(folder).map_err(|cause| Error::file(folder.display(), cause))?;
        if !root.is_dir() {
            return Err(Error::file(folder.display(), "a workspace must be a folder"));
        }
        let store = Arc::new(Store::open(home, &root)?);
        let (folder, seen) = (Arc::new(Folder::new(root, home)), Arc::new(Seen::new(store.clone())));
        let ledger = Arc::new(Ledger::new(folder.clone(), store, outbox)?);
        let (buffers, files) = (ledger.buffers.clone(), Arc::new(Files::new(ledger, seen.clone())));
        let (commands, history) = (Arc::new(Commands::new(files.clone())), History { files: files.clone() });
        let edits = Edits { files: files.clone(), seen: seen.clone(), commands: commands.clone() };
        let watcher = Watcher { files: files.clone(), commands: commands.clone(), history: history.clone() };
        let queue = Semaphore::new(MAX_QUEUED_THREADS);
        Ok(Arc::new(Self { folder, buffers, seen, files, commands, edits, history, watcher, queue }))
    }

    pub fn root(&self) -> &Path {
        &self.folder.root
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.files.ledger.store
    }

    /// How far this process has announced the ledger. While that stays the same, no agent is owed a new notice.
    pub fn heard(&self) -> Heard {
        self.files.ledger.heard()
    }

    /// Waits until the commands that a crash cut short are checked. A turn that went on first would move the
    /// bases they need.
    pub async fn recovered(self: &Arc<Self>) -> Result<()> {
        if !self.commands.has_orphans()? {
            return Ok(());
        }
        self.watcher.baseline().await;
        self.queue(|workspace| workspace.files.sync().and_then(|()| workspace.commands.check_orphans())).await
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

    /// [`Self::run`] for an agent's call that takes the ledger's lock. Few can work at once, and
    /// a thread for each that waits would keep its stack and its allocator's cache.
    pub async fn queue<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _place = self.queue.acquire().await;
        self.run(work).await
    }
}
