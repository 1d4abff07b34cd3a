//! Work that git can discard although no line shows it: a rename, an empty file, or new line ends or encoding.

use super::docket::Docket;
use super::spans::Span;
use crate::protocol::{Author, Cause, Change, ItemId, ReplacedLine, Result};
use crate::store::{Repair, RepairTerms, ReplacementBody};
use crate::workspace::folder::git::Moment;
use crate::workspace::lines::are_among;
use crate::workspace::versions::Content;

/// The id of the one line that stands for the whole file.
const WHOLE_FILE: u64 = u64::MAX;
/// How far back to look for the change that gave the file its form.
const MAX_CHANGES: usize = 16;

/// For a discard by the command `item` that replaced no line, owes such work back to its author.
pub(super) fn keep_lineless_work(
    docket: &mut Docket,
    span: &Span,
    [before, after]: [&Content; 2],
    since: &Moment,
    item: ItemId,
) -> Result<()> {
    let Change { id, path, authors: writers, at, .. } = &span.change;
    let commits = docket.weaves.committed(path, None, before, since)?;
    let was_uncommitted = match (before.version, after.version) {
        (Some(_), None) => commits.iter().all(|commit| commit.version.is_none()),
        (None, Some(_)) => commits.iter().all(|commit| commit.version.is_some()),
        (old, new) => {
            old != new && before.is_same(after) && commits.iter().all(|commit| commit.version == new)
        }
    };
    let is_kept = before.version.is_none() || before.blob.is_some();
    if !was_uncommitted || !is_kept {
        return Ok(());
    }
    let earlier =
        docket.store.read(|db| db.changes_before(Some(span.first()), Some(path), None, MAX_CHANGES))?;
    let maker = earlier.into_iter().find(|it| it.after == before.version && it.cause != Cause::MergeBack);
    let authors = maker.map_or(vec![Author::User], |change| change.authors);
    if are_among(&authors, writers) {
        return Ok(());
    }

    let line = vec![(WHOLE_FILE, ReplacedLine { line: 0, text: String::new() })];
    let (removed, brought_back) =
        if before.version.is_some() { (line, Vec::new()) } else { (Vec::new(), line) };
    let replacement = ReplacementBody {
        writers: writers.clone(),
        authors: authors.clone(),
        before: before.version,
        after: after.version,
        removed,
        brought_back,
        was_seen: false,
        at: *at,
    };
    let terms = RepairTerms {
        authors,
        writers: writers.clone(),
        lines: vec![WHOLE_FILE],
        is_clean: writers.len() == 1,
        is_discard: true,
    };
    let outcome = docket.outcome(path);
    outcome.replacements.push((*id, Some(item), replacement));
    outcome.repairs.push(Repair {
        change: *id,
        item,
        path: path.clone(),
        written: after.version,
        wanted: before.version,
        terms,
    });
    Ok(())
}
