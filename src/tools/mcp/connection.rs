//! One session with a server. Its errors are causes, which may still hold secrets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, Implementation, ProtocolVersion,
    Tool as Listed,
};
use rmcp::service::{ClientInitializeError, serve_client_with_ct};
use rmcp::transport::IntoTransport;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::stdio::Child;
use super::{Host, http, stdio};
use crate::config::McpServer;

const TIMEOUT_SECONDS: u32 = 60;
const MAX_PAGES: usize = 100;

/// Dropping it ends the session and the server's process.
pub struct Connection {
    peer: Peer<RoleClient>,
    child: Option<Arc<Child>>,
    timeout: Duration,
    /// Set when a call got no answer, or the session is lost. Other calls that are under way may still finish.
    is_suspect: AtomicBool,
    /// False for a server on another machine.
    pub is_local: bool,
    stop: DropGuard,
}

enum Failure {
    TimedOut(Duration),
    /// The transport failed or closed.
    Broken(String),
    /// The server answered, but with no result.
    Answered(String),
}

impl Connection {
    pub async fn open(config: &McpServer, host: &Host) -> Result<(Self, Vec<Listed>), String> {
        let timeout = Duration::from_secs(config.timeout_seconds.map_or(TIMEOUT_SECONDS, u32::from).into());
        let stop = host.closing.child_token().drop_guard();
        let (greeted, child, is_local) = match (&config.command, &config.url) {
            (Some(command), None) => {
                let (transport, child) = stdio::start(command, config, host, stop.token().clone())?;
                (within(timeout, greet(transport, host, stop.token())).await, Some(child), true)
            }
            (None, Some(url)) => {
                let (transport, is_local) = http::transport(url, config)?;
                (within(timeout, greet(transport, host, stop.token())).await, None, is_local)
            }
            _ => return Err("its config must have either `command` or `url`".into()),
        };
        match greeted {
            Ok((peer, listed)) => {
                Ok((Self { peer, child, timeout, is_suspect: false.into(), is_local, stop }, listed))
            }
            Err(failure) => Err(failure.explain(child.as_deref()).await),
        }
    }

    pub fn is_usable(&self) -> bool {
        !self.is_suspect.load(Ordering::Relaxed) && !self.stop.token().is_cancelled()
    }

    /// Dropping the future tells the server to cancel the call.
    pub async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let failure = match within(self.timeout, async { Ok(self.peer.call_tool_once(request).await?) }).await
        {
            Ok(CallToolResponse::Complete(result)) => return Ok(result),
            Ok(_) => return Err("it wants input or runs the call as a task, and warpweft has neither".into()),
            Err(failure) => failure,
        };
        let is_suspect = match &failure {
            // An HTTP server that has lost the session should answer 404, but many answer 400 and say so.
            Failure::Answered(cause) => self.child.is_none() && cause.to_lowercase().contains("session"),
            Failure::TimedOut(_) | Failure::Broken(_) => true,
        };
        self.is_suspect.fetch_or(is_suspect, Ordering::Relaxed);
        Err(failure.explain(self.child.as_deref()).await)
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Failure::TimedOut(limit)))
}

/// `stop` ends the session, and is cancelled when the session ends.
async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    host: &Host,
    stop: &CancellationToken,
) -> Result<(Peer<RoleClient>, Vec<Listed>), Failure> {
    let client =
        ClientConfig::new(Default::default(), Implementation::new("warpweft", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let session = serve_client_with_ct(client, transport, stop.child_token()).await?;
    let (peer, stop) = (session.peer().clone(), stop.clone());
    host.tasks.spawn(async move {
        let _ = session.waiting().await;
        stop.cancel();
    });
    let has_tools = peer.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
    let listed =
        if has_tools { peer.list_all_tools_with_max_pages(MAX_PAGES).await?.items } else { Vec::new() };
    Ok((peer, listed))
}

impl Failure {
    async fn explain(self, child: Option<&Child>) -> String {
        let cause = match (self, child) {
            (Self::Answered(cause), _) => return cause,
            (Self::TimedOut(limit), _) => format!("no answer came in {limit:?} (timeout_seconds)"),
            (Self::Broken(_), Some(child)) => child.ending().await,
            (Self::Broken(cause), None) => cause,
        };
        cause + &child.map(Child::last_words).unwrap_or_default()
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Answered(error.message.into()),
            ServiceError::TransportSend(error) => Self::Broken(http::cause(&*error.error)),
            ServiceError::TransportClosed => Self::Broken("the connection closed".into()),
            error => Self::Answered(error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::TransportError { error, .. } => Self::Broken(http::cause(&*error.error)),
            ClientInitializeError::ConnectionClosed(_) => Self::Broken("the connection closed".into()),
            error => Self::Answered(error.to_string()),
        }
    }
}
