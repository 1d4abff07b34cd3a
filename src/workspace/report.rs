//! What the model is told about one file of a write.

use std::fmt::Write;

use super::Actor;
use super::draft::Draft;
use super::observe::Present;
use super::versions::text_of;
use crate::diff;
use crate::protocol::{Author, Conflict, Result};
use crate::store::Db;

/// How many lines of another author's work a result shows.
const MAX_SHOWN_LINES: usize = 60;

pub(super) fn written(db: &Db, actor: &Actor, draft: &Draft) -> Result<String> {
    let Present { path, content: before, .. } = &draft.present;
    let mut report = match (before, &draft.content) {
        (before, after) if before == after => format!("{path} already was as you wanted it.\n"),
        (None, _) => format!("Created {path}.\n"),
        (_, None) => format!("Deleted {path}.\n"),
        _ => format!("Updated {path}.\n"),
    };
    if draft.start.content != *before
        && before.is_some()
        && let (Ok(known), Ok(current)) =
            (text_of(path, draft.start.content.as_ref()), text_of(path, before.as_ref()))
        && known.body != current.body
    {
        let others = Author::names(&draft.start.others(db, actor, &draft.present, &[])?, " and ");
        let diff = diff::unified(known.body.as_bytes(), current.body.as_bytes(), 1);
        let diff = excerpt(diff.lines().map(String::from));
        let _ =
            write!(report, "It also has changes by {others} that you have not read. They were kept:\n{diff}");
    }
    Ok(report)
}

pub(super) fn refused(Draft { present, .. }: &Draft, conflict: &Conflict) -> Result<String> {
    let Conflict { id, path, authors, ranges, base, current, proposed, .. } = conflict;
    let names = Author::names(authors.iter().skip(1), " and ");
    let reason = match (base, current, proposed) {
        _ if base == current => {
            format!("{path} has unsaved changes in the user's editor, which did not take your edit.\n")
        }
        (_, None, _) => format!("{path} was deleted by {names}.\n"),
        (None, ..) => format!("{path} was created by {names}.\n"),
        (.., None) => format!("{path} was changed by {names} since you saw it, so it was not deleted.\n"),
        _ => {
            let current = text_of(path, present.content.as_ref())?;
            let lines: Vec<&str> = current.body.lines().collect();
            let around =
                ranges.iter().flat_map(|range| range.start.saturating_sub(1)..lines.len().min(range.end + 1));
            let shown = excerpt(around.map(|line| format!("{}\t{}", line + 1, lines[line])));
            format!("{path} was changed by {names} on the same lines. They now read:\n{shown}")
        }
    };
    Ok(format!("{reason}Your version is kept as conflict {id}.\n"))
}

fn excerpt(mut lines: impl Iterator<Item = String>) -> String {
    let shown: String = lines.by_ref().take(MAX_SHOWN_LINES).map(|line| format!("{line:.400}\n")).collect();
    if lines.next().is_some() { shown + "[more not shown]\n" } else { shown }
}
