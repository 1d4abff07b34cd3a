//! Turns one write's replaced lines into replacements, and into the repair or the conflict that is owed for them.

use std::collections::HashSet;

use super::additions::Additions;
use super::outcome::Outcome;
use super::spans::Span;
use crate::protocol::{Author, Cause, Change, ItemId, Result};
use crate::store::{Blob, Repair, RepairTerms, Source};
use crate::workspace::folder::disk::CLOCK_LAG;
use crate::workspace::ledger::Ledger;
use crate::workspace::ledger::conflict::NewConflict;
use crate::workspace::lines::{Case, Knowledge, Origin, Remedy, Replaced, Rule, Step};
use crate::workspace::text::Merge;
use crate::workspace::versions::Content;

/// What a verdict needs to know beyond its own file.
pub(super) struct Surroundings<'a> {
    pub ledger: &'a Ledger,
    pub additions: Additions<'a>,
    pub is_running: &'a dyn Fn(&Author) -> bool,
}

pub(super) struct Verdict<'a, 'b> {
    pub span: &'a Span,
    pub before: &'a Content,
    pub after: &'a Content,
    pub rule: Rule,
    /// The running command that is to make the repair.
    pub held_by: Option<ItemId>,
    pub has_held_lines: bool,
    pub step: &'a Step<'a>,
    pub merge: Option<&'a Merge<'a>>,
    pub around: &'a Surroundings<'b>,
}

impl Verdict<'_, '_> {
    /// Returns what the file will hold after any merge-back.
    pub fn record(&self, mut lines: Vec<Replaced>, outcome: &mut Outcome) -> Result<Option<Blob>> {
        let &Self { span: Span { change, .. }, before, after, rule, held_by, step, .. } = self;
        let (path, is_text) = (&change.path, before.is_text && after.is_text);
        // Tools rewrite their caches and logs all the time, and none of that is anyone's work.
        let is_ignored =
            !lines.is_empty() && rule != Rule::Save && self.around.ledger.folder.is_ignored(path, false);
        lines.retain(|line| !is_ignored || (is_text && line.mark.origin == Origin::Typed));
        outcome.add_replacements(change, held_by, step, &lines, is_text);
        let Some(remedy) = (!is_ignored).then(|| self.remedy(&lines)).flatten() else {
            return Ok(after.blob.clone());
        };

        let is_whole = remedy.text == before.body;
        let is_mergeable = is_text && before.is_unicode == after.is_unicode;
        let merged = (is_mergeable && !is_whole).then(|| after.rewritten(path, &remedy.text).ok()).flatten();
        let is_exact = merged.is_some() || (is_whole && (is_text || rule == Rule::Discard));
        let wanted = merged.or(before.blob.clone());
        let is_too_large = wanted.is_none() && before.version.is_some();
        if wanted == after.blob || is_too_large {
            return Ok(after.blob.clone());
        }
        let Remedy { authors, lines: due, dropped, is_clean, .. } = remedy;
        let Some(item) = held_by else {
            let conflict =
                NewConflict::overwritten(path, &authors[0], &change.authors, after.blob.clone(), wanted);
            outcome.opened.push((change.id, conflict));
            return Ok(after.blob.clone());
        };
        let is_clean =
            is_clean && is_exact && change.authors.len() == 1 && !self.may_have_read_later(&lines)?;
        // What the write brought back, and a merge-back takes out again, is still owed.
        outcome
            .settled
            .iter_mut()
            .filter(|_| is_clean)
            .for_each(|(_, lines)| lines.retain(|line| !dropped.contains(line)));
        let terms = RepairTerms {
            authors,
            writers: change.authors.clone(),
            lines: due,
            is_clean,
            is_discard: rule == Rule::Discard,
        };
        let version = wanted.as_ref().map(|blob| blob.version);
        outcome.repairs.push(Repair {
            change: change.id,
            item,
            path: path.clone(),
            written: change.after,
            wanted: version,
            terms,
        });
        outcome.blobs.extend(wanted.clone());
        Ok(if is_clean { wanted } else { after.blob.clone() })
    }

    fn remedy(&self, replaced: &[Replaced]) -> Option<Remedy> {
        let &Self { span, step, merge, around: Surroundings { additions, is_running, .. }, .. } = self;
        let case = Case {
            path: &span.change.path,
            step,
            replaced,
            has_held_lines: self.has_held_lines,
            is_deletion: span.change.after.is_none(),
            merge,
            is_added_elsewhere: &|line| additions.has_line(span, line),
            is_named_elsewhere: &|name| additions.has_name(span, name),
            is_running,
        };
        case.remedy(self.rule)
    }

    /// A read is noted just before it is made, so a write in that instant may have been read after all. If the
    /// program then changed those lines, to put them back would double them.
    fn may_have_read_later(&self, lines: &[Replaced]) -> Result<bool> {
        let Span { change: Change { id, path, .. }, source: Source::Read { version, at }, .. } = self.span
        else {
            return Ok(false);
        };
        let changed: HashSet<usize> = self.step.descents.iter().map(|&(old, _)| old).collect();
        let is_changed = |line: &Replaced| {
            line.knowledge == Knowledge::Missed && !line.is_brought_back && changed.contains(&line.index)
        };
        let earlier =
            self.around.ledger.store.read(|db| db.changes_before(Some(*id), Some(path), None, 16))?;
        let is_in_that_instant =
            |next: &Change| next.at.0 <= at.0 + if next.cause == Cause::Tool { 1 } else { CLOCK_LAG };
        Ok(lines.iter().any(is_changed)
            && earlier.iter().find(|change| change.before == Some(*version)).is_some_and(is_in_that_instant))
    }
}
