//! Which files belong to the workspace: all that git would not ignore, in a repository or not.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::{Folder, disk};
use crate::repository::{common_git_folder, git_folder, work_tree};

pub const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];

impl Folder {
    /// A walk of `folder` that follows no symlink.
    pub fn walk(&self, folder: &Path) -> WalkBuilder {
        let private = self.private.clone();
        // Above a repository, ignore files do not count; without one, only the workspace's own do.
        let in_repository = work_tree(&self.root).is_some();
        let mut walk = WalkBuilder::new(folder);
        walk.hidden(false)
            .require_git(in_repository)
            .parents(in_repository || folder != self.root)
            .current_dir(&self.root);
        walk.filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_private = is_folder && private.iter().any(|own| own == entry.path());
            !is_private && !is_plumbing(&entry.file_name().to_string_lossy())
        });
        walk
    }

    pub fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let mut rules = self.ignores.lock();
        if rules.is_none() {
            *rules = self.walk(&self.root).build_matchers().pop();
        }
        path.split('/').any(is_plumbing)
            || rules.as_mut().is_some_and(|rules| rules.matched(path, is_folder).is_ignore())
    }

    /// Has the rules read again at the next need.
    pub fn forget_ignore_rules(&self) {
        *self.ignores.lock() = None;
    }

    /// The repository's files of rules that no walk of the workspace comes by. They may not exist.
    pub fn outer_rule_files(&self) -> Vec<PathBuf> {
        let Some(top) = work_tree(&self.root) else { return Vec::new() };
        let above = self.root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let exclude = common_git_folder(top).map(|git| git.join("info").join("exclude"));
        above.flat_map(|folder| RULE_FILES.map(|name| folder.join(name))).chain(exclude).collect()
    }

    pub fn git_is_busy(&self) -> bool {
        git_folder(&self.root).is_some_and(|git| git.join("index.lock").exists())
    }
}

fn is_plumbing(name: &str) -> bool {
    name == ".git" || disk::is_temp(name)
}

pub fn holds_rules(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| RULE_FILES.contains(&name))
}
