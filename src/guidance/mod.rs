//! What people write for agents: `AGENTS.md` files, roles and skills.
//!
//! Files are read when needed, so an edit takes effect at the next turn. A broken one is left out,
//! and the user is told once.

mod document;
mod instructions;
mod roles;
mod skills;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use roles::{DEFAULT_ROLE, Role};
pub use skills::Skill;

use crate::config::Home;
use crate::outbox::Outbox;
use crate::protocol::{Error, Result};
use crate::repository;
use crate::workspace::Workspace;

pub struct Guidance {
    home: Home,
    workspace: Arc<Workspace>,
    is_trusted: bool,
    outbox: Outbox,
}

/// A folder to look in.
struct Place {
    folder: PathBuf,
    /// The repository's files come from whoever wrote it, so their symlinks may not lead out of it.
    is_repository: bool,
}

impl Guidance {
    pub fn new(home: Home, workspace: Arc<Workspace>, is_trusted: bool, outbox: Outbox) -> Self {
        Self { home, workspace, is_trusted, outbox }
    }

    fn work_tree(&self) -> &Path {
        let root = self.workspace.root();
        repository::work_tree(root).unwrap_or(root)
    }

    fn read(&self, file: &Path, is_repository: bool) -> Result<String> {
        let real = dunce::canonicalize(file).map_err(|cause| Error::file(file.display(), cause))?;
        let is_hidden = self.workspace.folder.hidden.iter().any(|hidden| real.starts_with(hidden));
        if is_repository && (is_hidden || !real.starts_with(self.work_tree())) {
            return Err(Error::file(file.display(), "is a symlink that leads out of the repository"));
        }
        document::read_text(&real).map_err(|cause| Error::file(file.display(), cause))
    }

    /// `None`, with a warning the first time, for something that could not be loaded.
    fn usable<T>(&self, loaded: Result<T>) -> Option<T> {
        loaded.inspect_err(|error| self.outbox.warn_once(format!("{error}. It is left out."))).ok()
    }
}

/// The entries of a folder, in order of name. A missing folder has none.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    paths
}

/// The file `STEM.md` in a folder, in the letter cases that people give it.
fn markdown_file(folder: &Path, stem: &str) -> Option<PathBuf> {
    let (first, rest) = stem.split_at(1);
    let names = [
        format!("{stem}.md"),
        format!("{}.md", stem.to_lowercase()),
        format!("{first}{}.md", rest.to_lowercase()),
        format!("{stem}.MD"),
    ];
    names.into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}
