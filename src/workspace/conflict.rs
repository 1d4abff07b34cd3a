//! Conflicts: opened when two authors' lines cannot both be in a file, and settled by a checked write.
//!
//! When `base` is `current`, the proposal was made on top of the file, and all that it changes clashes.

use super::Workspace;
use super::commit::{Write, retry};
use super::observe::Present;
use super::read::{as_base, rewritten, text_of};
use super::text::{self, Losses, Merge, Side, Text, to_lf};
use crate::protocol::{
    Author, Cause, Change, Choice, Conflict, ConflictId, ConflictKind, Error, ErrorKind, LineRange, Result,
    ThreadId, Timestamp,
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
/// Without a `victim`, the lost work is put down to the last author before it.
pub(super) fn keep_overwritten(
    db: &Db,
    change: &Change,
    view: Option<&Blob>,
    victim: Option<&Author>,
) -> Result<()> {
    if change.before == view.map(|view| view.version) {
        return Ok(());
    }
    let (Ok(Some(before)), Ok(after)) = (db.content(change.before), db.content(change.after)) else {
        return Ok(());
    };
    let restored = match (texts([view, Some(&before), after.as_ref()]), &after) {
        (_, None) if db.has_file_with(before.version)? => return Ok(()),
        (Some([view, before, written]), Some(_)) => {
            match Losses::find(&view.body, &before.body, &written.body).restored {
                restored if restored == written.body => return Ok(()),
                restored => as_base(&written, restored),
            }
        }
        _ => before,
    };
    let earlier = db
        .changes_before(Some(change.id), Some(&change.path), None, 100)?
        .into_iter()
        .flat_map(|change| change.authors);
    let victim = victim
        .cloned()
        .or_else(|| { earlier }.find(|author| !change.authors.contains(author)))
        .unwrap_or(Author::External);
    set_aside(db, &change.path, victim, &change.authors, after.as_ref(), &restored).map(drop)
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

/// Closes the agent's own conflicts in a file that its write answers: one made in full knowledge of
/// the file, or one to the clashing lines.
pub(super) fn close_retried(
    db: &Db,
    thread: ThreadId,
    present: &Present,
    after: Option<&Blob>,
    was_informed: bool,
) -> Result<()> {
    for conflict in db.conflicts_in(&present.path)? {
        if conflict.authors.first().and_then(Author::thread) != Some(thread) {
            continue;
        }
        let clashing =
            moved_ranges(&conflict.ranges, db.content(conflict.current)?.as_ref(), present.content.as_ref());
        let written = changed_lines(present.content.as_ref(), after);
        let is_retry =
            was_informed && conflict.kind == ConflictKind::Refused && conflict.base != conflict.current;
        if is_retry || overlap(&clashing, &written) {
            db.delete_conflict(conflict.id)?;
        }
    }
    Ok(())
}

/// All of them as text, if all are. A missing file is empty.
pub(super) fn texts<const N: usize>(files: [Option<&Blob>; N]) -> Option<[Text; N]> {
    files.into_iter().map(|file| text_of("", file).ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn hunks(old: Option<&Blob>, new: Option<&Blob>) -> Vec<(LineRange, usize)> {
    let Some([old, new]) = texts([old, new]).filter(|_| old.is_some() && new.is_some()) else {
        return Vec::new();
    };
    let hunks = text::hunks(&text::lines(&old.body), &text::lines(&new.body));
    hunks
        .into_iter()
        .map(|hunk| (LineRange { start: hunk.old.start, end: hunk.old.end }, hunk.new.len()))
        .collect()
}

/// The lines of `old` that `new` changes. Empty unless both are text.
pub(super) fn changed_lines(old: Option<&Blob>, new: Option<&Blob>) -> Vec<LineRange> {
    hunks(old, new).into_iter().map(|(range, _)| range).collect()
}

/// Where lines of `old` are in `new`.
fn moved_ranges(ranges: &[LineRange], old: Option<&Blob>, new: Option<&Blob>) -> Vec<LineRange> {
    let hunks = hunks(old, new);
    let moved = |range: &LineRange| {
        let above = hunks.iter().filter(|(old, _)| old.end <= range.start);
        let shift = above.map(|(old, new)| *new as isize - (old.end - old.start) as isize).sum();
        LineRange {
            start: range.start.saturating_add_signed(shift),
            end: range.end.saturating_add_signed(shift),
        }
    };
    ranges.iter().map(moved).collect()
}

/// An empty range is the gap between two lines, and overlaps the same gap.
fn overlap(a: &[LineRange], b: &[LineRange]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a == b || (a.start < b.end && b.start < a.end)))
}

/// The file with the changes from `base` to `wanted`, where `None` is no file. `side` wins a clash;
/// without one a clash gives `None`.
pub(super) fn merge_files(
    path: &str,
    [base, file, wanted]: [Option<&Blob>; 3],
    side: Option<Side>,
) -> Result<Option<Option<Blob>>> {
    if file == base || wanted == base || file == wanted {
        return Ok(Some(if file == base { wanted } else { file }.cloned()));
    }
    let (Some(_), Some(_), Some([base, file, wanted])) = (file, wanted, texts([base, file, wanted])) else {
        return Ok(side.map(|side| if side == Side::Current { file } else { wanted }.cloned()));
    };
    let merge = Merge::new(&base.body, &file.body, &wanted.body);
    let merged = side.map_or_else(|| merge.clean(), |side| Some(merge.preferring(side)));
    merged.map(|body| rewritten(path, &file, &body).map(Some)).transpose()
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
            for conflict in &mut conflicts {
                let now = shown.clone().or_else(|| db.content(db.file(path).ok()??.version).ok()?);
                conflict.ranges =
                    moved_ranges(&conflict.ranges, db.content(conflict.current)?.as_ref(), now.as_ref());
            }
            Ok(conflicts)
        })
    }

    pub fn resolve_conflict(
        &self,
        id: ConflictId,
        choice: Choice,
        custom: Option<&str>,
    ) -> Result<Vec<Change>> {
        if (choice == Choice::Custom) != custom.is_some() {
            return Err(Error::invalid("`text` goes with the choice `custom`, and only with it"));
        }
        let ledger = self.lock()?;
        retry(|| {
            let found = ledger
                .read(|db| db.conflicts(ConflictId(id.0.saturating_sub(1)), 1))?
                .pop()
                .filter(|conflict| conflict.id == id);
            let conflict =
                found.ok_or_else(|| ErrorKind::NotFound.because(format!("no conflict {id} is open")))?;
            let path = &self.resolve_for_write(&conflict.path)?;
            let present = ledger.present(path)?;
            let sides = ledger.read(|db| {
                Ok([
                    db.content(conflict.base)?,
                    db.content(conflict.current)?,
                    db.content(conflict.proposed)?,
                ])
            })?;
            let [base, current, proposed] = sides.each_ref().map(Option::as_ref);
            let wanted = match (choice, custom) {
                (_, Some(text)) => Some(rewritten(
                    path,
                    &text_of(path, current.or(proposed)).unwrap_or_default(),
                    &to_lf(text.trim_start_matches('\u{FEFF}')),
                )?),
                (Choice::Proposed, _) if conflict.ranges.is_empty() => proposed.cloned(),
                (Choice::Proposed, _) => {
                    merge_files(path, [base, current, proposed], Some(Side::Proposed))?.flatten()
                }
                _ if base == current || conflict.ranges.is_empty() => current.cloned(),
                _ => merge_files(path, [base, current, proposed], Some(Side::Current))?.flatten(),
            };
            let now = present.content.as_ref();
            let moved_on = now != current
                && (conflict.ranges.is_empty() || overlap(&conflict.ranges, &changed_lines(current, now)));
            let merged = merge_files(path, [current, now, wanted.as_ref()], None)?
                .filter(|_| !moved_on || now == wanted.as_ref());
            let Some(merged) = merged else {
                ledger.write(|db| refresh(db, &conflict, [base, now, proposed]))?;
                let message = format!(
                    "{path} changed again on the clashing lines, so conflict {id} was refreshed: look at it and choose again"
                );
                return Err(ErrorKind::Conflict.because(message).into());
            };
            let mut write = Write::new(present, merged);
            if write.present.disk.is_none() {
                write.mode = ledger.read(|db| db.latest_change(path))?.map_or(write.mode, |last| last.mode);
            }
            Ok(ledger
                .commit(&[write], &Author::User, Cause::Resolve, |db, _| db.delete_conflict(id))?
                .changes)
        })
    }
}

/// Sets the conflict against the file as it is now.
fn refresh(db: &Db, conflict: &Conflict, [base, now, proposed]: [Option<&Blob>; 3]) -> Result<()> {
    let clashes = match texts([base, now, proposed]) {
        Some([base, now, proposed]) if conflict.base != conflict.current => {
            Merge::new(&base.body, &now.body, &proposed.body).clashes()
        }
        _ => Vec::new(),
    };
    let mut fresh = Conflict { ranges: clashes, current: now.map(|blob| blob.version), ..conflict.clone() };
    if fresh.ranges.is_empty() || now.is_none() || proposed.is_none() {
        let rebased = merge_files(&conflict.path, [base, now, proposed], Some(Side::Proposed))?.flatten();
        rebased.as_ref().map_or(Ok(()), |blob| db.put_blob(blob))?;
        (fresh.base, fresh.ranges) = (fresh.current, changed_lines(now, rebased.as_ref()));
        fresh.proposed = rebased.map(|blob| blob.version);
    }
    let latest =
        db.changes_before(None, Some(&conflict.path), None, 1)?.into_iter().flat_map(|change| change.authors);
    fresh.authors.extend(latest.filter(|author| !conflict.authors.contains(author)));
    now.map_or(Ok(()), |blob| db.put_blob(blob))?;
    db.put_conflict(fresh).map(drop)
}
