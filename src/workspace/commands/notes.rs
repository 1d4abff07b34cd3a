//! What a command's agent, and the user, are told of its writes. Many files make one sentence.

use std::collections::BTreeMap;

use crate::outbox::Outbox;
use crate::protocol::{Author, Change, ConflictId, Event, Replacement, brief_paths};
use crate::store::Repair;
use crate::workspace::files::Repaired;
use crate::workspace::ledger::Ledger;
use crate::workspace::writers::RunningCommand;

pub(super) const MAX_NOTES: usize = 20;
const NAMED_CONFLICTS: usize = 5;

pub(super) fn on_repairs(done: &[(Repaired, Repair)], outbox: &Outbox) -> Vec<String> {
    let (mut put_back, mut notes) = (BTreeMap::<String, Vec<&str>>::new(), Vec::new());
    let mut users_files = Vec::new();
    for (outcome, Repair { path, wanted, terms, .. }) in done {
        let names = Author::names(&terms.authors, " and ");
        match outcome {
            Repaired::Needless => {}
            Repaired::PutBack => {
                put_back.entry(names).or_default().push(path);
                users_files.extend(terms.authors.iter().any(|author| author.thread().is_none()).then_some(path.as_str()));
            }
            Repaired::Kept(id) if wanted.is_none() => notes.push(format!(
                "{path} had been deleted or moved by {names}, and the command made it again. Conflict {id} offers to remove it."
            )),
            Repaired::Kept(id) => notes.push(format!(
                "Work by {names} in {path} was overwritten during the command. Conflict {id} keeps it: put it back unless replacing it was the task."
            )),
        }
    }
    let more = notes.split_off(notes.len().min(NAMED_CONFLICTS)).len();
    notes.extend((more > 0).then(|| format!("{more} more files have such a conflict.")));
    for (names, paths) in put_back {
        notes.push(format!(
            "The command dropped work by {names} in {}, and it was put back. Read that again.",
            brief_paths(&paths)
        ));
    }
    if let Some((_, repair)) = done.first().filter(|_| !users_files.is_empty()) {
        let (writer, paths) = (&repair.terms.writers[0], brief_paths(&users_files));
        outbox.emit(Event::warning(format!(
            "A command of {writer} dropped your work in {paths}. It was put back."
        )));
    }
    notes
}

pub(in crate::workspace) fn on_replacements(replacements: &[Replacement]) -> Vec<String> {
    let sentences = Replacement::summaries(replacements).into_iter().take(MAX_NOTES);
    sentences.map(|sentence| format!("{sentence}, unread.")).collect()
}

pub(super) fn on_unmerged_buffer(path: &str, conflict: ConflictId) -> String {
    format!(
        "{path} has unsaved changes in the user's editor, and what the command wrote could not be merged into them. Conflict {conflict} keeps it."
    )
}

/// Tells the user too of the writes that are outside the agent's scope, or that another program shared.
pub(super) fn on_changes(command: &RunningCommand, changes: &[Change], ledger: &Ledger) -> Vec<String> {
    let (plan, claimed) = (&command.plan, command.claimed.lock());
    let is_stray = |Change { path, authors, .. }: &Change| {
        authors.len() == 1 && plan.actor.scope.check(path).is_err() && !ledger.folder.is_ignored(path, false)
    };
    let is_shared = |change: &Change| change.authors.len() > 1 && claimed.contains(&change.path);
    let tell = |is_picked: &dyn Fn(&Change) -> bool, what: &str, advice: &str| {
        let mut paths = Vec::from_iter(
            changes.iter().filter(|change| is_picked(change)).map(|change| change.path.as_str()),
        );
        paths.sort_unstable();
        paths.dedup();
        let note = format!(
            "A command of {} {what}: {}.",
            plan.actor.path,
            paths.get(..MAX_NOTES).unwrap_or(&paths).join(", ")
        );
        (!paths.is_empty()).then(|| {
            ledger.outbox.emit(Event::warning(&note));
            format!("{note} {advice}")
        })
    };
    let stray = tell(&is_stray, "wrote outside its write scope", "Take that back, or tell your parent.");
    stray
        .into_iter()
        .chain(tell(
            &is_shared,
            "and another program may have written over each other in",
            "Read that again.",
        ))
        .collect()
}
