//! One configured server: its tools, and a connection that is made again when it has broken.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rmcp::model::Tool as Listed;
use url::Url;

use super::connection::Connection;
use super::{Host, offer};
use crate::config::McpServer;
use crate::protocol::{Error, ErrorKind, Event, Result};
use crate::tools::Tool;

/// A shorter value, such as `1` or `debug`, is a setting, and hiding it would garble the message.
const MIN_SECRET_BYTES: usize = 8;
const MAX_CAUSE_BYTES: usize = 1500;

type Attempt = Shared<BoxFuture<'static, Result<Arc<Connection>>>>;

pub struct Server {
    pub name: String,
    pub config: McpServer,
    host: Host,
    attempt: Mutex<Option<Attempt>>,
    /// Listed once, so that the prompt's prefix stays the same.
    tools: OnceLock<Vec<Arc<dyn Tool>>>,
    /// Whether the last start failed, which the user has been told.
    has_failed: AtomicBool,
}

impl Server {
    pub fn new(name: String, config: McpServer, host: Host) -> Arc<Self> {
        let (attempt, tools, has_failed) = Default::default();
        Arc::new(Self { name, config, host, attempt, tools, has_failed })
    }

    /// A server that failed to start is tried again, but no turn waits for it again.
    pub async fn tools(self: &Arc<Self>) -> &[Arc<dyn Tool>] {
        if self.tools.get().is_none() {
            let attempt = self.connect();
            if !self.has_failed.load(Ordering::Relaxed) {
                let _ = attempt.await;
            }
        }
        self.listed().unwrap_or_default()
    }

    /// `None` until it has started.
    pub fn listed(&self) -> Option<&[Arc<dyn Tool>]> {
        self.tools.get().map(Vec::as_slice)
    }

    /// A start goes on when nobody waits for it.
    pub fn connect(self: &Arc<Self>) -> Attempt {
        let mut attempt = self.attempt.lock();
        attempt.take_if(|attempt| {
            attempt
                .peek()
                .is_some_and(|outcome| !outcome.as_ref().is_ok_and(|connection| connection.is_usable()))
        });
        let start = || {
            let attempt = self.clone().start().boxed().shared();
            tokio::spawn(attempt.clone());
            attempt
        };
        attempt.get_or_insert_with(start).clone()
    }

    async fn start(self: Arc<Self>) -> Result<Arc<Connection>> {
        let opened = Connection::open(&self.config, &self.host).await;
        let was_told = self.has_failed.swap(opened.is_err(), Ordering::Relaxed);
        let (connection, listed) =
            opened.map_err(|cause| self.error("did not start", &cause)).inspect_err(|error| {
                if !was_told && !self.host.closing.is_cancelled() {
                    self.host.outbox.emit(Event::warning(&error.message));
                }
            })?;
        self.tools.get_or_init(|| offer::tools(&self.name, self.allowed(listed)));
        Ok(Arc::new(connection))
    }

    fn allowed(&self, mut listed: Vec<Listed>) -> Vec<Listed> {
        let Some(allowed) = &self.config.tools else { return listed };
        for missing in allowed.iter().filter(|name| listed.iter().all(|tool| tool.name != **name)) {
            let warning =
                format!("the MCP server `{}` has no tool `{missing}`, which its config names", self.name);
            self.host.outbox.emit(Event::warning(warning));
        }
        listed.retain(|tool| allowed.iter().any(|name| tool.name == *name));
        listed
    }

    /// One line, with no secret. A long cause keeps its start and its end.
    pub fn error(&self, what: &str, cause: &str) -> Error {
        let cause = self.without_secrets(cause).replace(char::is_control, " ");
        let mut cause = Vec::from_iter(cause.split_whitespace()).join(" ");
        if cause.len() > MAX_CAUSE_BYTES {
            let (head, tail) = (MAX_CAUSE_BYTES / 2, cause.len() - MAX_CAUSE_BYTES / 2);
            cause.replace_range(cause.floor_char_boundary(head)..cause.ceil_char_boundary(tail), " … ");
        }
        ErrorKind::WrongState.because(format!("the MCP server `{}` {what}: {cause}", self.name))
    }

    /// Any value that the server was given in its environment, headers or address may be a secret.
    pub fn without_secrets(&self, text: &str) -> String {
        let McpServer { env, env_vars, bearer_token_env, headers, url, .. } = &self.config;
        let mut values: Vec<String> = env.values().chain(headers.values()).cloned().collect();
        values.extend(env_vars.iter().chain(bearer_token_env).filter_map(|name| std::env::var(name).ok()));
        if let Some(url) = url.as_ref().and_then(|url| Url::parse(url).ok()) {
            values
                .extend(url.password().into_iter().chain(url.query()).chain([url.path()]).map(String::from));
            values.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        }
        let mut secrets: Vec<&str> = values.iter().flat_map(|value| value.split_whitespace()).collect();
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(text.into(), |text, secret| text.replace(secret, "[hidden]"))
    }
}
