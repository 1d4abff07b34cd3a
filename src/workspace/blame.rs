//! Who wrote particular lines of a file, so that a conflict names those who have a part in it.

use super::versions::{changed_lines, moved_ranges};
use crate::protocol::{Author, Change, LineRange};
use crate::store::{Blob, Db};

/// How many of a file's latest changes are looked into.
const MAX_CHANGES: usize = 32;

/// Whether the edit from `before` to `after` wrote or bordered on `lines` of `file`.
pub(super) fn touches([before, after, file]: [Option<&Blob>; 3], lines: &[LineRange]) -> bool {
    let written = moved_ranges(&changed_lines(after, before), after, file);
    let meets = |a: &LineRange, b: &LineRange| match a.start == a.end || b.start == b.end {
        true => a.start <= b.end && b.start <= a.end,
        false => a.start < b.end && b.start < a.end,
    };
    before.is_none() || written.iter().any(|a| lines.iter().any(|b| meets(a, b)))
}

/// The authors of those `changes`, given newest first, that wrote `lines` of `file`. Empty if that cannot be told.
pub(super) fn authors_of(
    db: &Db,
    changes: &[Change],
    file: Option<&Blob>,
    lines: &[LineRange],
) -> Vec<Author> {
    let mut authors = Vec::new();
    for change in changes.iter().take(MAX_CHANGES) {
        let (Ok(before), Ok(after)) = (db.content(change.before), db.content(change.after)) else { continue };
        // Whoever made the file wrote only the lines that nobody has written since.
        if (before.is_some() || authors.is_empty()) && touches([before.as_ref(), after.as_ref(), file], lines)
        {
            authors.extend(change.authors.iter().cloned());
        }
    }
    authors
}

/// [`authors_of`], or where that cannot be told, the authors of all the changes.
pub(super) fn likely_authors(
    db: &Db,
    changes: &[Change],
    file: Option<&Blob>,
    lines: &[LineRange],
) -> Vec<Author> {
    match authors_of(db, changes, file, lines) {
        authors if authors.is_empty() => changes.iter().flat_map(|change| change.authors.clone()).collect(),
        authors => authors,
    }
}
