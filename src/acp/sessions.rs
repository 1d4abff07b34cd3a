//! Starts, loads, lists and finds sessions. Those of one folder share its runtime.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use agent_client_protocol::schema::ProtocolVersion;
use parking_lot::Mutex;

use super::editor::Files;
use super::folder::Folder;
use super::{Connection, acp};
use crate::app::{App, Options};
use crate::config::{Config, Home, McpServer};
use crate::outbox::Outbox;
use crate::protocol::method::{AgentRead, ThreadList, ThreadResume, ThreadStart};
use crate::protocol::{Error, ErrorKind, Event, PageParams, Result, Thread, ThreadId};

pub(super) struct Sessions {
    output: Outbox,
    capabilities: OnceLock<acp::ClientCapabilities>,
    open: Mutex<Vec<Open>>,
}

#[derive(Clone)]
struct Open {
    folder: Arc<Folder>,
    events: Outbox,
    servers: Vec<acp::McpServer>,
}

impl Sessions {
    pub fn new(output: Outbox) -> Self {
        Self { output, capabilities: OnceLock::new(), open: Mutex::default() }
    }

    pub fn initialize(&self, request: acp::InitializeRequest) -> acp::InitializeResponse {
        self.capabilities.get_or_init(|| request.client_capabilities);
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(acp::SessionCapabilities::new().list(acp::SessionListCapabilities::new()));
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(acp::Implementation::new("warpweft", env!("CARGO_PKG_VERSION")))
    }

    pub async fn start(
        &self,
        request: acp::NewSessionRequest,
        client: Connection,
    ) -> Result<(Arc<Folder>, ThreadId)> {
        let folder = self.folder(request.cwd, request.mcp_servers, client)?;
        let thread_id = folder.app.call(ThreadStart::default()).await?.thread.id;
        folder.enter(folder.app.call(AgentRead { thread_id }).await?.agent);
        Ok((folder, thread_id))
    }

    pub async fn load(
        &self,
        request: acp::LoadSessionRequest,
        client: Connection,
    ) -> Result<acp::LoadSessionResponse> {
        let thread_id = thread_id(&request.session_id)?;
        let folder = self.folder(request.cwd, request.mcp_servers, client)?;
        let root = folder.app.call(AgentRead { thread_id }).await?.agent;
        if root.parent_id.is_some() {
            return Err(Error::invalid(format!(
                "{} is a child: load the session {}",
                root.path, root.root_id
            )));
        }
        folder.app.call(ThreadResume { thread_id }).await?;
        folder.enter(root);
        folder.replay(thread_id).await?;
        folder.greet(thread_id).await;
        Ok(acp::LoadSessionResponse::new())
    }

    /// A folder that has no session yet is opened just for this, since its MCP servers are not known.
    pub async fn list(&self, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let here = || std::env::current_dir().map_err(|cause| Error::file("the current folder", cause));
        let cwd = request.cwd.map_or_else(here, Ok)?;
        let list = ThreadList { page: PageParams { limit: None, cursor: request.cursor } };
        let page = match self.opened(&cwd)? {
            Some(open) => open.folder.app.call(list).await,
            None => {
                let app = App::open(Options { watch: false, ..options(&cwd)? }, Outbox::default())?;
                let page = app.call(list).await;
                app.shutdown().await;
                page
            }
        }?;
        let info = |thread: Thread| {
            let updated = UNIX_EPOCH + Duration::from_millis(thread.updated_at.0.unsigned_abs());
            acp::SessionInfo::new(thread.id.to_string(), &cwd)
                .title(thread.name)
                .updated_at(humantime::format_rfc3339_seconds(updated).to_string())
        };
        Ok(acp::ListSessionsResponse::new(page.data.into_iter().map(info).collect())
            .next_cursor(page.next_cursor))
    }

    pub fn find(&self, session: &acp::SessionId) -> Result<(Arc<Folder>, ThreadId)> {
        let thread = thread_id(session)?;
        let open = self.open.lock();
        let open =
            open.iter().find(|open| open.folder.agent(thread).is_some()).ok_or_else(|| unknown(session))?;
        Ok((open.folder.clone(), thread))
    }

    /// Interrupts and stores every turn.
    pub async fn end(&self) {
        let all = std::mem::take(&mut *self.open.lock());
        for Open { folder, events, .. } in all {
            events.close();
            folder.app.shutdown().await;
        }
    }

    fn opened(&self, cwd: &Path) -> Result<Option<Open>> {
        if !cwd.is_absolute() {
            return Err(Error::invalid("cwd must be an absolute path"));
        }
        let real = dunce::canonicalize(cwd).map_err(|cause| Error::file(cwd.display(), cause))?;
        Ok(self.open.lock().iter().find(|open| open.folder.app.workspace().root() == real).cloned())
    }

    fn folder(&self, cwd: PathBuf, servers: Vec<acp::McpServer>, client: Connection) -> Result<Arc<Folder>> {
        let capabilities = self
            .capabilities
            .get()
            .ok_or_else(|| ErrorKind::InvalidRequest.because("send `initialize` first"))?;
        if let Some(open) = self.opened(&cwd)? {
            if open.servers != servers {
                open.events.emit(Event::warning(
                    "This folder keeps the MCP servers of its first session. Restart the agent to change them.",
                ));
            }
            return Ok(open.folder);
        }
        let (mut options, events) = (options(&cwd)?, Outbox::default());
        for server in &servers {
            let (name, server) = mcp_server(server.clone())?;
            options.config.mcp.entry(name).or_insert(server);
        }
        let folder = Arc::new(Folder {
            app: App::open(options, events.clone())?,
            cwd,
            client,
            output: self.output.clone(),
            has_subagents: capabilities.subagents.is_some(),
            state: Mutex::default(),
        });
        if capabilities.fs.read_text_file && capabilities.fs.write_text_file {
            folder.app.workspace().buffers.attach_asked(Box::new(Files::new(&folder)));
        }
        tokio::spawn(folder.clone().follow(events.clone()));
        self.open.lock().push(Open { folder: folder.clone(), events, servers });
        Ok(folder)
    }
}

fn options(cwd: &Path) -> Result<Options> {
    let home = Home::find()?;
    Ok(Options { config: Config::load(&home, cwd, false)?, workspace: cwd.into(), home, watch: true })
}

fn unknown(session: &acp::SessionId) -> Error {
    ErrorKind::NotFound.because(format!("there is no open session {:.80}", session.0))
}

fn thread_id(session: &acp::SessionId) -> Result<ThreadId> {
    session.0.parse().map_err(|_| unknown(session))
}

fn mcp_server(server: acp::McpServer) -> Result<(String, McpServer)> {
    match server {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            Ok((
                name,
                McpServer { command: Some(command.display().to_string()), args, env, ..Default::default() },
            ))
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
            Ok((name, McpServer { url: Some(url), headers, ..Default::default() }))
        }
        _ => Err(Error::invalid("an MCP server must use stdio or HTTP")),
    }
}
