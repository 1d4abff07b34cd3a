//! How items, agents, changes and conflicts look to the client, live or replayed.

use std::collections::BTreeSet;

use super::acp::{self, SessionUpdate as Update};
use super::content::{self, code, fenced};
use super::folder::Folder;
use crate::protocol::method::{ChangeContent, Content};
use crate::protocol::*;

/// A diff carries both versions whole, so these bound one message.
const MAX_DIFFS: usize = 20;
const MAX_DIFFED_BYTES: usize = 512 << 10;

pub(super) fn chunk(id: ItemId, content: impl Into<acp::ContentBlock>) -> acp::ContentChunk {
    acp::ContentChunk::new(content.into()).message_id(acp::MessageId::new(id.to_string()))
}

pub(super) fn ending(succeeded: bool) -> acp::ToolCallStatus {
    if succeeded { acp::ToolCallStatus::Completed } else { acp::ToolCallStatus::Failed }
}

/// The tool call that made a change, if that is certain.
pub(super) fn call_of(change: &Change) -> Option<(ThreadId, ItemId)> {
    match change.authors[..] {
        [Author::Agent { thread_id, item_id, .. }] => Some((thread_id, item_id)),
        _ => None,
    }
}

impl Folder {
    /// The agent, if it is a child that has no session of its own.
    pub fn hidden_child(&self, thread: ThreadId) -> Option<Agent> {
        self.agent(thread).filter(|agent| !self.has_subagents && agent.parent_id.is_some())
    }

    /// The root sessions of `authors`, or else the one used last.
    pub fn audience(&self, authors: &[Author]) -> BTreeSet<ThreadId> {
        let roots = authors.iter().filter_map(|author| Some(self.agent(author.thread()?)?.root_id));
        let roots: BTreeSet<_> = roots.collect();
        if roots.is_empty() { self.state.lock().latest.into_iter().collect() } else { roots }
    }

    /// Words of warpweft's own. Some clients join messages, so they bring their own paragraph breaks.
    pub fn say(&self, session: ThreadId, markdown: &str) {
        self.send(
            session,
            Update::AgentMessageChunk(chunk(ItemId::generate(), format!("\n\n{markdown}\n\n"))),
        );
    }

    pub fn show_agent(&self, agent: Agent) {
        let before = self.state.lock().agents.insert(agent.thread_id, agent.clone());
        if before.is_none_or(|before| before.status != agent.status) {
            self.show_state(&agent, false);
        }
    }

    /// Announces a subagent, or its new state.
    pub fn show_state(&self, agent: &Agent, is_asking: bool) {
        let Some(parent) = agent.parent_id.filter(|_| self.has_subagents) else { return };
        let state = match agent.status {
            _ if is_asking => acp::StateUpdate::RequiresAction(acp::RequiresActionStateUpdate::new()),
            Status::Queued | Status::Running => acp::StateUpdate::Running(acp::RunningStateUpdate::new()),
            _ => acp::StateUpdate::Idle(acp::IdleStateUpdate::new()),
        };
        let update = acp::SubagentUpdate::new(agent.thread_id.to_string())
            .title(agent.path.to_string())
            .description(agent.role.clone())
            .capabilities(
                acp::SubagentSessionCapabilities::new().cancel(acp::SessionCancelCapabilities::new()),
            )
            .state(state);
        self.send(parent, Update::SubagentUpdate(update));
        if let (Status::Errored, Some(reason)) = (agent.status, &agent.reason) {
            self.say(agent.thread_id, &format!("Failed:\n{}", fenced(reason)));
        }
    }

    /// An item that is whole. Of a child without a session, only the tool calls show.
    pub async fn show_item(&self, thread: ThreadId, Item { id, body }: Item, changes: &[Change]) {
        match body {
            ItemBody::ToolCall(call) => {
                self.start_call(thread, id, &call);
                self.end_call(thread, id, &call, changes).await;
            }
            _ if self.hidden_child(thread).is_some() => {}
            ItemBody::UserMessage { text, images } => {
                self.send(thread, Update::UserMessageChunk(chunk(id, text)));
                for Image { media_type, data } in images {
                    let image = acp::ContentBlock::Image(acp::ImageContent::new(data, media_type));
                    self.send(thread, Update::UserMessageChunk(chunk(id, image)));
                }
            }
            ItemBody::Message { text, .. } => self.send(thread, Update::AgentMessageChunk(chunk(id, text))),
            ItemBody::Reasoning { text, .. } if !text.is_empty() => {
                self.send(thread, Update::AgentThoughtChunk(chunk(id, text)));
            }
            ItemBody::Mail(mail) if self.has_subagents => self.show_mail(thread, id, mail),
            ItemBody::Context { kind: ContextKind::Summary, text } if !text.is_empty() => {
                self.say(thread, "The history so far was replaced by a summary.");
            }
            _ => {}
        }
    }

    fn show_mail(&self, recipient: ThreadId, id: ItemId, mail: Mail) {
        let root = self.agent(recipient).map(|agent| agent.root_id);
        let is_author =
            |agent: &&Agent| Some(agent.root_id) == root && Some(&agent.path) == mail.author.as_ref();
        let author = self.state.lock().agents.values().filter(is_author).map(|agent| agent.thread_id).max();
        let message = acp::SessionMessage::new(id.to_string())
            .sender_session_id(author.map(|thread| acp::SessionId::new(thread.to_string())))
            .recipient_session_id(acp::SessionId::new(recipient.to_string()))
            .content(vec![acp::ContentBlock::from(mail.text)]);
        self.send(recipient, Update::SessionMessage(message));
    }

    pub fn start_call(&self, thread: ThreadId, id: ItemId, call: &ToolCall) {
        let mut call = content::tool_call(id.to_string(), call, &self.cwd);
        if let Some(child) = self.hidden_child(thread) {
            call.title = format!("{}: {}", child.path, call.title);
        }
        self.send(self.session_of(thread), Update::ToolCall(call));
    }

    pub fn update_call(&self, thread: ThreadId, id: String, fields: acp::ToolCallUpdateFields) {
        self.send(self.session_of(thread), Update::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields)));
    }

    pub async fn end_call(&self, thread: ThreadId, id: ItemId, call: &ToolCall, changes: &[Change]) {
        let mut content = self.diffs(changes).await;
        content.push(fenced(call.result()).into());
        let status = ending(!call.result().starts_with("Error:"));
        self.update_call(
            thread,
            id.to_string(),
            acp::ToolCallUpdateFields::new().status(status).content(content),
        );
    }

    /// Changes that belong to no running call.
    pub async fn show_changes(&self, session: ThreadId, title: String, changes: &[Change]) {
        let call = acp::ToolCall::new(ItemId::generate().to_string(), title)
            .kind(acp::ToolKind::Edit)
            .status(acp::ToolCallStatus::Completed)
            .content(self.diffs(changes).await);
        self.send(session, Update::ToolCall(call));
    }

    async fn diffs(&self, changes: &[Change]) -> Vec<acp::ToolCallContent> {
        let mut content = Vec::new();
        for change in changes.iter().take(MAX_DIFFS) {
            content.push(self.diff(&change.path, change.before, change.after).await);
        }
        if changes.len() > MAX_DIFFS {
            content.push(format!("`warpweft changes` shows the other {}.", changes.len() - MAX_DIFFS).into());
        }
        content
    }

    async fn diff(
        &self,
        path: &str,
        before: Option<Version>,
        after: Option<Version>,
    ) -> acp::ToolCallContent {
        // Few events can stand for much text.
        self.output.room().await;
        match (self.text(before).await, self.text(after).await) {
            (Some(old), Some(new)) => {
                acp::Diff::new(self.cwd.join(path), new).old_text(before.map(|_| old)).into()
            }
            _ => format!("{} has no diff: it is large, not UTF-8, or no longer stored.", code(path)).into(),
        }
    }

    async fn text(&self, version: Option<Version>) -> Option<String> {
        let Some(version) = version else { return Some(String::new()) };
        match self.app.call(ChangeContent { version }).await {
            Ok(Content::Text { text }) if text.len() <= MAX_DIFFED_BYTES => Some(text),
            _ => None,
        }
    }

    /// Clients fold tool calls away, so the conflict is also told in words.
    pub async fn show_conflict(&self, session: ThreadId, conflict: &Conflict) {
        let Conflict { id, path, base, current, proposed, ranges, .. } = conflict;
        let line = ranges.first().map(|range| range.start as u32 + 1);
        let call = acp::ToolCall::new(
            ItemId::generate().to_string(),
            content::one_line(&format!("Conflict {id} in {path}")),
        )
        .status(acp::ToolCallStatus::Failed)
        .locations(vec![acp::ToolCallLocation::new(self.cwd.join(path)).line(line)])
        .content(vec![
            "Current, in the file:".into(),
            self.diff(path, *base, *current).await,
            "Proposed, kept aside:".into(),
            self.diff(path, *base, *proposed).await,
        ]);
        self.send(session, Update::ToolCall(call));
        self.say(
            session,
            &format!(
                "**Conflict {id}** in {}. {}. Settle it with `/resolve {id} current` or `/resolve {id} proposed`.",
                code(path),
                conflict.summary()
            ),
        );
    }
}
