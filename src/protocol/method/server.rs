//! The `server/*`, `model/*` and `approval/*` methods.

use crate::protocol::*;

wire! {
    /// Lists the approvals that wait for an answer, oldest first.
    #[derive(Default)]
    pub struct ApprovalList {
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Asks each usable provider for its models, and lists them in order of id.
    #[derive(Default)]
    pub struct ModelList {
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Describes this process.
    pub struct ServerStatus {}

    /// Examines the sandbox, attribution, watch limits and database. It reads the whole database.
    pub struct ServerCheck {}

    pub struct Empty {}

    pub struct ApprovalAnswer {
        pub decision: Decision,
    }

    pub struct ServerState {
        pub version: String,
        pub workspace: String,
        /// The default model, as `provider/model`.
        pub model: Option<String>,
        /// Whether the workspace's own config may set whatever the user's can.
        pub trusted: bool,
        /// The SQLite file.
        pub database: String,
        /// Threads whose history is in memory.
        pub loaded_threads: usize,
        /// Execution slots held by children, over all trees.
        pub slots_in_use: usize,
        /// Turns that wait for a slot.
        pub queued_turns: usize,
        /// What confines commands: `namespaces` (with Landlock), `landlock` alone, `none`, or `off` by the config.
        pub sandbox: String,
        /// How the author of a command's writes is found: `observed` or `supervised`.
        pub attribution: String,
        /// `starting`, `watching`, or `polling` when the system has no watches left.
        pub watcher: String,
    }
}
