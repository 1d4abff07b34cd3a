//! What it takes to start a command, on any system.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use serde::{Deserialize, Serialize};

/// What this system can do for commands.
pub struct Features {
    /// The error says why commands cannot be confined.
    pub sandbox: Result<(), String>,
    /// With them a sandbox has a private loopback, and can keep part of a writable folder read-only.
    pub namespaces: Result<(), String>,
    /// Whether a command's writes can be paused.
    pub supervision: Result<(), String>,
}

/// What a confined command may do. It may read whatever is not hidden. Paths are canonical.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub writable: Vec<PathBuf>,
    /// Not writable even inside a writable folder.
    pub read_only: Vec<PathBuf>,
    /// Like `read_only`, but only with namespaces. The folders above them cannot be renamed.
    pub protected: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

/// A write that a command is about to make. It goes ahead when the supervisor returns.
pub struct PausedWrite {
    /// With no symlink among its folders.
    pub path: PathBuf,
    pub by_git: bool,
}

pub type Supervisor = Box<dyn FnMut(PausedWrite) + Send>;

#[derive(Default)]
pub struct Launch {
    pub script: String,
    pub folder: PathBuf,
    /// Variables to set, or with `None` to remove.
    pub environment: Vec<(String, Option<PathBuf>)>,
    /// Whether its stdin is a pipe, not empty.
    pub takes_input: bool,
    pub bounds: Option<Bounds>,
    pub supervisor: Option<Supervisor>,
}

pub struct Pipes {
    pub input: Option<tokio::process::ChildStdin>,
    /// Stdout and stderr together.
    pub output: tokio::process::ChildStdout,
}

impl Launch {
    pub(super) fn configure(&self, command: &mut tokio::process::Command) {
        command.current_dir(&self.folder).stdout(Stdio::piped());
        command.stdin(if self.takes_input { Stdio::piped() } else { Stdio::null() });
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// As a shell reports it: 128 and the number of the signal, for a process that one killed.
pub(super) fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(128)
}
