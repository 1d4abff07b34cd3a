//! Threads, their turns, and their place in a tree.

use super::{AgentPath, ApprovalId, Effort, ThreadId, Timestamp, TurnId, wire};

wire! {
    pub struct Thread {
        pub id: ThreadId,
        /// The name it was given, or else the start of its first input.
        pub name: Option<String>,
        /// `provider/model`, or null for the configured one.
        pub model: Option<String>,
        /// Null for the configured one.
        pub effort: Option<Effort>,
        pub status: Status,
        pub ephemeral: bool,
        pub created_at: Timestamp,
        /// When its latest turn started.
        pub updated_at: Timestamp,
    }

    /// A thread as a member of its tree.
    pub struct Agent {
        pub thread_id: ThreadId,
        pub root_id: ThreadId,
        /// Null for the root.
        pub parent_id: Option<ThreadId>,
        pub path: AgentPath,
        /// For display only.
        pub nickname: String,
        pub role: String,
        pub status: Status,
        /// Why it is `interrupted` or `errored`.
        pub reason: Option<String>,
        /// Whether its history is in this process's memory.
        pub loaded: bool,
        pub edge: Edge,
        pub unread_mail: usize,
        /// Over all its turns.
        pub usage: Usage,
    }

    #[derive(Copy, Eq)]
    pub enum Status {
        /// No turn yet.
        Idle,
        /// Waiting for an execution slot.
        Queued,
        Running,
        Completed,
        /// Stopped by someone, by the token budget or by a crash. It sends no result.
        Interrupted,
        Errored,
        /// Closed, by itself or with an ancestor.
        Shutdown,
    }

    /// The link from a child to its parent.
    #[derive(Copy, Eq)]
    pub enum Edge {
        Open,
        Closed,
    }

    pub struct Turn {
        pub id: TurnId,
        /// `queued`, `running`, `completed`, `interrupted` or `errored`.
        pub status: Status,
        /// Why it is `interrupted` or `errored`.
        pub reason: Option<String>,
        pub usage: Usage,
    }

    /// Tokens, as the provider counted them.
    #[derive(Copy, Default)]
    pub struct Usage {
        /// Cached ones included.
        pub input_tokens: u64,
        pub cached_input_tokens: u64,
        pub output_tokens: u64,
    }

    /// A command that waits for the user's leave.
    pub struct Approval {
        pub id: ApprovalId,
        pub thread_id: ThreadId,
        pub agent_path: AgentPath,
        pub command: String,
        pub reason: String,
    }

    #[derive(Copy, Eq)]
    pub enum Decision {
        Allow,
        /// Allow it, and from now on the same command, asked for the same reason, by any agent of this tree.
        Always,
        Deny,
    }
}

impl Status {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Interrupted => "interrupted",
            Self::Errored => "errored",
            Self::Shutdown => "shutdown",
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
