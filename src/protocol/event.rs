//! What the server tells the client unasked.

use super::{
    Agent, AgentPath, Change, Conflict, Item, ItemId, Mail, Replacement, Status, ThreadId, Turn, TurnId, wire,
};

wire! {
    /// A notification. Each variant's name is its JSON-RPC method.
    #[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
    pub enum Event {
        /// A turn got its execution slot.
        #[serde(rename = "turn/started")]
        TurnStarted { thread_id: ThreadId, turn: Turn },
        /// A turn ended as `completed`, `interrupted` or `errored`.
        #[serde(rename = "turn/completed")]
        TurnCompleted { thread_id: ThreadId, turn: Turn },
        /// A model request failed and will be sent again.
        #[serde(rename = "turn/retrying")]
        TurnRetrying { thread_id: ThreadId, turn_id: TurnId, attempt: u32, delay_ms: u64, reason: String },
        /// A message or reasoning began to stream, or a tool call began to run.
        #[serde(rename = "item/started")]
        ItemStarted { thread_id: ThreadId, turn_id: TurnId, item: Item },
        /// More text of a message, of reasoning or of a command's output.
        #[serde(rename = "item/delta")]
        ItemDelta { thread_id: ThreadId, item_id: ItemId, text: String },
        /// An item is whole and stored. Input items come with no `item/started`.
        #[serde(rename = "item/completed")]
        ItemCompleted { thread_id: ThreadId, turn_id: TurnId, item: Item },
        /// A child joined the tree.
        #[serde(rename = "agent/spawned")]
        AgentSpawned(Agent),
        /// An agent's status, edge or residency changed.
        #[serde(rename = "agent/status")]
        AgentStatus(Agent),
        /// Mail was stored for `threadId`, or reached its history.
        #[serde(rename = "agent/mail")]
        AgentMail { thread_id: ThreadId, mail_id: ItemId, state: MailState, mail: Mail },
        /// A child's turn ended for good, and its result is in its parent's mailbox.
        #[serde(rename = "agent/result")]
        AgentResult {
            thread_id: ThreadId,
            path: AgentPath,
            parent_id: ThreadId,
            status: Status,
            text: String,
            files: Vec<String>,
        },
        /// No agent of this root's tree is running or queued any more.
        #[serde(rename = "thread/quiet")]
        ThreadQuiet { thread_id: ThreadId },
        /// Files changed. A change whose author is corrected later is sent again, under the same id.
        #[serde(rename = "change/recorded")]
        ChangeRecorded { changes: Vec<Change> },
        /// Changes replaced other authors' lines.
        #[serde(rename = "replacement/recorded")]
        ReplacementRecorded { replacements: Vec<Replacement> },
        /// A conflict was opened, or refreshed under the same id.
        #[serde(rename = "conflict/opened")]
        ConflictOpened { conflict: Conflict },
        /// A conflict was settled.
        #[serde(rename = "conflict/resolved")]
        ConflictResolved { conflict: Conflict },
        /// The baseline of the workspace is complete, and the watcher is on.
        #[serde(rename = "workspace/ready")]
        WorkspaceReady { files: usize },
        /// Something for the user to read, as in LSP. `type` is 1 for an error and 2 for a warning.
        #[serde(rename = "window/showMessage")]
        ShowMessage { r#type: u8, message: String },
    }

    #[derive(Copy, Eq)]
    pub enum MailState {
        Queued,
        Delivered,
    }
}

impl Event {
    pub fn warning(message: impl Into<String>) -> Self {
        Self::ShowMessage { r#type: 2, message: message.into() }
    }
}
