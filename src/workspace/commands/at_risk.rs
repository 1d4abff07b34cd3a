//! Whose uncommitted work a git command would throw away, worked out before it runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::git::{self, Commits, Start};
use crate::protocol::{Author, Result};
use crate::workspace::{Actor, Workspace, disk};

const MAX_NAMED_FILES: usize = 20;

/// What one git command discards.
#[derive(Debug, PartialEq)]
pub struct Discard {
    pub tracked: bool,
    pub untracked: bool,
    pub pathspecs: Vec<String>,
}

/// The names of the authors, by path.
pub struct AtRisk(BTreeMap<String, String>);

impl AtRisk {
    pub fn describe(&self) -> Option<String> {
        let mut files: Vec<String> = self
            .0
            .iter()
            .take(MAX_NAMED_FILES)
            .map(|(path, authors)| format!("{path} (by {authors})"))
            .collect();
        files.extend(
            (self.0.len() > files.len()).then(|| format!("{} more files", self.0.len() - MAX_NAMED_FILES)),
        );
        (!files.is_empty()).then(|| format!("it would discard uncommitted work in {}", files.join(", ")))
    }

    pub fn into_paths(self) -> Vec<String> {
        self.0.into_keys().collect()
    }
}

impl Workspace {
    /// Where git cannot tell, nothing is listed, and the check after the command is what protects the work.
    pub fn work_at_risk(&self, actor: &Actor, folder: &Path, discards: &[Discard]) -> Result<AtRisk> {
        self.sync()?;
        let mut at_risk = BTreeMap::new();
        // A repository inside the workspace may be a command's own, whose config could run anything.
        let Some(top) = git::work_tree(folder).filter(|top| self.root.starts_with(top)) else {
            return Ok(AtRisk(at_risk));
        };
        let mut commits = Commits::since(&Start::now(&self.root));
        for name in discards.iter().flat_map(|discard| changed_files(folder, discard)) {
            let file = top.join(name);
            let (Some(path), Ok(Some(on_disk))) = (self.relative(&file), disk::read(&file)) else { continue };
            let committed = commits.versions(&file).pop().flatten();
            let authors = self.store.read(|db| {
                let changes = git::uncommitted(db, &path, committed.as_ref())?;
                let own = git::with_own_work(db, actor.thread, committed.clone(), &changes)?;
                let is_own = on_disk.blob.is_some() && git::is_same(own.as_ref(), on_disk.blob.as_ref());
                // What was there before the ledger's first change is the user's.
                let is_older = changes
                    .first()
                    .is_none_or(|first| first.change.before != committed.as_ref().map(|blob| blob.version));
                let authors = changes
                    .iter()
                    .flat_map(|stored| &stored.change.authors)
                    .chain(is_older.then_some(&Author::User));
                let others = authors.filter(|author| author.thread() != Some(actor.thread));
                let names = Author::names(
                    others.map(|author| if *author == Author::External { &Author::User } else { author }),
                    " and ",
                );
                Ok(Some(names).filter(|names| !is_own && !names.is_empty()))
            })?;
            at_risk.extend(authors.map(|authors| (path, authors)));
        }
        Ok(AtRisk(at_risk))
    }
}

/// Relative to the top of the work tree.
fn changed_files(folder: &Path, discard: &Discard) -> Vec<String> {
    let untracked = if discard.untracked { "--untracked-files=all" } else { "--untracked-files=no" };
    let mut status = git::git(folder);
    status
        .args(["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", untracked, "--"])
        .args(&discard.pathspecs);
    let listing = status.output().map(|output| output.stdout).unwrap_or_default();
    let entries =
        listing.split(|&byte| byte == 0).filter_map(|entry| str::from_utf8(entry).ok()?.split_at_checked(3));
    entries.filter(|(state, _)| discard.tracked || *state == "?? ").map(|(_, path)| path.into()).collect()
}
