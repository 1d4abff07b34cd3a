//! What a thread's history is made of. Items are stored in this same form.

use super::{AgentPath, Image, ItemId, wire};

wire! {
    pub struct Item {
        pub id: ItemId,
        #[serde(flatten)]
        pub body: ItemBody,
    }

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum ItemBody {
        /// What the user wrote.
        UserMessage {
            text: String,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            images: Vec<Image>,
        },
        /// What the runtime told the agent.
        Context { kind: ContextKind, text: String },
        Mail(Mail),
        /// What the model said: its final answer, or commentary between tool calls.
        Message { text: String, is_final: bool },
        Reasoning {
            text: String,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            opaque: Option<Opaque>,
        },
        ToolCall(ToolCall),
    }

    #[derive(Copy, Eq)]
    pub enum ContextKind {
        /// The folder, system and rules that the agent works under.
        Environment,
        /// The `AGENTS.md` of a folder that the agent has come to.
        Instructions,
        /// Stands in for the history before it. One with no text is a compaction that was given up.
        Summary,
        /// Who a child is, and where its answer goes.
        Identity,
        /// Something that happened meanwhile, such as a change to a file that the agent read.
        Notice,
    }

    /// A call and its result are one item, so no history holds one without the other.
    pub struct ToolCall {
        /// The provider's id for the call.
        pub call_id: String,
        pub name: String,
        /// JSON text as the model wrote it, which may be invalid.
        pub arguments: String,
        /// Null until the call ends, and for good if the process died first. A failure starts with `Error:`.
        pub output: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub opaque: Option<Opaque>,
    }

    /// Data that goes back unchanged to the model that made it, and to no other.
    pub struct Opaque {
        /// The model, as `provider/model`.
        pub origin: String,
        /// JSON text.
        pub data: String,
    }

    pub struct Mail {
        pub kind: MailKind,
        /// Null when the user or the runtime wrote it.
        pub author: Option<AgentPath>,
        pub from_user: bool,
        pub recipient: AgentPath,
        /// Whether it wakes an idle recipient.
        pub trigger_turn: bool,
        pub text: String,
    }

    #[derive(Copy, Eq)]
    pub enum MailKind {
        /// A child's first task.
        Spawn,
        Message,
        /// A further task.
        Followup,
        /// How a child's turn ended.
        Result,
    }

    /// One part of what the user sends.
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Input {
        Text { text: String },
        /// Points the agent at a file.
        File { path: String },
        /// Lines selected in an editor, counted from 1.
        Selection { path: String, start_line: u32, end_line: u32, text: String },
        Image(Image),
    }
}

impl Item {
    pub fn new(body: ItemBody) -> Self {
        Self { id: ItemId::generate(), body }
    }

    pub fn context(kind: ContextKind, text: impl Into<String>) -> Self {
        Self::new(ItemBody::Context { kind, text: text.into() })
    }
}

impl ToolCall {
    /// The result that the model is given.
    pub fn result(&self) -> &str {
        self.output.as_deref().unwrap_or(
            "Error: outcome unknown. warpweft stopped before this call returned, and did not run it again. \
             Check whether it took effect before you repeat it.",
        )
    }
}

impl Mail {
    /// The plain text that the model is given.
    pub fn for_model(&self) -> String {
        let kind = match self.kind {
            MailKind::Spawn | MailKind::Followup => "Task",
            MailKind::Message => "Message",
            MailKind::Result => "Result",
        };
        format!("[{kind} from {}]\n{}", self.sender(), self.text)
    }

    pub fn sender(&self) -> &str {
        self.author.as_ref().map_or(if self.from_user { "the user" } else { "warpweft" }, AgentPath::as_str)
    }
}
