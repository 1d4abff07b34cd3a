//! Passes a supervised command's calls on to the workspace, with what its text and its programs' names tell.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::policy::{Script, git_program};
use crate::os::{Caller, OpenMode, PausedWrite, Supervisor};
use crate::workspace::Pauses;

type Witness = Box<dyn Fn(&Path) + Send>;

pub(super) struct CommandSupervisor {
    pub pauses: Pauses,
    pub script: Arc<Script>,
    /// What the sandbox keeps the command from writing inside the workspace.
    pub protected: Vec<PathBuf>,
    /// Is told of every path that the command may write.
    pub witness: Option<Witness>,
}

impl CommandSupervisor {
    /// Whether the command's own shell opens `path` for a program that is known to write it from start to end.
    fn is_streamed(&self, caller: &Caller, path: &Path) -> bool {
        // A long argument is cut short, perhaps within a character.
        let is_own =
            |text: &str| self.script.text.starts_with(text.trim_end_matches(char::REPLACEMENT_CHARACTER));
        matches!(&caller.arguments[..], [program, _, text] if program == "bash" && is_own(text))
            && self.script.streamed.iter().any(|target| path.ends_with(target.trim_start_matches("./")))
            && !self.protected.iter().any(|protected| path.starts_with(protected))
    }
}

impl Supervisor for CommandSupervisor {
    fn connect(&mut self, caller: &Caller) {
        self.pauses.connect(caller);
    }

    fn follows(&mut self, path: &Path) -> bool {
        self.pauses.follows(path)
    }

    fn read(&mut self, caller: &Caller, path: &Path) {
        self.pauses.before_read(caller.id, git_program(&caller.arguments), path);
    }

    fn write(&mut self, caller: &Caller, write: &PausedWrite) -> Option<File> {
        if let Some(witness) = &self.witness {
            write.paths().for_each(witness);
        }
        let is_streamed = matches!(write, PausedWrite::Open { path, mode: OpenMode::Replace } if self.is_streamed(caller, path));
        self.pauses.before_write(caller.id, git_program(&caller.arguments), write, is_streamed)
    }
}
