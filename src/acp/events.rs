//! Passes a folder's events on as session updates, no faster than the client reads them.

use std::collections::HashMap;
use std::sync::Arc;

use super::content::fenced;
use super::folder::Folder;
use super::{acp, show};
use crate::outbox::{Outbox, Outgoing};
use crate::protocol::*;

/// How much of a running command's output shows. Each update replaces the one before.
const TAIL_BYTES: usize = 4 << 10;

/// An item that has started and not ended.
enum Live {
    /// A message or a thought, with what the client has of it.
    Text {
        update: fn(acp::ContentChunk) -> acp::SessionUpdate,
        sent: String,
    },
    Call {
        tail: String,
        changes: Vec<Change>,
    },
}

struct Follower {
    folder: Arc<Folder>,
    live: HashMap<ItemId, (ThreadId, Live)>,
    /// The latest turn of each child that shows as a tool call.
    turns: HashMap<ThreadId, TurnId>,
}

impl Folder {
    pub async fn follow(self: Arc<Self>, events: Outbox) {
        let mut follower = Follower { folder: self.clone(), live: HashMap::new(), turns: HashMap::new() };
        while let Some(messages) = events.take().await {
            for message in messages {
                match message {
                    Outgoing::Event(event) => follower.pass_on(event).await,
                    Outgoing::Approval(approval, answer) => self.ask(approval, answer),
                    Outgoing::Encoded(_) => {}
                }
            }
            self.room().await;
        }
    }
}

/// What a client that was `sent` part of an item lacks of the `whole`. A chunk cannot be taken back,
/// so a text that a retry worded differently comes again, as a message of its own.
fn missing_chunk(id: ItemId, sent: &str, whole: &str) -> Option<acp::ContentChunk> {
    let (id, text) = whole.strip_prefix(sent).map_or_else(|| (ItemId::generate(), whole), |rest| (id, rest));
    (!text.is_empty()).then(|| show::chunk(id, text.to_owned()))
}

impl Follower {
    async fn pass_on(&mut self, event: Event) {
        let folder = &self.folder;
        match event {
            Event::AgentSpawned(agent) | Event::AgentStatus(agent) => folder.show_agent(agent),
            Event::TurnStarted { thread_id, turn } => {
                if let Some(child) = folder.hidden_child(thread_id) {
                    self.turns.insert(thread_id, turn.id);
                    let call = acp::ToolCall::new(turn.id.to_string(), format!("Agent {}", child.path));
                    let call = call.kind(acp::ToolKind::Think).status(acp::ToolCallStatus::InProgress);
                    folder.send(child.root_id, acp::SessionUpdate::ToolCall(call));
                }
            }
            Event::TurnCompleted { thread_id, turn } => {
                self.live.retain(|_, (thread, _)| *thread != thread_id);
                if self.turns.get(&thread_id) == Some(&turn.id) {
                    let fields = acp::ToolCallUpdateFields::new()
                        .status(show::ending(turn.status == Status::Completed))
                        .content(turn.reason.as_deref().map(|reason| vec![fenced(reason).into()]));
                    folder.update_call(thread_id, turn.id.to_string(), fields);
                }
                folder.turn_ended(thread_id, turn);
            }
            Event::AgentResult { thread_id, text, .. } => {
                if let Some(turn) = self.turns.remove(&thread_id) {
                    let fields = acp::ToolCallUpdateFields::new().content(vec![text.into()]);
                    folder.update_call(thread_id, turn.to_string(), fields);
                }
            }
            Event::TurnRetrying { thread_id, reason, .. } if folder.hidden_child(thread_id).is_none() => {
                folder.say(
                    thread_id,
                    &format!("The model request failed, and is sent again:\n{}", fenced(&reason)),
                );
            }
            Event::ItemStarted { thread_id, item, .. } => self.start(thread_id, item),
            Event::ItemDelta { item_id, text, .. } => self.extend(item_id, text),
            Event::ItemCompleted { thread_id, item, .. } => match (self.live.remove(&item.id), &item.body) {
                (Some((_, Live::Call { changes, .. })), ItemBody::ToolCall(call)) => {
                    folder.end_call(thread_id, item.id, call, &changes).await;
                }
                (
                    Some((_, Live::Text { update, sent })),
                    ItemBody::Message { text, .. } | ItemBody::Reasoning { text, .. },
                ) => {
                    if let Some(chunk) = missing_chunk(item.id, &sent, text) {
                        folder.send(thread_id, update(chunk));
                    }
                }
                // The client has these already.
                (Some(_), _) | (_, ItemBody::UserMessage { .. }) => {}
                (None, _) => folder.show_item(thread_id, item, &[]).await,
            },
            Event::ChangeRecorded { changes } => self.credit(changes).await,
            Event::ReplacementRecorded { mut replacements } => {
                // An agent's own result says what it replaced, so only the user's lines are news here.
                replacements
                    .retain(|it| !it.was_seen && it.authors.iter().any(|author| author.thread().is_none()));
                let writers = Vec::from_iter(replacements.iter().flat_map(|it| it.writers.clone()));
                for summary in Replacement::summaries(&replacements) {
                    folder
                        .audience(&writers)
                        .into_iter()
                        .for_each(|session| folder.say(session, &format!("{summary}.")));
                }
            }
            Event::ConflictOpened { conflict } => {
                for session in folder.audience(&conflict.authors) {
                    folder.show_conflict(session, &conflict).await;
                }
            }
            Event::ConflictResolved { conflict } => {
                for session in folder.audience(&conflict.authors) {
                    folder.say(session, &format!("Conflict {} is settled.", conflict.id));
                }
            }
            Event::ShowMessage { message, .. } => {
                folder.audience(&[]).into_iter().for_each(|session| folder.say(session, &message));
            }
            Event::ThreadQuiet { thread_id } => folder.went_quiet(thread_id),
            Event::TurnRetrying { .. } | Event::AgentMail { .. } | Event::WorkspaceReady { .. } => {}
        }
    }

    fn start(&mut self, thread: ThreadId, item: Item) {
        let live = match &item.body {
            ItemBody::ToolCall(call) => {
                self.folder.state.lock().calls.insert(thread, item.id);
                self.folder.start_call(thread, item.id, call);
                Live::Call { tail: String::new(), changes: Vec::new() }
            }
            _ if self.folder.hidden_child(thread).is_some() => return,
            ItemBody::Reasoning { .. } => {
                Live::Text { update: acp::SessionUpdate::AgentThoughtChunk, sent: String::new() }
            }
            ItemBody::Message { .. } => {
                Live::Text { update: acp::SessionUpdate::AgentMessageChunk, sent: String::new() }
            }
            _ => return,
        };
        self.live.insert(item.id, (thread, live));
    }

    fn extend(&mut self, id: ItemId, text: String) {
        let Some((thread, live)) = self.live.get_mut(&id) else { return };
        match live {
            Live::Text { update, sent } => {
                sent.push_str(&text);
                self.folder.send(*thread, update(show::chunk(id, text)));
            }
            Live::Call { tail, .. } => {
                tail.push_str(&text);
                tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES)));
                let fields = acp::ToolCallUpdateFields::new().content(vec![fenced(tail).into()]);
                self.folder.update_call(*thread, id.to_string(), fields);
            }
        }
    }

    /// A change shows with its call. What a job wrote after its call ended gets a call of its own.
    async fn credit(&mut self, changes: Vec<Change>) {
        let mut late: HashMap<ThreadId, Vec<Change>> = HashMap::new();
        for change in changes {
            let Some((thread, item)) = show::call_of(&change) else { continue };
            match self.live.get_mut(&item) {
                Some((_, Live::Call { changes, .. })) => changes.push(change),
                _ => late.entry(thread).or_default().push(change),
            }
        }
        for (thread, changes) in late {
            let Some(agent) = self.folder.agent(thread) else { continue };
            let title = format!("Written by a command of {}", agent.path);
            self.folder.show_changes(self.folder.session_of(thread), title, &changes).await;
        }
    }
}
