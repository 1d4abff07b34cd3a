//! The one function that finds what a write did to other authors' lines, whoever made it and however.
//!
//! It goes by the weave, by what the writer had seen, and by the version that the write was made from.
//! Likeness has no say here.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::line::{Line, Mark, Origin, hash};
use super::step::Step;
use super::weave::{UNRECORDED, Weave};
use crate::protocol::{Author, ChangeId};
use crate::workspace::text::{aligned, has_names};

pub struct Writer<'a> {
    /// One author, or the candidates.
    pub authors: &'a [Author],
    /// For each line of the file before the write, whether the writer had seen it.
    pub seen: Vec<bool>,
    /// The last change whose removals it had seen.
    pub caught_up: ChangeId,
    /// The lines of the version that the written text was made from, if that may be an earlier one.
    pub made_from: Option<&'a [&'a str]>,
    /// The last change before the writer's call began.
    pub began: ChangeId,
    /// Whether git wrote the committed version, so that none of its lines is new.
    pub is_discard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knowledge {
    /// The writer knew of it. It counts only because its author is running.
    Seen,
    Unseen,
    /// It came after the version that the write was made from.
    Missed,
}

/// A line of another author's that a write removed, or that the author had removed and the write brought back.
pub struct Replaced {
    pub is_brought_back: bool,
    /// In the file after the write if it was brought back, and else in the file before.
    pub index: usize,
    pub id: u64,
    /// The change whose work it is, and the mark of that.
    pub change: ChangeId,
    pub mark: Mark,
    pub knowledge: Knowledge,
    pub is_committed: bool,
}

/// The ids of the lines of open replacements that a write reverses.
#[derive(Default)]
pub struct Reversed {
    /// To put a line back replaces nothing, unless that was done unawares from an old copy or by a discard.
    pub all: HashSet<u64>,
    /// Those that a running command is about to repair anyway. They are nobody's work.
    pub held: HashSet<u64>,
}

/// `weave` has had `step` applied.
pub fn replaced(
    weave: &Weave,
    step: &Step,
    writer: &Writer,
    open: &Reversed,
    is_running: &dyn Fn(&Author) -> bool,
) -> Vec<Replaced> {
    let [is_old, is_kept_from_old] =
        [step.before, step.after].map(|lines| writer.made_from.map(|old| aligned(old, lines)));
    let is_other = |change: &ChangeId| !weave.mark(*change).is_by(writer.authors);
    let runs = |change: &ChangeId| weave.mark(*change).authors.iter().any(is_running);
    let mut found = Vec::new();
    let mut add = |is_brought_back, index, id, change, knowledge, is_committed| {
        let mark = weave.mark(change).clone();
        found.push(Replaced { is_brought_back, index, id, change, mark, knowledge, is_committed });
    };

    for (index, line) in step
        .removed()
        .map(|index| (index, &step.old[index]))
        .filter(|(_, line)| !open.held.contains(&line.id))
    {
        let is_missed =
            is_old.as_ref().is_some_and(|old| old[index].is_none()) && writer.can_miss(weave, line.placed_by);
        let mut changes = Vec::from_iter(weave.writers_of(line).iter().copied().filter(is_other));
        let knowledge = if is_missed {
            Knowledge::Missed
        } else if writer.seen[index] {
            Knowledge::Seen
        } else {
            Knowledge::Unseen
        };
        if changes.is_empty()
            && (is_missed || (knowledge == Knowledge::Unseen && is_retyped(weave, line, writer)))
        {
            changes.push(line.placed_by);
        }
        if !is_missed && (line.is_committed || knowledge == Knowledge::Seen) {
            changes.retain(runs);
        }
        changes
            .into_iter()
            .for_each(|change| add(false, index, line.id, change, knowledge, line.is_committed));
    }

    let removers = LazyCell::new(|| weave.removers(step.change));
    for index in step.added().filter(|&index| !open.held.contains(&step.ids[index])) {
        let in_place = step.revived.get(&index).map(|line| line.placed_by);
        // Who removed a line with this text anywhere, the latest first. A line that is known to be old has a
        // remover, even if the file has been rearranged since.
        let anywhere = || removers.get(&hash(step.after[index])).into_iter().flatten().rev().copied();
        let (change, knowledge) = if is_kept_from_old.as_ref().is_some_and(|old| old[index].is_some()) {
            let candidates = Vec::from_iter(in_place.into_iter().chain(anywhere()));
            (writer.missed_removal(weave, step.change, &candidates), Knowledge::Missed)
        } else {
            // A line with names that came back elsewhere and was removed again is still the same line.
            let is_sought = writer.is_discard && (in_place.is_none() || has_names(step.after[index]));
            let remover = in_place.max(is_sought.then(|| anywhere().next()).flatten());
            let is_put_back = open.all.contains(&step.ids[index]) && !writer.is_discard;
            let change =
                remover.filter(|change| *change > weave.clean_at && is_other(change) && !is_put_back);
            match change {
                Some(change) if change <= writer.caught_up => (Some(change).filter(runs), Knowledge::Seen),
                _ => (change, Knowledge::Unseen),
            }
        };
        change.into_iter().for_each(|change| add(true, index, step.ids[index], change, knowledge, false));
    }
    found
}

/// Whether another agent typed a line of the writer's own again, after it had been removed.
fn is_retyped(weave: &Weave, line: &Line, writer: &Writer) -> bool {
    let mark = weave.mark(line.placed_by);
    !line.is_committed && mark.origin == Origin::Typed && mark.is_agents() && !mark.is_by(writer.authors)
}

impl Writer<'_> {
    /// The change that removed a line which the write `own` has kept from an older version, if that must be kept.
    /// Among like lines it may have left no trace of that, so the `candidates` may all be too old.
    fn missed_removal(&self, weave: &Weave, own: ChangeId, candidates: &[ChangeId]) -> Option<ChangeId> {
        let is_unseen = |change: &ChangeId| self.caught_up < *change && *change < own;
        let can_miss = |change: &ChangeId| self.can_miss(weave, *change);
        if candidates.iter().any(is_unseen) {
            return candidates.iter().copied().filter(is_unseen).find(can_miss);
        }
        let likeliest = candidates.first().copied().unwrap_or(UNRECORDED);
        weave.changes().filter(is_unseen).chain([likeliest]).find(can_miss)
    }

    /// Whether a change that the write was made without must be kept. An agent may drop its own earlier work,
    /// but not what git brought in for it or is only presumed its own, nor what it wrote while this call was under way.
    fn can_miss(&self, weave: &Weave, change: ChangeId) -> bool {
        let mark = weave.mark(change);
        let is_same_call =
            mark.authors == self.authors && self.authors.iter().any(|author| author.item().is_some());
        let is_own = mark.is_by(self.authors) && mark.origin != Origin::Git && !mark.is_presumed;
        !is_same_call && (!is_own || change > self.began)
    }
}
