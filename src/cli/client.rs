//! The runtime, opened in this process and called as an editor would call it.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use super::output::tell;
use super::text::{YELLOW, paint};
use crate::app::{App, Options};
use crate::config::{Config, Home};
use crate::outbox::{Outbox, Outgoing};
use crate::protocol::method::*;
use crate::protocol::*;

pub struct Client {
    app: Arc<App>,
    pub outbox: Outbox,
}

impl Deref for Client {
    type Target = Arc<App>;

    fn deref(&self) -> &Arc<App> {
        &self.app
    }
}

impl Client {
    pub fn open(options: Options) -> Result<Self> {
        let outbox = Outbox::default();
        Ok(Self { app: App::open(options, outbox.clone())?, outbox })
    }

    /// Opens the current folder with the user's settings.
    pub fn here(watch: bool) -> Result<Self> {
        let (home, workspace) = (Home::find()?, current_folder()?);
        Self::open(Options { config: Config::load(&home, &workspace, false)?, workspace, home, watch })
    }

    /// Does one piece of work in the current folder. Of the events, only warnings are shown.
    pub async fn once(work: impl AsyncFnOnce(&Self) -> Result<()>) -> Result<()> {
        let client = Self::here(false)?;
        let working = async {
            let outcome = work(&client).await;
            client.close().await;
            outcome
        };
        let warning = async {
            while let Some(messages) = client.outbox.take().await {
                for message in messages {
                    if let Outgoing::Event(Event::ShowMessage { message, .. }) = message {
                        tell(paint(YELLOW, message));
                    }
                }
            }
        };
        tokio::join!(working, warning).0
    }

    /// Interrupts and stores every turn, and ends the events.
    pub async fn close(&self) {
        self.app.shutdown().await;
        self.outbox.close();
    }

    pub async fn threads(&self) -> Result<Vec<Thread>> {
        self.list(usize::MAX, |page| ThreadList { page }).await
    }

    /// An agent and all its descendants, each after its parent.
    pub async fn tree(&self, thread_id: ThreadId) -> Result<Vec<Agent>> {
        let mut agents = vec![self.call(AgentRead { thread_id }).await?.agent];
        agents.extend(self.list(usize::MAX, |page| AgentList { thread_id, edges: Edges::All, page }).await?);
        Ok(agents)
    }

    /// Every change, or every change to one file, newest first.
    pub async fn changes(&self, path: Option<&str>) -> Result<Vec<Change>> {
        self.list(usize::MAX, |page| ChangeList { path: path.map(Into::into), thread_id: None, page }).await
    }

    pub async fn conflicts(&self) -> Result<Vec<Conflict>> {
        self.list(usize::MAX, |page| ConflictList { page }).await
    }
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::file("the current folder", cause))
}
