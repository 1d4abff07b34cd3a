//! What it takes to start a command, on any system.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use serde::{Deserialize, Serialize};

use super::supervision::Supervisor;

/// What this system can do for commands.
pub struct Features {
    /// The error says why commands cannot be confined.
    pub sandbox: Result<(), String>,
    /// With them a sandbox has a private loopback, and can keep part of a writable folder read-only.
    pub namespaces: Result<(), String>,
    /// Whether a command's reads and writes can be paused.
    pub supervision: Result<(), String>,
}

/// What a confined command may do. It may read whatever is not hidden. Paths are canonical.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub writable: Vec<PathBuf>,
    /// Not writable even inside a writable folder, except for the writable folders in them.
    pub read_only: Vec<PathBuf>,
    /// Like `read_only`, but only with namespaces. The folders above them cannot be renamed.
    pub protected: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

#[derive(Default)]
pub struct Launch {
    pub script: String,
    pub folder: PathBuf,
    /// Variables to set, or with `None` to remove.
    pub environment: Vec<(String, Option<PathBuf>)>,
    /// Whether its stdin is a pipe, not empty.
    pub takes_input: bool,
    /// Whether its stderr has a pipe of its own.
    pub keeps_errors_apart: bool,
    pub bounds: Option<Bounds>,
    pub supervisor: Option<Box<dyn Supervisor>>,
}

pub struct Pipes {
    pub input: Option<tokio::process::ChildStdin>,
    /// Stdout, with stderr unless that is kept apart.
    pub output: tokio::process::ChildStdout,
    pub errors: Option<tokio::process::ChildStderr>,
}

impl Launch {
    /// The first process has its stderr tied to the server, so the script gets this pipe under another number.
    #[cfg(unix)]
    pub(super) fn pipe_errors(
        &mut self,
        command: &mut tokio::process::Command,
    ) -> std::io::Result<Option<tokio::process::ChildStderr>> {
        use rustix::io::{FdFlags, fcntl_setfd};
        use std::os::fd::{AsRawFd, OwnedFd};

        if !self.keeps_errors_apart {
            return Ok(None);
        }
        let (ours, theirs) = std::io::pipe()?;
        self.script = format!("exec 2>&{0} {0}>&-; {1}", theirs.as_raw_fd(), self.script);
        // SAFETY: the forked child makes one system call, and takes no lock.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&theirs, FdFlags::empty())?)) };
        tokio::process::ChildStderr::from_std(OwnedFd::from(ours).into()).map(Some)
    }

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
