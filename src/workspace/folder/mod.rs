//! The folder itself: which paths belong to it, how its files are read and replaced, and what git has of them.

pub mod disk;
pub mod git;
pub mod ignores;
mod paths;

use std::path::PathBuf;

use parking_lot::Mutex;

use crate::config::Home;

pub struct Folder {
    /// Canonical.
    pub root: PathBuf,
    /// What agents may never read: the product's own folders, and the user's credentials.
    pub hidden: Vec<PathBuf>,
    /// Those of them that lie in the workspace folder. They are no part of the workspace.
    private: Vec<PathBuf>,
    ignores: Mutex<Option<ignore::IncrementalIgnore>>,
}

impl Folder {
    /// `root` is canonical. The home's folders must exist by now, or a symlink above them would not be followed.
    pub(super) fn new(root: PathBuf, home: &Home) -> Self {
        let real = |path: PathBuf| dunce::canonicalize(&path).unwrap_or(path);
        let mut hidden = Vec::from_iter(home.secrets().map(real).filter(|path| !root.starts_with(path)));
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let private = hidden.iter().filter(|path| path.starts_with(&root)).cloned().collect();
        Self { root, hidden, private, ignores: Mutex::default() }
    }
}
