//! Changes to files, their authors, and conflicts between them.

use std::collections::HashSet;
use std::fmt;

use super::{AgentPath, ChangeId, ConflictId, ItemId, ThreadId, Timestamp, TurnId, Version, wire};

wire! {
    pub struct Change {
        pub id: ChangeId,
        /// The id of the first change made together with this one: one patch, undo or branch switch.
        pub batch_id: ChangeId,
        pub path: String,
        /// Null when the file did not exist.
        pub before: Option<Version>,
        /// Null when the file was deleted.
        pub after: Option<Version>,
        /// One author, or the candidates when it cannot be known.
        pub authors: Vec<Author>,
        pub cause: Cause,
        pub at: Timestamp,
    }

    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum Author {
        Agent {
            agent_path: AgentPath,
            thread_id: ThreadId,
            turn_id: TurnId,
            /// The tool call.
            item_id: ItemId,
        },
        /// The user, through an editor or a request.
        User,
        /// Some other program.
        External,
    }

    #[derive(Copy, Eq)]
    pub enum Cause {
        /// A file tool.
        Tool,
        /// An agent's command.
        Command,
        /// Work that a command dropped was put back.
        MergeBack,
        /// A write seen on disk.
        Write,
        /// Typing in an unsaved buffer, recorded because a write builds on it.
        Buffer,
        /// An unsaved buffer was closed.
        Discard,
        BranchSwitch,
        /// A write before the first baseline reached the file: what it replaced is unknown.
        FirstSeen,
        Undo,
        Restore,
        Resolve,
    }

    pub struct Conflict {
        pub id: ConflictId,
        pub path: String,
        pub kind: ConflictKind,
        /// The author of `proposed`, then those of `current`.
        pub authors: Vec<Author>,
        /// The clashing lines of `current`. Empty when the whole file clashes.
        pub ranges: Vec<LineRange>,
        /// The version that both sides started from.
        pub base: Option<Version>,
        /// The file when the conflict was opened or last refreshed.
        pub current: Option<Version>,
        /// The version that is not in the file.
        pub proposed: Option<Version>,
        pub opened_at: Timestamp,
    }

    #[derive(Copy, Eq)]
    pub enum ConflictKind {
        /// A write clashed with newer work and was not made.
        Refused,
        /// A write that stays replaced lines its author had not seen.
        Overwritten,
    }

    /// Lines counted from 0; `end` is not included.
    #[derive(Copy, Eq)]
    pub struct LineRange {
        pub start: usize,
        pub end: usize,
    }

    #[derive(Copy, Eq)]
    pub enum Choice {
        Current,
        Proposed,
        Custom,
    }
}

impl Author {
    pub fn thread(&self) -> Option<ThreadId> {
        match self {
            Self::Agent { thread_id, .. } => Some(*thread_id),
            Self::User | Self::External => None,
        }
    }

    /// The tool call.
    pub fn item(&self) -> Option<ItemId> {
        match self {
            Self::Agent { item_id, .. } => Some(*item_id),
            Self::User | Self::External => None,
        }
    }

    /// The first of each name.
    pub fn distinct<'a>(authors: impl IntoIterator<Item = &'a Author>) -> Vec<Author> {
        let mut names = HashSet::new();
        authors.into_iter().filter(|author| names.insert(author.to_string())).cloned().collect()
    }

    /// The distinct names of `authors`, joined by `separator`.
    pub fn names<'a>(authors: impl IntoIterator<Item = &'a Author>, separator: &str) -> String {
        Vec::from_iter(Self::distinct(authors).iter().map(Self::to_string)).join(separator)
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Agent { agent_path, .. } => agent_path.as_str(),
            Self::User => "the user",
            Self::External => "an outside program",
        })
    }
}

impl Conflict {
    /// One sentence that names both sides.
    pub fn summary(&self) -> String {
        let (proposer, others) = self.authors.split_at(self.authors.len().min(1));
        let (proposer, others) = (Author::names(proposer, ""), Author::names(others, " and "));
        match self.kind {
            ConflictKind::Refused => format!("An edit by {proposer} clashes with a change by {others}"),
            ConflictKind::Overwritten => format!("Work by {proposer} was overwritten by {others}"),
        }
    }
}
