//! Which files belong to the workspace: all that git would not ignore, in a repository or not.

use std::path::Path;

use ignore::WalkBuilder;

use crate::repository::{git_folder, work_tree};
use crate::workspace::{Workspace, disk};

impl Workspace {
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
        let mut rules = self.watch.ignores.lock();
        if rules.is_none() {
            *rules = self.walk(&self.root).build_matchers().pop();
        }
        path.split('/').any(is_plumbing)
            || rules.as_mut().is_some_and(|rules| rules.matched(path, is_folder).is_ignore())
    }

    pub(super) fn git_is_busy(&self) -> bool {
        git_folder(&self.root).is_some_and(|git| git.join("index.lock").exists())
    }
}

fn is_plumbing(name: &str) -> bool {
    name == ".git" || disk::is_temp(name)
}

pub(super) fn holds_rules(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some(".gitignore" | ".ignore"))
}
