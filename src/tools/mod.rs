//! The tools that models call, and what a call knows of the turn that makes it.

mod ask;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod mcp;
mod patch;
mod router;
mod search;
mod shell;
mod skill;
mod slot;
mod typed;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub use mcp::Mcp;
pub use router::Toolset;
pub use slot::Slot;
pub use typed::{Effect, tool};

use crate::config::Config;
use crate::guidance::Guidance;
use crate::model::{Models, ToolSpec};
use crate::outbox::Outbox;
use crate::protocol::{Result, ThreadId};
use crate::shell::Shell;
use crate::store::Store;
use crate::workspace::{Actor, Workspace};

pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    fn effect(&self) -> Effect;
    /// Both the output and the error are for the model. A tool that can take long ends early when
    /// the turn is cancelled; none is dropped part-way, so its output is always what happened.
    fn run(&self, arguments: &str, call: Call) -> BoxFuture<'static, Result<String>>;
}

/// What all agents of a process share.
pub struct Services {
    pub config: Arc<Config>,
    pub models: Models,
    pub workspace: Arc<Workspace>,
    pub shell: Arc<Shell>,
    pub guidance: Guidance,
    pub mcp: Mcp,
    pub outbox: Outbox,
}

/// What the calls of one turn share.
pub struct TurnContext {
    pub services: Arc<Services>,
    pub root: ThreadId,
    pub read_only: bool,
    pub cancel: CancellationToken,
    pub slot: Slot,
    /// The files that calls have read or written since the last step.
    pub visited: parking_lot::Mutex<Vec<String>>,
    /// The tree's store.
    pub store: Arc<Store>,
}

pub struct Call {
    pub actor: Actor,
    pub turn: Arc<TurnContext>,
}

impl Call {
    fn workspace(&self) -> Arc<Workspace> {
        self.turn.services.workspace.clone()
    }

    /// Notes that the agent has come to a file, whose folders may have instructions for it.
    fn visit(&self, path: impl AsRef<std::path::Path>) {
        self.turn.visited.lock().extend(self.turn.services.workspace.folder.resolve(path));
    }

    /// Waits for something outside the turn, without holding an execution slot. `None` if the turn
    /// is cancelled first.
    pub async fn blocked_on<T>(&self, event: impl Future<Output = T>) -> Option<T> {
        self.turn.cancel.run_until_cancelled(self.turn.slot.lend(event)).await
    }
}

/// The tools that need no team.
pub fn basic_tools() -> Vec<Arc<dyn Tool>> {
    [files::tools(), search::tools(), shell::tools(), skill::tools()].concat()
}
