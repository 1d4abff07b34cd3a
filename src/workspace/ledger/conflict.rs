//! Conflicts: opened when two authors' lines cannot both be in a file, and closed when a write answers them.
//!
//! When `base` is `current`, the proposal was made on top of the file, and all that it changes clashes.

use crate::protocol::{
    Author, Conflict, ConflictId, ConflictKind, LineRange, Result, ThreadId, Timestamp, Version,
};
use crate::store::{Blob, Db, Store};
use crate::workspace::versions::{changed_lines, has_changes, moved_ranges, overlap};

/// A conflict that is ready to be stored.
pub struct NewConflict {
    pub path: String,
    pub kind: ConflictKind,
    pub authors: Vec<Author>,
    pub ranges: Vec<LineRange>,
    /// The base, the current version and the proposed one.
    pub sides: [Option<Blob>; 3],
}

impl NewConflict {
    /// One that keeps `restored`, which is `current` with the overwritten work of `author` put back.
    pub fn overwritten(
        path: &str,
        author: &Author,
        writers: &[Author],
        current: Option<Blob>,
        restored: Option<Blob>,
    ) -> Self {
        Self {
            path: path.into(),
            kind: ConflictKind::Overwritten,
            authors: [author].into_iter().chain(writers).cloned().collect(),
            ranges: changed_lines(current.as_ref(), restored.as_ref()),
            sides: [current.clone(), current, restored],
        }
    }

    /// It takes the place of one that says the same, and of the same agent's earlier try at the same lines.
    pub fn open(&self, db: &Db) -> Result<Conflict> {
        let Self { path, kind, authors, ranges, sides } = self;
        sides.iter().flatten().try_for_each(|blob| db.put_blob(blob))?;
        let [base, current, proposed] = sides.each_ref().map(|blob| blob.as_ref().map(|blob| blob.version));
        let is_retry = |old: &Conflict| {
            *kind == ConflictKind::Refused
                && proposer(&old.authors) == proposer(authors)
                && old.ranges == *ranges
        };
        let earlier = db.conflicts_in(path)?.into_iter().find(|old| {
            old.kind == *kind && old.current == current && (old.proposed == proposed || is_retry(old))
        });
        db.put_conflict(Conflict {
            id: earlier.map_or(ConflictId(0), |old| old.id),
            path: path.clone(),
            kind: *kind,
            authors: authors.clone(),
            ranges: ranges.clone(),
            base,
            current,
            proposed,
            opened_at: Timestamp::now(),
        })
    }
}

fn proposer(authors: &[Author]) -> Option<ThreadId> {
    authors.first().and_then(Author::thread)
}

/// Closes the conflicts whose proposal the file now is.
pub(super) fn close_taken(db: &Db, path: &str, file: Option<Version>) -> Result<()> {
    let taken = db.conflicts_in(path)?.into_iter().filter(|conflict| conflict.proposed == file);
    taken.map(|conflict| conflict.id).try_for_each(|id| db.delete_conflict(id))
}

/// The conflicts whose proposal `file` is, or whose overwritten work it all has again, in its place. That work
/// was acknowledged, so nothing less closes them.
pub fn restored(store: &Store, path: &str, file: Option<&Blob>) -> Result<Vec<ConflictId>> {
    let mut conflicts = store.read(|db| db.conflicts_in(path))?;
    conflicts.retain(|conflict| {
        conflict.proposed == file.map(|blob| blob.version)
            || conflict.kind == ConflictKind::Overwritten
                && matches!((store.content(conflict.current), store.content(conflict.proposed)),
                (Ok(current), Ok(proposed)) if has_changes([current.as_ref(), file, proposed.as_ref()]))
    });
    Ok(conflicts.iter().map(|conflict| conflict.id).collect())
}

/// The refused writes of an agent that its write from `before` to `after` answers. `was_informed` says that
/// its base was the file.
pub fn retried(
    store: &Store,
    thread: ThreadId,
    path: &str,
    [before, after]: [Option<&Blob>; 2],
    was_informed: bool,
) -> Result<Vec<ConflictId>> {
    let mut answered = Vec::new();
    for conflict in store.read(|db| db.conflicts_in(path))? {
        let Conflict { id, kind, authors, ranges, base, current, proposed, .. } = &conflict;
        if *kind != ConflictKind::Refused || proposer(authors) != Some(thread) {
            continue;
        }
        // A refused deletion and the write after it are one rewrite.
        let is_answered = proposed.is_none()
            || (was_informed && base != current)
            || (base.is_none() && current.is_none() && after.is_some())
            || overlap(
                &moved_ranges(ranges, store.content(*current).unwrap_or_default().as_ref(), before),
                &changed_lines(before, after),
            );
        if is_answered {
            answered.extend([*id].into_iter().chain(store.read(|db| db.kept_with(&conflict))?));
        }
    }
    Ok(answered)
}
