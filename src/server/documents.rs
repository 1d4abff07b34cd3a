//! Keeps the workspace's buffers in step with the editor, and carries edits back to it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gen_lsp_types::{
    ApplyWorkspaceEditResult, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, DidSaveTextDocumentParams, TextDocumentContentChangeEvent as ContentChange,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::client::Client;
use super::message::Params;
use crate::protocol::Result;
use crate::protocol::method::{BufferSave, BufferSaved, Method};
use crate::workspace::{BufferEdit, Editor, Workspace};

/// How long a write waits for the editor.
const PATIENCE: Duration = Duration::from_secs(10);

/// Other notifications are ignored, as LSP asks.
pub(super) fn notify(workspace: &Arc<Workspace>, method: &str, params: &Params) -> Result<()> {
    match method {
        "textDocument/didOpen" => {
            let document = params.parse::<DidOpenTextDocumentParams>()?.text_document;
            if let Some(file) = document.uri.to_file_path().ok().filter(|_| document.uri.scheme() == "file") {
                workspace.buffers.open(document.uri.into(), &file, document.version, document.text);
            }
        }
        "textDocument/didChange" => {
            let DidChangeTextDocumentParams { text_document: document, content_changes } = params.parse()?;
            let changes = content_changes.into_iter().map(|change| match change {
                ContentChange::TextDocumentContentChangePartial(part) => (Some(part.range), part.text),
                ContentChange::TextDocumentContentChangeWholeDocument(whole) => (None, whole.text),
            });
            workspace.buffers.change(
                document.text_document_identifier.uri.as_str(),
                document.version,
                changes,
            );
        }
        "textDocument/didSave" => workspace
            .buffers
            .note_saved(params.parse::<DidSaveTextDocumentParams>()?.text_document.uri.as_str()),
        "textDocument/didClose" => {
            if let Some(path) = workspace
                .buffers
                .close(params.parse::<DidCloseTextDocumentParams>()?.text_document.uri.as_str())
            {
                let workspace = workspace.clone();
                tokio::task::spawn_blocking(move || {
                    workspace
                        .files
                        .settle_closed_buffer(&path)
                        .inspect_err(|cause| tracing::warn!(%cause, "a closed buffer was not settled"))
                });
            }
        }
        _ => {}
    }
    Ok(())
}

pub(super) struct LspEditor {
    client: Weak<Client>,
    runtime: Handle,
}

impl LspEditor {
    pub fn new(client: &Arc<Client>) -> Self {
        Self { client: Arc::downgrade(client), runtime: Handle::current() }
    }

    fn ask<T: DeserializeOwned>(&self, capability: &str, method: &str, params: Value) -> Option<T> {
        let client = self
            .client
            .upgrade()
            .filter(|client| client.peer.get().is_some_and(|peer| peer.can(capability)))?;
        self.runtime
            .block_on(async { tokio::time::timeout(PATIENCE, client.ask(method, params)).await.ok()? })
    }
}

impl Editor for LspEditor {
    fn apply(&self, edits: Vec<BufferEdit>) -> bool {
        let change = |BufferEdit { uri, version, edits }| json!({"textDocument": {"uri": uri, "version": version}, "edits": edits});
        let params = json!({"label": "warpweft", "edit": {"documentChanges": edits.into_iter().map(change).collect::<Vec<_>>()}});
        self.ask("/workspace/applyEdit", "workspace/applyEdit", params)
            .is_some_and(|result: ApplyWorkspaceEditResult| result.applied)
    }

    fn takes_every_edit(&self) -> bool {
        let can = |capability| {
            self.client
                .upgrade()
                .is_some_and(|client| client.peer.get().is_some_and(|peer| peer.can(capability)))
        };
        ["/workspace/applyEdit", "/experimental/bufferSave", "/experimental/editOpenBuffers"]
            .into_iter()
            .all(can)
    }

    fn save(&self, uri: &str, version: i32) -> bool {
        let answer: Option<Option<BufferSaved>> = self.ask(
            "/experimental/bufferSave",
            BufferSave::NAME,
            json!(BufferSave { uri: uri.into(), version }),
        );
        answer.is_some_and(|answer| answer.and_then(|answer| answer.saved) != Some(false))
    }
}
