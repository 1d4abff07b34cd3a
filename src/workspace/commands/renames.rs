//! Finds the files that a command renamed, which the ledger has as a deletion and a creation.

use std::collections::{HashMap, HashSet};

use super::bases::Bases;
use super::spans::Span;
use crate::protocol::{Result, Version};
use crate::workspace::ledger::Ledger;
use crate::workspace::versions::texts;

/// How many new files a deleted one is compared with, to see whether it was renamed and edited.
const MAX_RENAME_CANDIDATES: usize = 200;

/// Joins each deletion to the span that gave its content a new path.
pub(super) fn follow_renames(mut spans: Vec<Span>, bases: &mut Bases) -> Result<Vec<Span>> {
    let mut targets: HashMap<Version, Vec<usize>> = HashMap::new();
    for (index, span) in spans.iter().enumerate() {
        span.change.after.into_iter().for_each(|after| targets.entry(after).or_default().push(index));
    }
    let mut renamed = HashSet::new();
    for from in 0..spans.len() {
        let (Some(before), None) = (spans[from].change.before, spans[from].change.after) else { continue };
        let gone = spans[from].clone();
        let base = bases.at(&gone)?;
        let may_lose_work = base.version != Some(before) || bases.command.was_written_by_git(&gone.source);
        let exact = targets.get_mut(&before).and_then(Vec::pop);
        let alike = || may_lose_work.then(|| most_alike(bases.ledger, before, &spans)).flatten();
        let Some(to) = exact.or_else(alike) else { continue };
        renamed.insert(from);
        let target = &mut spans[to];
        // A rename onto a file replaces that file, which is checked as any overwrite is.
        if target.change.before.is_none() {
            (target.change.before, target.change.id, target.source) =
                (Some(before), gone.change.id, gone.source);
        } else {
            target.carried = Some(base).filter(|base| base.version != Some(before));
            bases.forget(&gone);
        }
    }
    let kept = spans.into_iter().enumerate().filter(|(index, _)| !renamed.contains(index));
    Ok(kept.map(|(_, span)| span).collect())
}

/// The new file that has the most lines of `version`, if that is over half of them.
fn most_alike(ledger: &Ledger, version: Version, spans: &[Span]) -> Option<usize> {
    let [old] = texts([ledger.content(Some(version)).ok()?.as_ref()])?;
    let lines: HashSet<&str> = old.body.lines().collect();
    let shared = |(index, span): (usize, &Span)| {
        let [new] = texts([ledger.content(span.change.after).ok()?.as_ref()])?;
        Some((new.body.lines().collect::<HashSet<_>>().intersection(&lines).count(), index))
    };
    let created = spans.iter().enumerate().filter(|(_, span)| span.change.before.is_none());
    created
        .take(MAX_RENAME_CANDIDATES)
        .filter_map(shared)
        .max()
        .filter(|(shared, _)| shared * 2 > lines.len())
        .map(|(_, index)| index)
}
