//! Finds the git repository that a path is in, without running git.

use std::path::{Path, PathBuf};

/// The top of the work tree that `path` is in.
pub fn work_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The folder that holds the HEAD and index of the work tree that `path` is in.
pub fn git_folder(path: &Path) -> Option<PathBuf> {
    let top = work_tree(path)?;
    match std::fs::read_to_string(top.join(".git")) {
        Ok(link) => Some(top.join(link.strip_prefix("gitdir:")?.trim())),
        Err(_) => Some(top.join(".git")),
    }
}

/// The git folder that all work trees of the repository share.
pub fn common_git_folder(path: &Path) -> Option<PathBuf> {
    let git = git_folder(path)?;
    let link = std::fs::read_to_string(git.join("commondir")).unwrap_or_default();
    dunce::canonicalize(git.join(link.trim())).ok()
}
