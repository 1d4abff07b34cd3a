//! The `thread/*` and `turn/*` methods.

use crate::protocol::*;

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
}
