//! The client's unsaved files, through `fs/read_text_file` and `fs/write_text_file`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use agent_client_protocol::JsonRpcRequest;
use tokio::runtime::Handle;

use super::acp;
use super::folder::Folder;
use crate::workspace::{BufferEdit, Editor};

/// Every write in the folder waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);

/// A buffer's URI is its ledger path.
pub(super) struct Files {
    folder: Weak<Folder>,
    runtime: Handle,
}

impl Files {
    pub fn new(folder: &Arc<Folder>) -> Self {
        Self { folder: Arc::downgrade(folder), runtime: Handle::current() }
    }

    fn ask<R: JsonRpcRequest>(
        &self,
        path: &str,
        request: impl FnOnce(String, std::path::PathBuf) -> R,
    ) -> Option<R::Response> {
        let folder = self.folder.upgrade()?;
        let session = folder.state.lock().latest?;
        let asked = folder.client.send_request(request(session.to_string(), folder.cwd.join(path)));
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, asked.block_task()).await.ok()?.ok() })
    }
}

impl Editor for Files {
    fn text(&self, path: &str) -> Option<String> {
        Some(self.ask(path, acp::ReadTextFileRequest::new)?.content)
    }

    /// A write names no version, so the text is checked just before it.
    fn apply(&self, edits: Vec<BufferEdit>) -> bool {
        let Some(folder) = self.folder.upgrade() else { return false };
        let workspace = folder.app.workspace();
        let rewrite = |edit: &BufferEdit| {
            let (version, text) = workspace.buffers.ask(&edit.uri)?;
            (version == edit.version).then(|| edit.applied_to(text))
        };
        let Some(texts) = edits.iter().map(rewrite).collect::<Option<Vec<_>>>() else { return false };
        edits.iter().zip(texts).all(|(BufferEdit { uri, version, .. }, text)| {
            let write = |session, file| acp::WriteTextFileRequest::new(session, file, text.clone());
            self.ask(uri, write).map(|_| workspace.buffers.change(uri, version + 1, [(None, text)])).is_some()
        })
    }

    /// ACP cannot ask for a save, but a client may have saved as it wrote.
    fn save(&self, path: &str, _: i32) -> bool {
        self.folder
            .upgrade()
            .is_some_and(|folder| folder.app.workspace().buffers.unsaved_text(path).is_none())
    }
}
