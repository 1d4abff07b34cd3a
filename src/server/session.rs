//! LSP's lifecycle: nothing before `initialize`, and nothing but `exit` after `shutdown`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::client::{Client, Peer};
use super::message::{Message, Params, Request};
use super::methods::Methods;
use super::requests::Requests;
use super::{diagnostics, documents};
use crate::app::{App, Options};
use crate::config::{Config, Home};
use crate::protocol::{Error, ErrorKind, Event, Result};

/// How long requests under way may take once the client is leaving.
const REQUEST_GRACE: Duration = Duration::from_secs(5);

pub(super) struct Session {
    client: Arc<Client>,
    phase: Phase,
}

enum Phase {
    New,
    Running(Arc<Requests>),
    ShutDown(tokio::task::JoinHandle<()>),
}

/// The part of `InitializeParams` that is used.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    root_uri: Option<Url>,
    workspace_folders: Option<Vec<Folder>>,
    #[serde(default)]
    capabilities: Value,
    #[serde(default)]
    initialization_options: Value,
}

#[derive(Deserialize)]
struct Folder {
    uri: Url,
}

impl Session {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, phase: Phase::New }
    }

    /// Returns the exit code once the client says `exit`.
    pub async fn receive(&mut self, frame: Result<Bytes>) -> Option<ExitCode> {
        match frame.map_err(|error| (Value::Null, error)).and_then(|body| Message::parse(&body)) {
            Err((id, error)) => self.client.respond(&id, Err(error)),
            Ok(Message::Response { id, result }) => self.client.answered(&id, result),
            Ok(Message::Request(request)) => self.request(request),
            Ok(Message::Notification { method, .. }) if method == "exit" => {
                return Some(if matches!(self.phase, Phase::ShutDown(_)) {
                    ExitCode::SUCCESS
                } else {
                    ExitCode::FAILURE
                });
            }
            Ok(Message::Notification { method, params }) => {
                if let Err(cause) = self.notification(&method, &params) {
                    self.client.outbox.emit(Event::warning(format!("{method:.100} was ignored: {cause}")));
                }
            }
        }
        // A flood of requests is answered as it comes, not piled up.
        tokio::task::consume_budget().await;
        None
    }

    fn request(&mut self, request: Request) {
        let refuse = |kind: ErrorKind, why| self.client.respond(&request.id, Err(kind.because(why)));
        match (&self.phase, request.method.as_str()) {
            (Phase::New, "initialize") => {
                let result = self.initialize(&request.params);
                self.client.respond(&request.id, result);
            }
            (Phase::New, _) => refuse(ErrorKind::NotInitialized, "send `initialize` first"),
            (Phase::ShutDown(_), _) => {
                refuse(ErrorKind::InvalidRequest, "the server is shut down: send `exit`")
            }
            (Phase::Running(_), "initialize") => {
                refuse(ErrorKind::InvalidRequest, "`initialize` was sent already")
            }
            (Phase::Running(requests), "shutdown") => {
                let (client, requests) = (self.client.clone(), requests.clone());
                self.phase = Phase::ShutDown(tokio::spawn(async move {
                    shut_down(&client, &requests).await;
                    client.respond(&request.id, Ok(Value::Null));
                }));
            }
            (Phase::Running(requests), _) => requests.start(request),
        }
    }

    fn initialize(&mut self, params: &Params) -> Result<Value> {
        let Initialize { root_uri, workspace_folders, capabilities, initialization_options } =
            params.parse()?;
        let uri = root_uri.or_else(|| Some(workspace_folders?.into_iter().next()?.uri));
        let uri = uri.ok_or_else(|| {
            Error::invalid("there is no workspace: open a folder, and give it as rootUri or workspaceFolders")
        })?;
        let root: PathBuf = uri
            .to_file_path()
            .map_err(|()| Error::invalid(format!("the workspace {uri} is no local folder")))?;
        let home = Home::find()?;
        let app = App::open(
            Options {
                workspace: root.clone(),
                config: Config::load(&home, &root, initialization_options["trustWorkspace"] == true)?,
                home,
                watch: true,
            },
            self.client.outbox.clone(),
        )?;
        app.workspace().buffers.attach(Box::new(documents::LspEditor::new(&self.client)));
        self.phase = Phase::Running(Requests::new(self.client.clone(), Methods::new(app.clone())));
        self.client.peer.get_or_init(|| Peer { app, capabilities, root });
        Ok(json!({
            "serverInfo": {"name": "warpweft", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": {"openClose": true, "change": 2, "save": {"includeText": false}},
                "codeActionProvider": {"codeActionKinds": ["quickfix"]},
                "executeCommandProvider": {"commands": [diagnostics::RESOLVE_COMMAND]},
            },
        }))
    }

    fn notification(&self, method: &str, params: &Params) -> Result<()> {
        let (Phase::Running(requests), Some(peer)) = (&self.phase, self.client.peer.get()) else {
            return Ok(());
        };
        match method {
            "$/cancelRequest" => requests.cancel(&params.parse::<Value>()?["id"]),
            _ => documents::notify(peer.app.workspace(), method, params)?,
        }
        Ok(())
    }

    /// Stores every turn, if `shutdown` has not done so.
    pub async fn end(self) {
        match self.phase {
            Phase::New => {}
            Phase::Running(requests) => shut_down(&self.client, &requests).await,
            Phase::ShutDown(task) => drop(task.await),
        }
    }
}

async fn shut_down(client: &Client, requests: &Requests) {
    let _ = tokio::time::timeout(REQUEST_GRACE, requests.finish()).await;
    if let Some(peer) = client.peer.get() {
        peer.app.shutdown().await;
        if let Err(cause) = peer.app.workspace().run(|workspace| workspace.files.close_all_buffers()).await {
            tracing::warn!(%cause, "unsaved buffers were not settled");
        }
    }
}
