//! Every request beyond LSP's own. A method is its params type, which knows its name and result.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::*;

pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

/// Calls `$apply!` with the table of requests that a client may send: `"name": Params => Result,`.
#[macro_export]
macro_rules! client_methods {
    ($apply:ident) => {
        $apply! {
            "thread/start": ThreadStart => ThreadResult,
            "thread/list": ThreadList => Page<Thread>,
            "thread/resume": ThreadResume => ResumedThread,
            "thread/read": ThreadRead => Page<Item>,
            "thread/fork": ThreadFork => ThreadResult,
            "thread/compact": ThreadCompact => TurnResult,
            "thread/rename": ThreadRename => ThreadResult,
            "thread/delete": ThreadDelete => Empty,
            "turn/start": TurnStart => TurnResult,
            "turn/steer": TurnSteer => TurnResult,
            "turn/interrupt": TurnInterrupt => Empty,
            "agent/list": AgentList => Page<Agent>,
            "agent/read": AgentRead => AgentResult,
            "agent/spawn": AgentSpawn => AgentResult,
            "agent/send": AgentSend => Sent,
            "agent/unload": AgentUnload => AgentResult,
            "agent/close": AgentClose => AgentResult,
            "agent/resume": AgentResume => AgentResult,
            "change/list": ChangeList => Page<Change>,
            "change/content": ChangeContent => Content,
            "change/undo": ChangeUndo => Changes,
            "change/restore": ChangeRestore => Changes,
            "change/prune": ChangePrune => Pruned,
            "conflict/list": ConflictList => Page<Conflict>,
            "conflict/resolve": ConflictResolve => Changes,
            "approval/list": ApprovalList => Page<Approval>,
            "model/list": ModelList => ModelPage,
            "server/status": ServerStatus => ServerState,
            "server/check": ServerCheck => Checkup,
        }
    };
}

/// Calls `$apply!` with the table of requests that the server may send.
#[macro_export]
macro_rules! server_methods {
    ($apply:ident) => {
        $apply! {
            "approval/request": Approval => ApprovalAnswer,
            "buffer/save": BufferSave => Option<BufferSaved>,
        }
    };
}

macro_rules! implement {
    ($($name:literal: $params:ty => $result:ty,)*) => {$(
        impl Method for $params {
            const NAME: &'static str = $name;
            type Result = $result;
        }
    )*};
}
client_methods!(implement);
server_methods!(implement);

wire! {
    /// Starts a root thread.
    #[derive(Default)]
    pub struct ThreadStart {
        /// `provider/model`.
        pub model: Option<String>,
        /// Without it, the config's `reasoning_effort`.
        pub effort: Option<Effort>,
        /// Store no history, mail or edges. Changes to files are still recorded.
        #[serde(default)]
        pub ephemeral: bool,
    }

    /// Lists the stored root threads of this workspace, newest first.
    #[derive(Default)]
    pub struct ThreadList {
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Takes ownership of a stored tree and registers its open agents. Loads no history.
    pub struct ThreadResume {
        pub thread_id: ThreadId,
    }

    /// Lists a thread's own history. What a child inherited is in its ancestors' histories.
    pub struct ThreadRead {
        pub thread_id: ThreadId,
        #[serde(default)]
        pub newest_first: bool,
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Starts a new root thread with this thread's history, and none of its children or mail.
    pub struct ThreadFork {
        pub thread_id: ThreadId,
    }

    /// Replaces a thread's history with a summary: before the next step of its turn, or in a turn of its own.
    pub struct ThreadCompact {
        pub thread_id: ThreadId,
    }

    /// Names a thread.
    pub struct ThreadRename {
        pub thread_id: ThreadId,
        pub name: String,
    }

    /// Stops a root's tree and deletes its threads and mail. Its changes stay in the ledger.
    pub struct ThreadDelete {
        pub thread_id: ThreadId,
    }

    /// Starts a turn of any agent that has none. Returns once the input is stored.
    pub struct TurnStart {
        pub thread_id: ThreadId,
        pub input: Vec<Input>,
        /// The thread's model from now on.
        pub model: Option<String>,
        /// The thread's effort from now on.
        pub effort: Option<Effort>,
        /// Nothing may be written in this turn, or by the agents it starts.
        #[serde(default)]
        pub read_only: bool,
        /// Every result wakes its parent, for a client that runs the tree until it is quiet.
        #[serde(default)]
        pub wake_parents: bool,
    }

    /// Adds input to the running turn, which reads it at its next step.
    pub struct TurnSteer {
        pub thread_id: ThreadId,
        pub input: Vec<Input>,
    }

    /// Ends the agent's turn, if it has one. Returns once it has ended.
    pub struct TurnInterrupt {
        pub thread_id: ThreadId,
        /// End the turns of all its descendants too.
        #[serde(default)]
        pub subtree: bool,
    }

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

    /// Lists changes, newest first.
    #[derive(Default)]
    pub struct ChangeList {
        pub path: Option<String>,
        /// Only those that this agent made, or may have made.
        pub thread_id: Option<ThreadId>,
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Returns the bytes of a version.
    pub struct ChangeContent {
        pub version: Version,
    }

    /// Removes one change, one batch, one turn or one agent's work, and keeps everyone else's.
    #[derive(Default)]
    pub struct ChangeUndo {
        pub change_id: Option<ChangeId>,
        pub batch_id: Option<ChangeId>,
        pub thread_id: Option<ThreadId>,
        pub turn_id: Option<TurnId>,
    }

    /// Writes a stored version to a path. What it replaces is stored first.
    pub struct ChangeRestore {
        pub path: String,
        pub version: Version,
    }

    /// Deletes old versions that nothing needs.
    #[derive(Default)]
    pub struct ChangePrune {
        /// 30 by default.
        pub max_age_days: Option<u32>,
        /// 2 GiB by default.
        pub max_bytes: Option<u64>,
    }

    /// Lists the open conflicts, oldest first.
    #[derive(Default)]
    pub struct ConflictList {
        #[serde(flatten)]
        pub page: PageParams,
    }

    /// Settles a conflict. If its lines changed again, refreshes it and fails with kind `conflict`.
    pub struct ConflictResolve {
        pub conflict_id: ConflictId,
        pub choice: Choice,
        /// For `custom`: the whole file, based on `current`.
        pub text: Option<String>,
    }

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

    /// Asks the editor to save a buffer that an edit was applied to.
    pub struct BufferSave {
        pub uri: String,
        pub version: i32,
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

    pub struct Empty {}

    pub struct ThreadResult {
        pub thread: Thread,
    }

    pub struct ResumedThread {
        pub thread: Thread,
        /// Its open descendants.
        pub agents: Vec<Agent>,
    }

    pub struct TurnResult {
        pub turn: Turn,
    }

    pub struct AgentResult {
        pub agent: Agent,
        /// Its own and that of all its descendants.
        pub subtree_usage: Usage,
    }

    pub struct Sent {
        pub mail_id: ItemId,
    }

    #[serde(untagged)]
    pub enum Content {
        Text { text: String },
        /// When the bytes are not UTF-8.
        Binary { base64: String },
    }

    pub struct Changes {
        pub changes: Vec<Change>,
    }

    pub struct Pruned {
        pub changes_removed: usize,
        pub versions_removed: usize,
        /// The compressed size of the versions that remain.
        pub bytes_kept: u64,
    }

    pub struct ApprovalAnswer {
        pub decision: Decision,
    }

    /// A null result also means saved.
    pub struct BufferSaved {
        pub saved: Option<bool>,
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
