//! Whose uncommitted work a git command would throw away, worked out before it runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::git::{self, Commits, Start};
use crate::protocol::{Author, Result, Version};
use crate::repository::work_tree;
use crate::workspace::{Actor, Workspace, disk};

const MAX_NAMED_FILES: usize = 20;

/// By path: the version that is at risk, and the names of its authors.
#[derive(Default)]
pub struct AtRisk(BTreeMap<String, (Version, String)>);

impl AtRisk {
    pub fn describe(&self) -> Option<String> {
        let mut files: Vec<String> = self
            .0
            .iter()
            .take(MAX_NAMED_FILES)
            .map(|(path, (_, authors))| format!("{path} (by {authors})"))
            .collect();
        files.extend(
            (self.0.len() > files.len()).then(|| format!("{} more files", self.0.len() - MAX_NAMED_FILES)),
        );
        (!files.is_empty()).then(|| format!("it would discard uncommitted work in {}", files.join(", ")))
    }

    /// By path.
    pub fn versions(&self) -> BTreeMap<String, Version> {
        self.0.iter().map(|(path, (version, _))| (path.clone(), *version)).collect()
    }
}

impl Workspace {
    /// `changed` are files as `git status` names them when it is run in `folder`.
    pub fn work_at_risk(&self, actor: &Actor, folder: &Path, changed: &[String]) -> Result<AtRisk> {
        self.sync()?;
        let mut at_risk = BTreeMap::new();
        let Some(top) = work_tree(folder) else { return Ok(AtRisk::default()) };
        let mut commits = Commits::since(&Start::now(&self.root));
        for name in changed {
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
            at_risk.extend(authors.map(|authors| (path, (on_disk.version, authors))));
        }
        Ok(AtRisk(at_risk))
    }
}
