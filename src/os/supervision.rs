//! What a supervisor is told of a command's calls. Each call goes ahead when the supervisor returns.

use std::fs::File;
use std::path::{Path, PathBuf};

/// The system uses a process number again, but never with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessId {
    pub number: u32,
    pub started: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stream {
    /// A pipe or a socket, by its inode.
    Pipe(u64),
    File(PathBuf),
}

/// The process that makes a call.
pub struct Caller {
    pub id: ProcessId,
    /// Its program and the start of its arguments.
    pub arguments: Vec<String>,
    pub input: Option<Stream>,
    pub output: Option<Stream>,
    /// Its parent, if that gave it an input of its own and so may be the one to write it.
    pub fed_by: Option<ProcessId>,
    /// Its parent, if that gave it an output of its own and so may be the one to read it.
    pub captured_by: Option<ProcessId>,
}

/// A call that may change a file. No path has a symlink among its folders.
pub enum PausedWrite {
    Open { path: PathBuf, mode: OpenMode },
    Remove(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
}

#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    /// The file is emptied or made, with exactly the flags of a shell's `>`.
    Replace,
    /// It is written in any other way that does not read it.
    Overwrite,
    Append,
    /// The file keeps its content, and can be read too.
    Update,
}

impl PausedWrite {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        match self {
            Self::Open { path, .. } | Self::Remove(path) => [Some(path), None],
            Self::Rename { from, to } => [Some(from), Some(to)],
        }
        .into_iter()
        .flatten()
        .map(PathBuf::as_path)
    }
}

pub trait Supervisor: Send {
    /// A process is seen for the first time, or is about to start another program.
    fn connect(&mut self, _caller: &Caller) {}

    /// Whether a read of this absolute path is worth a closer look. Most are of the system's files.
    fn follows(&mut self, _path: &Path) -> bool {
        false
    }

    /// The path exists, and has no symlink in it.
    fn read(&mut self, _caller: &Caller, _path: &Path) {}

    /// An open file that is returned becomes the result of the call, which is then not made.
    fn write(&mut self, caller: &Caller, write: &PausedWrite) -> Option<File>;
}
