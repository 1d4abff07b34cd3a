//! Guesses which version of its file a buffer began from, when it has unsaved typing at first sight.
//!
//! Lines that it lacks may have reached the disk after it began, or its user may have deleted them. In doubt
//! the guess is the older version, and nothing is merged on it: a wrong guess costs a conflict, and no line.

use std::collections::HashSet;

use super::buffer::decode;
use crate::protocol::{Author, Cause, Change, Result, Version};
use crate::store::{Blob, Db, Store};
use crate::workspace::text::Merge;

/// How many earlier versions of the file are looked into, and how many bytes of them.
const MAX_VERSIONS: usize = 64;
const MAX_BYTES: usize = 16 << 20;

/// What the disk held at some time.
struct Earlier {
    version: Option<Version>,
    /// Whether the user has saved the file since, which was most likely from this buffer.
    was_saved_over: bool,
}

/// How the lines of a version compare with the buffer's.
#[derive(Clone, Copy)]
struct Likeness {
    shared: usize,
    lacked: usize,
}

impl Likeness {
    fn of(version: &str, buffer: &HashSet<&str>) -> Self {
        let lines = telling_lines(version);
        let shared = lines.intersection(buffer).count();
        Self { shared, lacked: lines.len() - shared }
    }

    fn is_as_close_as(self, other: Self) -> bool {
        self.shared >= other.shared || self.lacked + other.shared <= other.lacked + self.shared
    }
}

fn telling_lines(text: &str) -> HashSet<&str> {
    text.lines().filter(|line| line.contains(char::is_alphanumeric)).collect()
}

/// The version that a buffer with the text `typed` began from, or `disk` if it lacks nothing that came since.
/// The search stops at a change that it is known to have `reached`. The ledger has the editor's saves as `saver`'s.
pub(super) fn guess(
    store: &Store,
    path: &str,
    typed: &str,
    disk: &Blob,
    saver: &Author,
    reached: impl Fn(&Change) -> bool,
) -> Result<Option<Blob>> {
    let Some(now) = decode(Some(disk)) else { return Ok(Some(disk.clone())) };
    let lines = telling_lines(typed);
    let (mut closest, mut best, mut bytes) = (None, Likeness::of(&now.body, &lines), 0);
    for Earlier { version, was_saved_over } in store.read(|db| earlier_versions(db, path, saver, reached))? {
        let Ok(file) = store.content(version) else { continue };
        bytes += file.as_ref().map_or(0, |blob| blob.bytes.len());
        if bytes > MAX_BYTES {
            break;
        }
        let Some(text) = decode(file.as_ref()) else { continue };
        let likeness = Likeness::of(&text.body, &lines);
        if likeness.shared > best.shared || (!was_saved_over && likeness.is_as_close_as(best)) {
            (closest, best) = (Some((file, text.body)), likeness);
        }
    }
    closest.take_if(|(_, body)| Merge::lenient(body, typed, &now.body).adds_nothing());
    Ok(closest.map_or(Some(disk.clone()), |(file, _)| file))
}

/// Newest first.
fn earlier_versions(
    db: &Db,
    path: &str,
    saver: &Author,
    reached: impl Fn(&Change) -> bool,
) -> Result<Vec<Earlier>> {
    // The ledger may not have seen the latest write yet.
    let last_seen = db.file(path)?;
    let mut versions =
        Vec::from_iter(last_seen.map(|file| Earlier { version: file.version, was_saved_over: false }));
    // From an agent's edit of a buffer to its discarding, changes are of versions that the disk never held.
    let (mut is_unsaved, mut was_saved_over) = (last_seen.is_some_and(|file| file.unsaved.is_some()), false);
    for change in
        db.changes_before(None, Some(path), None, MAX_VERSIONS)?.iter().take_while(|it| !reached(it))
    {
        match change.cause {
            Cause::Discard => is_unsaved = true,
            Cause::Buffer => is_unsaved = false,
            Cause::Write => {
                was_saved_over |=
                    matches!(&change.authors[..], [author] if [&Author::User, saver].contains(&author))
            }
            _ => {}
        }
        if !is_unsaved || change.cause == Cause::Write {
            versions.push(Earlier { version: change.before, was_saved_over });
        }
    }
    Ok(versions)
}
