//! The tools of the user's MCP servers. Nothing starts until a turn needs the list of tools.
//!
//! A `server` keeps one `connection` for all agents, over `stdio` or `http`. `offer` words its tools
//! for models, and `call` runs one under the approvals and the ledger.

mod call;
mod connection;
mod http;
mod offer;
mod schema;
mod server;
mod stdio;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Effect, Tool, TurnContext};
use crate::config::Config;
use crate::outbox::Outbox;
use server::Server;

pub struct Mcp {
    servers: BTreeMap<String, Arc<Server>>,
    host: Host,
}

/// What the servers have of this process.
#[derive(Clone)]
struct Host {
    folder: PathBuf,
    outbox: Outbox,
    closing: CancellationToken,
    /// They end once `closing` is cancelled.
    tasks: TaskTracker,
}

impl Mcp {
    /// What the name of every MCP tool starts with.
    pub const PREFIX: &str = "mcp__";

    pub fn new(config: &Config, folder: PathBuf, outbox: Outbox) -> Self {
        let host = Host { folder, outbox, closing: CancellationToken::new(), tasks: TaskTracker::new() };
        let servers = (config.mcp.iter())
            .map(|(name, config)| (name.clone(), Server::new(name.clone(), config.clone(), host.clone())));
        Self { servers: servers.collect(), host }
    }

    /// The environment variables that hold bearer tokens.
    pub fn token_variables(&self) -> Vec<String> {
        self.servers.values().filter_map(|server| server.config.bearer_token_env.clone()).collect()
    }

    /// The tools for a turn, by server and then by name. It waits for each server's first start,
    /// unless the turn is cancelled.
    pub async fn tools(&self, turn: &TurnContext) -> Vec<Arc<dyn Tool>> {
        let named = turn.services.config.agent.tools.as_ref();
        if named.is_some_and(|named| !named.iter().any(|name| name.starts_with(Self::PREFIX))) {
            return Vec::new();
        }
        let lists = turn.cancel.run_until_cancelled(join_all(self.servers.values().map(Server::tools))).await;
        (lists.into_iter().flatten().flatten())
            .filter(|tool| !turn.read_only || tool.effect() == Effect::Reads)
            .cloned()
            .collect()
    }

    /// Warns, once, of a name that looks like an MCP tool's and that no server can still turn out to have.
    pub fn check_name(&self, name: &str) {
        let may_have = |server: &Arc<Server>| {
            server.listed().is_none_or(|tools| tools.iter().any(|tool| tool.spec().name() == name))
        };
        if name.starts_with(Self::PREFIX) && !self.servers.values().any(may_have) {
            let warning =
                format!("a role or the config's agent.tools names `{name}`, which no MCP server offers");
            self.host.outbox.warn_once(warning);
        }
    }

    /// Ends every session and process.
    pub async fn shutdown(&self) {
        self.host.closing.cancel();
        self.host.tasks.close();
        let _ = tokio::time::timeout(2 * stdio::GRACE, self.host.tasks.wait()).await;
    }
}
