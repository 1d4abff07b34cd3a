//! Whose uncommitted work a git command would throw away, worked out before it runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::git::{self, Commits, Start};
use super::uncommitted::{Survey, Uncommitted};
use crate::protocol::{Author, ChangeId, Result, Version};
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
        let mut survey = Survey::new(self, actor.thread, Commits::since(&Start::now(&self.root)));
        for name in changed {
            let file = top.join(name);
            let (Some(path), Ok(Some(on_disk))) = (self.relative(&file), disk::read(&file)) else { continue };
            let committed = survey.commits.versions(&file).pop().flatten();
            let Uncommitted { own, others, .. } = survey.of(&path, &[committed], ChangeId(i64::MAX))?;
            let is_own = on_disk.blob.is_some() && git::is_same(own.as_ref(), on_disk.blob.as_ref());
            if !is_own && !others.is_empty() {
                let others = others
                    .iter()
                    .map(|author| if *author == Author::External { &Author::User } else { author });
                at_risk.insert(path, (on_disk.version, Author::names(others, " and ")));
            }
        }
        Ok(AtRisk(at_risk))
    }
}
