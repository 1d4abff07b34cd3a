//! Ollama drops the start of a prompt that is too long for its window, and does not say so. This finds out.

use std::sync::atomic::Ordering::Relaxed;

use super::failure::Failure;
use super::overflow::Overflow;
use super::{Model, Request};
use crate::protocol::ItemBody;

/// No prompt is shorter, so a server that reports fewer tokens does not count them.
const FEWEST_TOKENS: u64 = 32;

impl Model {
    /// Fails if the server is Ollama, and the `read` tokens that it counted are not the whole prompt.
    pub(super) async fn check_prompt_was_read(
        &self,
        request: &Request<'_>,
        read: u64,
    ) -> Result<(), Failure> {
        if read < FEWEST_TOKENS || !self.endpoint.may_be_ollama.load(Relaxed) {
            return Ok(());
        }
        let Some(window) = self.loaded_window().await else { return Ok(()) };
        self.endpoint.windows.insert(self.name().into(), window);
        if !was_truncated(self.prompt_bytes(request), read, window) {
            return Ok(());
        }
        let cause =
            format!("the prompt does not fit Ollama's window of {window} tokens, so it read only a part");
        Err(Failure::overflow(cause, Overflow { window: Some(window) })
            .advise("Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, or raise the model's num_ctx"))
    }

    /// Asked after each response, because the user may restart Ollama with another window.
    async fn loaded_window(&self) -> Option<u64> {
        let answer = self.endpoint.get("../api/ps").await.unwrap_or_default();
        let Some(loaded) = answer["models"].as_array() else {
            self.endpoint.may_be_ollama.store(false, Relaxed);
            return None;
        };
        let name = self.name.split_once('/')?.1;
        let names = [name.into(), format!("{name}:latest")];
        let is_named = |known: &str| names.iter().any(|name| name.eq_ignore_ascii_case(known));
        let model = loaded.iter().find(|model| model["name"].as_str().is_some_and(is_named))?;
        model["context_length"].as_u64().filter(|&tokens| tokens > 0)
    }

    /// Without reasoning, which most chat templates leave out.
    fn prompt_bytes(&self, request: &Request) -> u64 {
        let tools = request.tools.iter().map(|tool| tool.encoded(self.endpoint.format).len());
        let history = request.history.iter().map(|entry| match &entry.item().body {
            ItemBody::UserMessage { text, .. }
            | ItemBody::Context { text, .. }
            | ItemBody::Message { text, .. } => text.len(),
            ItemBody::Mail(mail) => mail.text.len(),
            ItemBody::ToolCall(call) => call.arguments.len() + call.result().len(),
            ItemBody::Reasoning { .. } => 0,
        });
        tools.chain(history).chain([request.instructions.len()]).sum::<usize>() as u64
    }
}

/// Ollama cuts one long message to fill the window, and drops whole messages from a long history.
/// A token is 3 to 5 bytes, so those show as a prompt that may not fit, with too few tokens for its size.
fn was_truncated(bytes: u64, read: u64, window: u64) -> bool {
    read.saturating_add(1) >= window || (bytes / 3 > window && bytes / 5 > read)
}
