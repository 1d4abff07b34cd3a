//! Whose uncommitted work a file holds, as one agent's git command would discard it.
//!
//! An agent does not make work its own by renaming it, by bringing it back, or by having it merged back.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::git::{Commits, is_same};
use crate::protocol::{Author, Cause, Change, ChangeId, ItemId, Result, ThreadId, Timestamp, Version};
use crate::store::{Blob, ChangeFilter, StoredChange};
use crate::workspace::Workspace;
use crate::workspace::text::Side;
use crate::workspace::versions::{lines_only_in, merge_files};

/// How many renames and restores work is followed through. Past that it counts as the user's.
const MAX_STEPS: usize = 32;
/// How many changes of a file may lie between a stash and its return.
const MAX_STASH_AGE: usize = 16;
/// How long before a change was recorded another program may have begun it, in milliseconds.
const OUTSIDE_LAG: i64 = 10_000;

pub(super) struct Uncommitted {
    /// The changes since the file was as committed, oldest first.
    pub changes: Vec<StoredChange>,
    /// The committed version with the agent's own work. All else in the file is others'.
    pub own: Option<Blob>,
    pub others: Vec<Author>,
}

/// Others' uncommitted work in a version that was replaced or deleted.
#[derive(Default)]
struct Displaced {
    authors: Vec<Author>,
    lines: HashSet<String>,
}

pub(super) struct Survey<'a> {
    workspace: &'a Workspace,
    thread: ThreadId,
    pub commits: Commits,
    by_change: HashMap<ChangeId, Rc<Displaced>>,
    /// In all that a tool call deleted.
    by_call: HashMap<ItemId, Rc<Displaced>>,
    /// The lines that each change took out.
    taken: HashMap<ChangeId, HashSet<String>>,
    steps: usize,
}

impl<'a> Survey<'a> {
    pub fn new(workspace: &'a Workspace, thread: ThreadId, commits: Commits) -> Self {
        let (by_change, by_call, taken) = Default::default();
        Self { workspace, thread, commits, by_change, by_call, taken, steps: 0 }
    }

    /// The file as it was before the change `until`, when it may have been `committed` as any of these.
    pub fn of(&mut self, path: &str, committed: &[Option<Blob>], until: ChangeId) -> Result<Uncommitted> {
        let mut changes =
            self.workspace.store.read(|db| db.changes(ChangeFilter::Since(path, ChangeId(0))))?;
        changes.retain(|stored| stored.change.id < until && stored.change.cause != Cause::MergeBack);
        let began_at = |(at, stored): (usize, &StoredChange)| {
            let is_before =
                |file: &&Option<Blob>| file.as_ref().map(|blob| blob.version) == stored.change.before;
            Some((at, committed.iter().find(is_before)?.clone(), Vec::new()))
        };
        // What was there before the ledger's first change is the user's.
        let older = || (0, committed.first().cloned().flatten(), vec![Author::User]);
        let (start, mut own, mut others) =
            changes.iter().enumerate().rev().find_map(began_at).unwrap_or_else(older);
        for (at, StoredChange { change, .. }) in changes.iter().enumerate().skip(start) {
            let mut authors = change.authors.clone();
            authors.retain(|author| author.thread() != Some(self.thread));
            if authors.is_empty() {
                authors = self.borrowed_from(change, &changes[at.saturating_sub(MAX_STASH_AGE)..at])?;
            }
            if authors.is_empty()
                && let (Ok(before), Ok(after)) = (self.content(change.before), self.content(change.after))
            {
                let versions = [before.as_ref(), own.as_ref(), after.as_ref()];
                own = merge_files(path, versions, Some(Side::Current))?.flatten();
            }
            others.extend(authors);
        }
        Ok(Uncommitted { changes: changes.split_off(start), own, others })
    }

    /// Whose work one of the agent's changes took: a whole version that a command had displaced, or lines
    /// of a file that the same call deleted, or lines that `earlier` changes of this file took out.
    fn borrowed_from(&mut self, change: &Change, earlier: &[StoredChange]) -> Result<Vec<Author>> {
        if let Some(source) = self.workspace.store.read(|db| db.displacement_of(change))? {
            return Ok(self.displaced_by(&source)?.authors.clone());
        }
        if change.cause == Cause::Tool && change.before.is_some() {
            return Ok(Vec::new());
        }
        let (added, mut sources) = (self.lines_between(change.after, change.before), Vec::new());
        if change.before.is_none() {
            sources.push(self.deleted_by(&change.authors[0])?);
        }
        for StoredChange { change: taking, .. } in earlier.iter().filter(|it| it.change.cause != Cause::Tool)
        {
            if self.took_any(taking, &added) {
                sources.push(self.displaced_by(taking)?);
            }
        }
        sources.retain(|source| !source.lines.is_disjoint(&added));
        Ok(sources.iter().flat_map(|source| source.authors.clone()).collect())
    }

    fn took_any(&mut self, change: &Change, lines: &HashSet<String>) -> bool {
        if !self.taken.contains_key(&change.id) {
            self.taken.insert(change.id, self.lines_between(change.before, change.after));
        }
        !self.taken[&change.id].is_disjoint(lines)
    }

    fn deleted_by(&mut self, call: &Author) -> Result<Rc<Displaced>> {
        let Some(item) = call.item() else { return Ok(Rc::default()) };
        if let Some(known) = self.by_call.get(&item) {
            return Ok(known.clone());
        }
        self.by_call.insert(item, Rc::default());
        let mut all = Displaced::default();
        for deletion in self.workspace.store.read(|db| db.deletions_by(call))? {
            let displaced = self.displaced_by(&deletion)?;
            all.authors.extend(displaced.authors.clone());
            all.lines.extend(displaced.lines.clone());
        }
        let all = Rc::new(Displaced { authors: Author::distinct(&all.authors), ..all });
        self.by_call.insert(item, all.clone());
        Ok(all)
    }

    fn displaced_by(&mut self, change: &Change) -> Result<Rc<Displaced>> {
        if let Some(known) = self.by_change.get(&change.id) {
            return Ok(known.clone());
        }
        self.by_change.insert(change.id, Rc::default());
        let replaced = self.content(change.before).unwrap_or_default();
        if change.before.is_none() || replaced.as_ref().is_some_and(|blob| blob.bytes.is_empty()) {
            return Ok(Rc::default());
        }
        let call = change.authors.iter().find_map(Author::item);
        let began = call.map_or(Timestamp(change.at.0 - OUTSIDE_LAG), ItemId::created_at);
        let committed = self.commits.versions_since(&self.workspace.root.join(&change.path), began);
        let is_replaced =
            |file: &Option<Blob>| replaced.is_some() && is_same(file.as_ref(), replaced.as_ref());
        if committed.iter().any(is_replaced) {
            return Ok(Rc::default());
        }
        self.steps += 1;
        let found =
            (self.steps < MAX_STEPS).then(|| self.of(&change.path, &committed, change.id)).transpose();
        self.steps -= 1;
        let (own, others) = found?.map_or((None, vec![Author::User]), |found| (found.own, found.others));
        if is_replaced(&own) {
            return Ok(Rc::default());
        }
        let displaced = Rc::new(Displaced {
            authors: Author::distinct(&others),
            lines: lines_only_in(replaced.as_ref(), own.as_ref()),
        });
        self.by_change.insert(change.id, displaced.clone());
        Ok(displaced)
    }

    /// [`lines_only_in`] for stored versions. One that was not kept has none.
    fn lines_between(&self, file: Option<Version>, other: Option<Version>) -> HashSet<String> {
        let [file, other] = [file, other].map(|version| self.content(version).unwrap_or_default());
        lines_only_in(file.as_ref(), other.as_ref())
    }

    fn content(&self, version: Option<Version>) -> Result<Option<Blob>> {
        self.workspace.store.read(|db| db.content(version))
    }
}
