//! Runs agents' commands: what may run unasked, within which bounds, and who owns each process.

mod approvals;
mod bounds;
mod discards;
mod hint;
mod job;
mod output;
mod policy;
mod protected;
mod run;
mod supervise;

use std::path::PathBuf;
use std::sync::Arc;

pub use approvals::Approvals;
pub use hint::sandbox_hint;
pub use job::{Ending, Job, Jobs, Report};
pub use output::Output;
pub use policy::{Script, ShownLines};
pub use run::Request;

use crate::config::{Config, Sandbox};
use crate::os::{self, Features, Launch};
use crate::outbox::Outbox;
use crate::protocol::Result;
use crate::workspace::Workspace;

pub struct Shell {
    config: Arc<Config>,
    workspace: Arc<Workspace>,
    outbox: Outbox,
    /// The variables that no command inherits.
    secrets: Vec<String>,
    features: tokio::sync::OnceCell<&'static Features>,
    snapshots: protected::Snapshots,
    pub approvals: Approvals,
    pub jobs: Jobs,
}

impl Shell {
    pub fn new(config: Arc<Config>, workspace: Arc<Workspace>, outbox: Outbox, secrets: Vec<String>) -> Self {
        let approvals = Approvals::new(config.shell.approval, outbox.clone());
        Self {
            config,
            workspace,
            outbox,
            secrets,
            features: Default::default(),
            snapshots: Default::default(),
            approvals,
            jobs: Jobs::default(),
        }
    }

    /// What the system offers, which is probed at the first need.
    pub async fn features(&self) -> Result<&'static Features> {
        self.features.get_or_try_init(|| self.workspace.run(|_| Ok(os::features()))).await.copied()
    }

    /// What confines commands: `off`, `none`, `landlock` or `namespaces`.
    pub async fn sandbox(&self) -> Result<&'static str> {
        Ok(match self.features().await? {
            _ if self.config.shell.sandbox == Sandbox::Off => "off",
            Features { sandbox: Err(_), .. } => "none",
            Features { namespaces: Err(_), .. } => "landlock",
            _ => "namespaces",
        })
    }

    pub async fn supervises(&self) -> Result<bool> {
        Ok(self.config.shell.supervise && self.features().await?.supervision.is_ok())
    }

    /// A script with no provider's key in its environment.
    fn launch(&self, script: String, folder: PathBuf) -> Launch {
        let environment = self.secrets.iter().map(|name| (name.clone(), None)).collect();
        Launch { script, folder, environment, ..Launch::default() }
    }

    /// The folder that a command is to run in.
    pub fn folder(&self, workdir: Option<&str>) -> Result<PathBuf> {
        let folder = self.workspace.root().join(self.workspace.folder.resolve(workdir.unwrap_or_default())?);
        if folder.is_dir() {
            Ok(folder)
        } else {
            Err(crate::protocol::Error::file(folder.display(), "is no folder, so it cannot be the workdir"))
        }
    }
}
