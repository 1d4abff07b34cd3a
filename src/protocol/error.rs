//! The one error type: a stable kind for programs, and a message that names the cause for people.

use super::wire;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

wire! {
    /// The `data.kind` of a JSON-RPC error.
    #[derive(Copy, Eq)]
    pub enum ErrorKind {
        /// The frame or its JSON cannot be read.
        Parse,
        /// The message is no JSON-RPC request, is too large, or comes at the wrong time.
        InvalidRequest,
        MethodNotFound,
        InvalidParams,
        NotInitialized,
        Cancelled,
        /// The config, or the environment it names, needs a fix.
        Config,
        NotFound,
        /// The agent's state does not allow this: it is closed, running, or not running.
        WrongState,
        /// Another process owns the tree.
        OwnedElsewhere,
        /// A limit of the tree is reached.
        Limit,
        /// Other work is in the way, so nothing was written.
        Conflict,
        /// A file cannot be read or written.
        File,
        /// The database is full, damaged or too new.
        Storage,
        /// The model's provider failed or refused.
        Provider,
        /// The prompt is too long for the model.
        ContextOverflow,
        Internal,
    }
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }

    /// The JSON-RPC or LSP error code.
    pub fn code(self) -> i32 {
        match self {
            Self::Parse => -32700,
            Self::InvalidRequest => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams => -32602,
            Self::Internal => -32603,
            Self::NotInitialized => -32002,
            Self::Cancelled => -32800,
            _ => -32803,
        }
    }
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        ErrorKind::InvalidParams.because(message)
    }

    pub fn file(path: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        ErrorKind::File.because(format!("{path}: {cause}"))
    }
}
