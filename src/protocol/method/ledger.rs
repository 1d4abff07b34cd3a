//! The `change/*`, `replacement/*`, `conflict/*` and `buffer/*` methods.

use crate::protocol::*;

wire! {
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

    /// Lists the open replacements, newest first.
    #[derive(Default)]
    pub struct ReplacementList {
        pub path: Option<String>,
        /// Only those that this agent made, or whose lines are its own.
        pub thread_id: Option<ThreadId>,
        #[serde(flatten)]
        pub page: PageParams,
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

    /// Asks the editor to save a buffer that an edit was applied to.
    pub struct BufferSave {
        pub uri: String,
        pub version: i32,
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

    /// A null result also means saved.
    pub struct BufferSaved {
        pub saved: Option<bool>,
    }
}
