//! Whose uncommitted work a file holds, as one agent's git command would discard it.
//!
//! An agent does not make work its own by renaming it, by bringing it back, or by having it merged back.

use std::collections::HashMap;

use super::git::{Commits, is_same};
use crate::protocol::{Author, Cause, Change, ChangeId, ItemId, Result, ThreadId};
use crate::store::{Blob, ChangeFilter, StoredChange};
use crate::workspace::Workspace;
use crate::workspace::text::Side;
use crate::workspace::versions::merge_files;

/// How many renames and restores work is followed through. Past that it counts as the user's.
const MAX_STEPS: usize = 32;

pub(super) struct Uncommitted {
    /// The changes since the file was as committed, oldest first.
    pub changes: Vec<StoredChange>,
    /// The committed version with the agent's own work. All else in the file is others'.
    pub own: Option<Blob>,
    pub others: Vec<Author>,
}

pub(super) struct Survey<'a> {
    workspace: &'a Workspace,
    thread: ThreadId,
    pub commits: Commits,
    /// By change, whose work it replaced or deleted, apart from the agent's.
    displaced: HashMap<ChangeId, Vec<Author>>,
    /// The same for all that a tool call deleted.
    deleted: HashMap<ItemId, Vec<Author>>,
    steps: usize,
}

impl<'a> Survey<'a> {
    pub fn new(workspace: &'a Workspace, thread: ThreadId, commits: Commits) -> Self {
        Self { workspace, thread, commits, displaced: HashMap::new(), deleted: HashMap::new(), steps: 0 }
    }

    /// The file as it was before the change `until`.
    pub fn of(&mut self, path: &str, committed: Option<Blob>, until: ChangeId) -> Result<Uncommitted> {
        let store = &self.workspace.store;
        let version = committed.as_ref().map(|blob| blob.version);
        let mut changes = store.read(|db| db.changes(ChangeFilter::Since(path, ChangeId(0))))?;
        changes.retain(|stored| stored.change.id < until && stored.change.cause != Cause::MergeBack);
        let start = changes.iter().rposition(|stored| stored.change.before == version);
        let changes = changes.split_off(start.unwrap_or(0));
        // What was there before the ledger's first change is the user's.
        let (mut own, mut others) = (committed, Vec::from_iter(start.is_none().then_some(Author::User)));
        for StoredChange { change, .. } in &changes {
            let mut authors = change.authors.clone();
            authors.retain(|author| author.thread() != Some(self.thread));
            if authors.is_empty() {
                authors = self.borrowed_from(change)?;
            }
            let versions = || store.read(|db| Ok((db.content(change.before)?, db.content(change.after)?)));
            if authors.is_empty()
                && let Ok((before, after)) = versions()
            {
                let versions = [before.as_ref(), own.as_ref(), after.as_ref()];
                own = merge_files(path, versions, Some(Side::Current))?.flatten();
            }
            others.extend(authors);
        }
        Ok(Uncommitted { changes, own, others })
    }

    /// Whose work one of the agent's changes took from elsewhere: from a version that a command had
    /// replaced or deleted, or for a new file, from any that the same call deleted.
    fn borrowed_from(&mut self, change: &Change) -> Result<Vec<Author>> {
        let store = &self.workspace.store;
        if let Some(source) = store.read(|db| db.displacement_of(change))? {
            return self.displaced_by(&source);
        }
        let Some(call) = change.authors[0].item().filter(|_| change.before.is_none()) else {
            return Ok(Vec::new());
        };
        if !self.deleted.contains_key(&call) {
            self.deleted.insert(call, Vec::new());
            let mut authors = Vec::new();
            for deletion in store.read(|db| db.deletions_by(&change.authors[0]))? {
                authors.extend(self.displaced_by(&deletion)?);
            }
            self.deleted.insert(call, distinct(authors));
        }
        Ok(self.deleted[&call].clone())
    }

    fn displaced_by(&mut self, change: &Change) -> Result<Vec<Author>> {
        if self.steps == MAX_STEPS {
            return Ok(vec![Author::User]);
        }
        if !self.displaced.contains_key(&change.id) {
            let committed = self.commits.versions(&self.workspace.root.join(&change.path)).into_iter().next();
            let replaced = self.workspace.store.read(|db| db.content(change.before)).unwrap_or_default();
            self.displaced.insert(change.id, Vec::new());
            self.steps += 1;
            let found = self.of(&change.path, committed.flatten(), change.id);
            self.steps -= 1;
            let Uncommitted { own, others, .. } = found?;
            let is_empty = replaced.as_ref().is_some_and(|blob| blob.bytes.is_empty());
            if !is_empty && !is_same(own.as_ref(), replaced.as_ref()) {
                self.displaced.insert(change.id, distinct(others));
            }
        }
        Ok(self.displaced[&change.id].clone())
    }
}

/// One of each agent.
fn distinct(mut authors: Vec<Author>) -> Vec<Author> {
    authors.sort_by_cached_key(Author::to_string);
    authors.dedup_by_key(|author| author.to_string());
    authors
}
