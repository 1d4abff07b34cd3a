//! Tells an agent which of the files that it knows have changed.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Workspace;
use crate::protocol::{Author, Cause, ChangeId, Result, ThreadId};

const MAX_FILES_IN_NOTICE: usize = 20;

impl Workspace {
    /// One short message on the files that a thread knew and others have changed, if there are any.
    /// Once it is stored, pass the id to [`crate::store::Db::set_told`].
    pub fn notice(&self, thread: ThreadId) -> Result<Option<(String, ChangeId)>> {
        self.store.read(|db| {
            let up_to = db.last_change()?;
            let mut files: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (path, authors, cause) in db.untold(thread)? {
                let (names, mut name) = (files.entry(path).or_default(), Author::names(&authors, " or "));
                if cause == Cause::MergeBack {
                    name = format!("warpweft, which put back work that a command of {name} dropped");
                }
                if !names.contains(&name) {
                    names.push(name);
                }
            }
            if files.is_empty() {
                return Ok(None);
            }
            let mut notice =
                String::from("[Files that you read have changed. Read one again before you rely on it.]");
            for (path, names) in files.iter().take(MAX_FILES_IN_NOTICE) {
                let _ = write!(notice, "\n{path}: by {}", names.join(" and "));
                let is_own = |authors: &[Author]| authors.first().and_then(Author::thread) == Some(thread);
                if let Some(conflict) =
                    db.conflicts_in(path)?.iter().find(|conflict| is_own(&conflict.authors))
                {
                    let _ = write!(
                        notice,
                        "; lines of yours are not in the file, and conflict {} keeps them",
                        conflict.id
                    );
                }
            }
            if files.len() > MAX_FILES_IN_NOTICE {
                let _ = write!(notice, "\nand {} more", files.len() - MAX_FILES_IN_NOTICE);
            }
            Ok(Some((notice, up_to)))
        })
    }
}
