//! The one API behind every front end: the editors' server and the terminal call the same methods.

mod check;
mod ledger;
mod team;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::{Config, Home};
use crate::guidance::Guidance;
use crate::model::Models;
use crate::outbox::Outbox;
use crate::protocol::method::{ApprovalList, Method, ModelList, ServerState, ServerStatus};
use crate::protocol::{Approval, ApprovalId, Event, ModelPage, Page, PageParams, Result};
use crate::shell::Shell;
use crate::team::{Registry, Team};
use crate::tools::{Mcp, Services};
use crate::workspace::Workspace;

/// How long turns may take to store their ends at exit. One that is late is recovered like a crash.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Options {
    pub workspace: PathBuf,
    pub home: Home,
    pub config: Config,
    /// Whether to take the baseline and watch. A one-shot command does neither.
    pub watch: bool,
}

pub struct App {
    services: Arc<Services>,
    team: Arc<Team>,
}

/// A request that the runtime answers.
pub trait Handle: Method {
    fn handle(self, app: &App) -> impl Future<Output = Result<Self::Result>> + Send;
}

impl App {
    pub fn open(Options { workspace, home, config, watch }: Options, outbox: Outbox) -> Result<Arc<Self>> {
        // With a handler, a write past the file size limit fails as on a full disk, and kills nothing.
        #[cfg(unix)]
        let _ = tokio::signal::unix::signal(libc::SIGXFSZ.into());
        let workspace = Workspace::open(&workspace, &home, outbox.clone())?;
        if watch {
            workspace.watcher.start()?;
        }
        let config = Arc::new(config);
        let models = Models::new(config.clone());
        let guidance = Guidance::new(home, workspace.clone(), config.is_trusted, outbox.clone());
        config.warning.iter().for_each(|warning| outbox.emit(Event::warning(warning)));
        let mcp = Mcp::new(&config, workspace.root().into(), outbox.clone());
        let secrets = [models.key_variables(), mcp.token_variables()].concat();
        let shell = Arc::new(Shell::new(config.clone(), workspace.clone(), outbox.clone(), secrets));
        let services = Arc::new(Services { models, config, workspace, shell, guidance, mcp, outbox });
        Ok(Arc::new(Self { team: Team::new(services.clone()), services }))
    }

    pub async fn call<M: Handle>(self: &Arc<Self>, params: M) -> Result<M::Result> {
        params.handle(self).await
    }

    /// The first `most` rows of a list, over as many pages as that takes.
    pub async fn list<T, M>(
        self: &Arc<Self>,
        most: usize,
        request: impl Fn(PageParams) -> M,
    ) -> Result<Vec<T>>
    where
        M: Handle + Method<Result = Page<T>>,
    {
        let (mut rows, mut cursor) = (Vec::new(), None);
        while rows.len() < most {
            let page = self.call(request(PageParams { limit: Some(most - rows.len()), cursor })).await?;
            rows.extend(page.data);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(rows)
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.services.workspace
    }

    /// Interrupts and stores every turn.
    pub async fn shutdown(&self) {
        let stop = async {
            self.team.shutdown().await;
            self.services.mcp.shutdown().await;
            self.workspace()
                .run(|workspace| {
                    workspace.watcher.stop();
                    Ok(())
                })
                .await
        };
        if tokio::time::timeout(SHUTDOWN_GRACE, stop).await.is_ok() {
            self.workspace().store().resign();
            self.workspace().store().empty_log();
        }
    }
}

impl Handle for ApprovalList {
    async fn handle(self, app: &App) -> Result<Page<Approval>> {
        let after: Option<ApprovalId> = self.page.after()?;
        let pending =
            app.services.shell.approvals.pending().into_iter().filter(|approval| Some(approval.id) > after);
        Ok(self.page.page(pending.map(|approval| (approval.id, approval))))
    }
}

impl Handle for ModelList {
    async fn handle(self, app: &App) -> Result<ModelPage> {
        app.services.models.list(&self.page).await
    }
}

impl Handle for ServerStatus {
    async fn handle(self, app: &App) -> Result<ServerState> {
        let (sandbox, supervises) =
            (app.services.shell.sandbox().await?, app.services.shell.supervises().await?);
        let (workspace, trees) = (app.workspace(), app.team.trees());
        let total = |count: fn(&Registry) -> usize| trees.iter().map(|tree| tree.inspect(count)).sum();
        Ok(ServerState {
            version: env!("CARGO_PKG_VERSION").into(),
            workspace: workspace.root().display().to_string(),
            model: app.services.models.default_name().map(String::from),
            trusted: app.services.config.is_trusted,
            database: workspace.store().file().display().to_string(),
            loaded_threads: total(Registry::loaded),
            slots_in_use: total(Registry::slots_in_use),
            queued_turns: total(Registry::queued),
            sandbox: sandbox.into(),
            attribution: if supervises { "supervised" } else { "observed" }.into(),
            watcher: workspace.watcher.state().into(),
        })
    }
}
