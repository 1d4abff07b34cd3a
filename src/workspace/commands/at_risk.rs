//! Whose uncommitted work a git command would throw away, worked out before it runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::Commands;
use crate::protocol::{Author, Result, Version};
use crate::repository::work_tree;
use crate::workspace::actor::Actor;
use crate::workspace::folder::disk;
use crate::workspace::versions::Content;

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

impl Commands {
    /// `changed` and `ignored` are files as `git status` names them when it is run in `folder`.
    pub fn work_at_risk(
        &self,
        actor: &Actor,
        folder: &Path,
        changed: &[String],
        ignored: Vec<String>,
    ) -> Result<AtRisk> {
        let Some(top) = work_tree(folder) else { return Ok(AtRisk::default()) };
        self.files.sync()?;
        let paths = Vec::from_iter(
            changed.iter().filter_map(|name| self.files.ledger.folder.relative(&top.join(name))),
        );
        self.files.judge.files(&paths)?;
        let (mut weaves, mut files) = (self.files.judge.weaves(), BTreeMap::new());
        for path in paths {
            let Ok(Some(on_disk)) = disk::read(&self.files.ledger.folder.root.join(&path)) else { continue };
            let others = weaves.discarded_authors(
                &path,
                &Content::new(Some(on_disk.version), on_disk.blob),
                actor.author(),
            )?;
            let others =
                others.iter().map(|author| if *author == Author::External { &Author::User } else { author });
            files.extend(
                Some(Author::names(others, " and "))
                    .filter(|names| !names.is_empty())
                    .map(|names| (path, (on_disk.version, names))),
            );
        }
        Ok(AtRisk { files, ignored })
    }
}
