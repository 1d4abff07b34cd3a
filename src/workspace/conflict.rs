//! Conflicts: opened when two authors' lines cannot both be in a file, and closed when a write answers them.
//!
//! When `base` is `current`, the proposal was made on top of the file, and all that it changes clashes.

use super::text::Losses;
use super::versions::{as_base, changed_lines, moved_ranges, overlap, texts};
use super::{Workspace, blame};
use crate::protocol::{
    Author, Change, Conflict, ConflictId, ConflictKind, LineRange, Result, ThreadId, Timestamp, Version,
};
use crate::store::{Blob, Db};

/// Stores a conflict between `[base, current, proposed]`. It takes the place of one that says the
/// same, and of the same agent's earlier try at the same lines.
pub(super) fn open(
    db: &Db,
    path: &str,
    kind: ConflictKind,
    authors: Vec<Author>,
    ranges: Vec<LineRange>,
    sides: [Option<&Blob>; 3],
) -> Result<Conflict> {
    sides.iter().flatten().try_for_each(|blob| db.put_blob(blob))?;
    let [base, current, proposed] = sides.map(|blob| blob.map(|blob| blob.version));
    let proposer = |authors: &[Author]| authors.first().and_then(Author::thread);
    let is_retry = |old: &Conflict| {
        kind == ConflictKind::Refused && proposer(&old.authors) == proposer(&authors) && old.ranges == ranges
    };
    let earlier = db.conflicts_in(path)?.into_iter().find(|old| {
        old.kind == kind && old.current == current && (old.proposed == proposed || is_retry(old))
    });
    let id = earlier.map_or(ConflictId(0), |old| old.id);
    db.put_conflict(Conflict {
        id,
        path: path.into(),
        kind,
        authors,
        ranges,
        base,
        current,
        proposed,
        opened_at: Timestamp::now(),
    })
}

/// Opens a conflict if a write that stays lost anything that was not in its author's `view`.
pub(super) fn keep_overwritten(db: &Db, change: &Change, view: Option<&Blob>) -> Result<()> {
    if change.before == view.map(|view| view.version) {
        return Ok(());
    }
    let (Ok(Some(before)), Ok(after)) = (db.content(change.before), db.content(change.after)) else {
        return Ok(());
    };
    let restored = match (texts([view, Some(&before), after.as_ref()]), &after) {
        // It was renamed.
        (_, None) if db.batch_wrote(change.batch_id, before.version)? => return Ok(()),
        (Some([view, before, written]), Some(_)) => {
            // A buffer cannot have reformatted lines that it never had.
            let find = if change.authors == [Author::User] { Losses::of_typed } else { Losses::find };
            match find(&view.body, &before.body, &written.body).restored {
                restored if restored == written.body => return Ok(()),
                restored => as_base(&written, restored),
            }
        }
        _ => before,
    };
    let mut earlier = db.changes_before(Some(change.id), Some(&change.path), None, 100)?;
    earlier.retain(|earlier| earlier.authors != change.authors);
    let lost = changed_lines(Some(&restored), after.as_ref());
    let victim = blame::likely_authors(db, &earlier, Some(&restored), &lost).into_iter().next();
    set_aside(
        db,
        &change.path,
        victim.unwrap_or(Author::External),
        &change.authors,
        after.as_ref(),
        &restored,
    )
    .map(drop)
}

/// Stores `restored`, which is `current` with the overwritten work put back.
pub(super) fn set_aside(
    db: &Db,
    path: &str,
    victim: Author,
    writers: &[Author],
    current: Option<&Blob>,
    restored: &Blob,
) -> Result<Conflict> {
    let authors = [victim].into_iter().chain(writers.iter().cloned()).collect();
    open(
        db,
        path,
        ConflictKind::Overwritten,
        authors,
        changed_lines(current, Some(restored)),
        [current, current, Some(restored)],
    )
}

/// Closes the conflicts whose proposal the file now is.
pub(super) fn close_taken(db: &Db, path: &str, file: Option<Version>) -> Result<()> {
    let taken = db.conflicts_in(path)?.into_iter().filter(|conflict| conflict.proposed == file);
    taken.map(|conflict| conflict.id).try_for_each(|id| db.delete_conflict(id))
}

/// Closes the conflicts whose overwritten work the user's save has brought back.
pub(super) fn close_saved(db: &Db, save: &Change) -> Result<()> {
    let mut conflicts = db.conflicts_in(&save.path)?;
    conflicts.retain(|conflict| conflict.kind == ConflictKind::Overwritten);
    if conflicts.is_empty() {
        return Ok(());
    }
    let Ok(file) = db.content(save.after) else { return Ok(()) };
    for conflict in conflicts {
        if is_back(db, &conflict, file.as_ref())? {
            db.delete_conflict(conflict.id)?;
        }
    }
    Ok(())
}

/// Whether `file` has all the overwritten work that a conflict keeps, in its place: a like line elsewhere is another.
fn is_back(db: &Db, conflict: &Conflict, file: Option<&Blob>) -> Result<bool> {
    let (current, proposed) = (db.content(conflict.current)?, db.content(conflict.proposed)?);
    Ok(texts([current.as_ref(), proposed.as_ref(), file]).is_some_and(|[current, proposed, file]| {
        Losses::of_typed(&current.body, &proposed.body, &file.body).restored == file.body
    }))
}

/// Closes the conflicts that an agent's write answers. `was_informed` says that its base was the file.
pub(super) fn close_retried(
    db: &Db,
    thread: ThreadId,
    path: &str,
    [before, after]: [Option<&Blob>; 2],
    was_informed: bool,
) -> Result<()> {
    for conflict in db.conflicts_in(path)? {
        if conflict.authors.first().and_then(Author::thread) != Some(thread) {
            continue;
        }
        let is_answered = match conflict.kind {
            // This work was acknowledged, so it is kept until all of it is back.
            ConflictKind::Overwritten => is_back(db, &conflict, after)?,
            // A refused deletion and the write after it are one rewrite.
            ConflictKind::Refused if conflict.proposed.is_none() => true,
            ConflictKind::Refused if was_informed && conflict.base != conflict.current => true,
            // It was to make the file.
            ConflictKind::Refused if conflict.base.is_none() && conflict.current.is_none() => after.is_some(),
            ConflictKind::Refused => overlap(
                &moved_ranges(&conflict.ranges, db.content(conflict.current)?.as_ref(), before),
                &changed_lines(before, after),
            ),
        };
        if is_answered {
            db.delete_conflict(conflict.id)?;
            db.kept_with(&conflict)?.into_iter().try_for_each(|id| db.delete_conflict(id))?;
        }
    }
    Ok(())
}

impl Workspace {
    /// The open ones, oldest first.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        self.store.read(|db| db.conflicts(ConflictId(0), usize::MAX))
    }

    /// The open conflicts of a file, with their ranges moved to where those lines are now.
    pub fn conflicts_in(&self, path: &str) -> Result<Vec<Conflict>> {
        let shown = self.buffer(path).map(|(_, text)| Blob::new(text));
        self.store.read(|db| {
            let mut conflicts = db.conflicts_in(path)?;
            let now = shown.or_else(|| db.content(db.file(path).ok()??.version).ok()?);
            for conflict in &mut conflicts {
                conflict.ranges =
                    moved_ranges(&conflict.ranges, db.content(conflict.current)?.as_ref(), now.as_ref());
            }
            Ok(conflicts)
        })
    }
}
