//! Keeps a refused write as conflicts, and tells the model what is in its way.

use std::collections::{BTreeMap, HashMap};

use super::draft::Draft;
use super::versions::{changed_lines, lines_only_in};
use super::{Actor, conflict, report};
use crate::protocol::{Author, ConflictKind, Result};
use crate::store::Db;

pub(super) fn refuse(db: &Db, actor: &Actor, drafts: &BTreeMap<String, Draft>) -> Result<String> {
    let (mut reports, mut opened) = (String::new(), Vec::new());
    // Each line that a clashing proposal takes out of its file, and which of `opened` that is.
    let mut leaving = HashMap::new();
    for (path, draft @ Draft { present, start, view, clash, .. }) in drafts {
        let Some(ranges) = clash.clone() else { continue };
        let sides @ [base, _, proposed] = [start.content.as_ref(), present.content.as_ref(), view.as_ref()];
        let authors: Vec<Author> =
            [actor.author()].into_iter().chain(start.others(db, actor, present, &ranges)?).collect();
        let conflict = conflict::open(db, path, ConflictKind::Refused, authors, ranges, sides)?;
        reports += &report::refused(draft, &conflict)?;
        leaving
            .extend(lines_only_in(base, proposed).iter().map(|line| (line.trim().to_owned(), opened.len())));
        opened.push(conflict);
    }
    // Such lines would be nowhere once that proposal is taken, so a file that they move to is kept too.
    for (path, Draft { present, content, .. }) in drafts.iter().filter(|(_, draft)| draft.clash.is_none()) {
        let (current, proposed) = (present.content.as_ref(), content.as_ref());
        let source =
            lines_only_in(proposed, current).iter().filter_map(|line| leaving.get(line.trim())).min();
        let Some(source) = source.map(|&index| &opened[index]) else { continue };
        let (authors, ranges) = (source.authors.clone(), changed_lines(current, proposed));
        let kept =
            conflict::open(db, path, ConflictKind::Refused, authors, ranges, [current, current, proposed])?;
        reports += &format!(
            "{path} was to get lines that leave that file, so your version of it is kept as conflict {}.\n",
            kept.id
        );
    }
    Ok(format!(
        "nothing was written.\n{reports}Read the file again and redo your edit on top of the other work, or leave the file and its conflict to the user."
    ))
}
