//! Whose uncommitted work a git command would throw away, worked out before it runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::git::{self, Commits, Start};
use super::uncommitted::{Survey, Uncommitted};
use crate::protocol::{Author, ChangeId, Result, Version};
use crate::repository::work_tree;
use crate::workspace::{Actor, Workspace, disk};

const MAX_NAMED_FILES: usize = 20;

#[derive(Default)]
pub struct AtRisk {
    /// By path: the version that is at risk, and the names of its authors.
    files: BTreeMap<String, (Version, String)>,
    /// Ignored files and folders. The ledger cannot tell whose they are, and may not have them.
    ignored: Vec<String>,
}

impl AtRisk {
    pub fn describe(&self) -> Option<String> {
        let files = self.files.iter().map(|(path, (_, authors))| format!("{path} (by {authors})"));
        let reasons = [
            listed(files).map(|files| format!("it would discard uncommitted work in {files}")),
            listed(self.ignored.iter().cloned()).map(|paths| {
                format!("it would remove what git ignores, which undo may not bring back: {paths}")
            }),
        ];
        reasons.into_iter().flatten().reduce(|first, second| format!("{first}, and {second}"))
    }

    /// By path.
    pub fn versions(&self) -> BTreeMap<String, Version> {
        self.files.iter().map(|(path, (version, _))| (path.clone(), *version)).collect()
    }
}

fn listed(files: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let more = files.len().saturating_sub(MAX_NAMED_FILES);
    let named = files.take(MAX_NAMED_FILES).chain((more > 0).then(|| format!("{more} more files")));
    named.reduce(|list, next| format!("{list}, {next}"))
}

impl Workspace {
    /// `changed` and `ignored` are files as `git status` names them when it is run in `folder`.
    pub fn work_at_risk(
        &self,
        actor: &Actor,
        folder: &Path,
        changed: &[String],
        ignored: Vec<String>,
    ) -> Result<AtRisk> {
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
        Ok(AtRisk { files: at_risk, ignored })
    }
}
