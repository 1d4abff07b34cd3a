//! The `agent/*` methods.

use crate::protocol::*;

wire! {
    /// Lists the descendants of an agent, in order of path.
    pub struct AgentList {
        pub thread_id: ThreadId,
        #[serde(default)]
        pub edges: Edges,
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Describes one agent, which may be a root.
    pub struct AgentRead {
        pub thread_id: ThreadId,
    }

    /// Starts a child of `threadId`, as `spawn_agent` does.
    pub struct AgentSpawn {
        pub thread_id: ThreadId,
        pub task_name: String,
        pub message: String,
        /// `none`, `all` (the default) or a number of turns.
        pub fork_turns: Option<ForkTurns>,
        pub agent_type: Option<String>,
        pub model: Option<String>,
        /// Globs of the files that the child may write.
        pub write_scope: Option<Vec<String>>,
        #[serde(default)]
        pub wake_parent: bool,
    }

    /// Sends mail, as `send_message` and `followup_task` do.
    pub struct AgentSend {
        /// The recipient; or, with `target`, the author.
        pub thread_id: ThreadId,
        /// The recipient's path, as the tools take it. Without it the mail is from the user.
        pub target: Option<String>,
        pub message: String,
        /// Make it a task that wakes the recipient.
        #[serde(default)]
        pub trigger_turn: bool,
    }

    /// Drops an idle agent's history from memory. For the root of a quiet tree, gives up the tree.
    pub struct AgentUnload {
        pub thread_id: ThreadId,
    }

    /// Closes a child's edge and shuts its descendants down.
    pub struct AgentClose {
        pub thread_id: ThreadId,
    }

    /// Reopens a closed child.
    pub struct AgentResume {
        pub thread_id: ThreadId,
    }

    #[derive(Copy, Default)]
    pub enum Edges {
        /// Only descendants reached through open edges.
        #[default]
        Open,
        All,
    }

    #[serde(untagged)]
    pub enum ForkTurns {
        Count(usize),
        Named(String),
    }

    pub struct AgentResult {
        pub agent: Agent,
        /// Its own and that of all its descendants.
        pub subtree_usage: Usage,
    }

    pub struct Sent {
        pub mail_id: ItemId,
    }
}
