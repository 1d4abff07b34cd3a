//! What the model is told about one file of a write.

use std::fmt::Write;

use super::draft::{Clash, Draft};
use crate::diff;
use crate::protocol::{Author, Conflict, Result, Version};
use crate::store::{ChangeFilter, Store};
use crate::workspace::actor::Actor;
use crate::workspace::ledger::Present;
use crate::workspace::seen::Seen;
use crate::workspace::versions::text_of;

/// How many lines of another author's work a result shows.
const MAX_SHOWN_LINES: usize = 60;

/// Who has changed the file since the agent's base. It is the agent itself only if nobody else has.
pub(super) fn authors_since(
    store: &Store,
    actor: &Actor,
    Draft { present, start, .. }: &Draft,
) -> Result<Vec<Author>> {
    let changes = store.read(|db| db.changes(ChangeFilter::Since(&present.path, start.caught_up)))?;
    let recorded = changes
        .iter()
        .rev()
        .flat_map(|stored| &stored.change.authors)
        .filter(|author| **author != actor.author());
    let authors =
        Author::distinct(present.buffer.as_ref().map(|_| &Author::User).into_iter().chain(recorded));
    let (own, others): (Vec<_>, Vec<_>) =
        authors.into_iter().partition(|author| author.thread() == Some(actor.thread));
    Ok([others, own].into_iter().find(|authors| !authors.is_empty()).unwrap_or(vec![Author::External]))
}

pub(super) fn written(store: &Store, seen: &Seen, actor: &Actor, draft: &Draft) -> Result<String> {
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
        let diff = diff::unified(known.body.as_bytes(), current.body.as_bytes(), 1);
        // The agent's own edits shift the same changes to other line numbers, and alter the lines around them.
        let changed = diff.lines().filter(|line| line.starts_with(['+', '-']));
        if seen.note_diff(
            actor,
            Version::of(String::from_iter([path.as_str()].into_iter().chain(changed)).as_bytes()),
        ) {
            let others = Author::names(&authors_since(store, actor, draft)?, " and ");
            let diff = excerpt(diff.lines().map(String::from));
            let _ = write!(
                report,
                "It also has changes by {others} that you have not read. They were kept:\n{diff}"
            );
        }
    }
    Ok(report.trim_end().into())
}

pub(super) fn refused(Draft { present, clash, .. }: &Draft, conflict: &Conflict) -> Result<String> {
    let Conflict { id, path, authors, ranges, base, current, proposed, .. } = conflict;
    let names = Author::names(authors.iter().skip(1), " and ");
    let reason = match (base, current, proposed) {
        _ if clash.is_none() => format!("{path} was to get lines that leave that file.\n"),
        _ if matches!(clash, Some(Clash::Syntax(_))) => {
            format!(
                "{path} was changed by {names}. Merged with that, your version would not parse, or would define a name twice.\n"
            )
        }
        _ if matches!(clash, Some(Clash::Declined)) => {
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
