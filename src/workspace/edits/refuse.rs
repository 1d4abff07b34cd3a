//! Keeps a refused write as conflicts, and tells the model what is in its way.

use std::collections::{BTreeMap, HashMap};

use super::draft::{Clash, Draft};
use super::report;
use crate::protocol::{Author, ConflictKind, LineRange, Result};
use crate::store::Blob;
use crate::workspace::actor::Actor;
use crate::workspace::files::Files;
use crate::workspace::ledger::conflict::NewConflict;
use crate::workspace::versions::{Content, changed_lines, lines_only_in};

pub(super) fn refuse(files: &Files, actor: &Actor, drafts: &BTreeMap<String, Draft>) -> Result<String> {
    let mut conflicts: Vec<(NewConflict, &Draft)> = Vec::new();
    // Each line that a clashing proposal takes out of its file, and which of `conflicts` that is.
    let mut leaving = HashMap::new();
    for draft @ Draft { present, start, view, content, clash, .. } in drafts.values() {
        let mut conflict = match clash {
            None => continue,
            Some(Clash::Syntax(best)) => on_top(draft, Some(best.clone())),
            Some(Clash::Declined) => on_top(draft, content.clone()),
            Some(Clash::Lines(ranges)) => {
                let sides = [&start.content, &present.content, view].map(Option::clone);
                NewConflict { ranges: ranges.clone(), sides, ..on_top(draft, None) }
            }
        };
        let ranges = if let Some(Clash::Lines(ranges)) = clash { &ranges[..] } else { &[] };
        conflict.authors = [actor.author()].into_iter().chain(others(files, actor, draft, ranges)?).collect();
        let [base, _, proposed] = conflict.sides.each_ref().map(Option::as_ref);
        leaving.extend(
            lines_only_in(base, proposed).iter().map(|line| (line.trim().to_owned(), conflicts.len())),
        );
        conflicts.push((conflict, draft));
    }
    // Such lines would be nowhere once that proposal is taken, so a file that they move to is kept too.
    for draft @ Draft { present, content, .. } in drafts.values().filter(|draft| draft.clash.is_none()) {
        let arriving = lines_only_in(content.as_ref(), present.content.as_ref());
        if let Some(&source) = arriving.iter().filter_map(|line| leaving.get(line.trim())).min() {
            let authors = conflicts[source].0.authors.clone();
            conflicts.push((NewConflict { authors, ..on_top(draft, content.clone()) }, draft));
        }
    }
    let opened: Vec<_> =
        files.ledger.lock()?.write(|db| conflicts.iter().map(|(conflict, _)| conflict.open(db)).collect())?;
    let reports =
        conflicts.iter().zip(&opened).map(|((_, draft), conflict)| report::refused(draft, conflict));
    Ok(format!(
        "nothing was written.\n{}Read the file again and redo your edit on top of the other work, or leave the file and its conflict to the user.",
        reports.collect::<Result<String>>()?
    ))
}

/// A conflict whose proposal is made on top of the file as it is.
fn on_top(Draft { present, .. }: &Draft, proposed: Option<Blob>) -> NewConflict {
    NewConflict {
        path: present.path.clone(),
        kind: ConflictKind::Refused,
        authors: Vec::new(),
        ranges: changed_lines(present.content.as_ref(), proposed.as_ref()),
        sides: [present.content.clone(), present.content.clone(), proposed],
    }
}

/// The authors of what the file has and the agent's base lacks: in these `ranges`, or with none, anywhere.
fn others(files: &Files, actor: &Actor, draft: &Draft, ranges: &[LineRange]) -> Result<Vec<Author>> {
    let mut authors = Vec::new();
    if !ranges.is_empty() {
        let file = Content::of(draft.present.content.clone());
        authors = files
            .judge
            .weaves()
            .current(&draft.present.path, &file)?
            .weave
            .authors_in(ranges, draft.start.caught_up);
        authors.retain(|author| author.thread() != Some(actor.thread));
    }
    if authors.is_empty() { report::authors_since(&files.ledger.store, actor, draft) } else { Ok(authors) }
}
