//! The weave of a file: its lines in order, with their authors, and among them the lines that were removed.
//!
//! Its live lines are those of one version. It holds no text, so it is always given that version's lines.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::descent::{Carried, descents};
use super::line::{Line, Mark, Origin, hash, runs};
use super::revival::revivals;
use super::step::Step;
use crate::protocol::{Author, ChangeId, LineRange};
use crate::workspace::text::{Hunk, aligned, has_names};

/// How many changes' removed lines are remembered.
const MAX_REMOVALS: usize = 64;
/// Stands for what the user wrote before the ledger, or the weave, began.
pub(super) const UNRECORDED: ChangeId = ChangeId(0);

#[derive(Clone, Serialize, Deserialize)]
pub struct Weave {
    #[serde(with = "runs")]
    lines: Vec<Line>,
    marks: BTreeMap<ChangeId, Mark>,
    next_id: u64,
    /// The last change after which the file was as committed. Removals up to it are nobody's work.
    pub clean_at: ChangeId,
}

/// A write, lined up with a weave.
pub struct Edit<'a> {
    pub before: &'a [&'a str],
    pub after: &'a [&'a str],
    pub hunks: Vec<Hunk>,
    /// By index in `after`, the index in the weave of the removed line that it is.
    revivals: BTreeMap<usize, usize>,
}

impl Weave {
    /// The weave of a committed version. `change` keeps its ids apart from those of every other weave.
    pub fn committed(line_count: usize, change: ChangeId) -> Self {
        let first =
            Line { id: 0, written_by: Rc::new([]), placed_by: UNRECORDED, is_committed: true, removed: None };
        let ids = first_id(change)..first_id(change) + line_count as u64;
        Self {
            next_id: ids.end,
            lines: ids.map(|id| Line { id, ..first.clone() }).collect(),
            marks: [(UNRECORDED, Mark::new(vec![Author::User], Origin::Typed))].into(),
            clean_at: ChangeId(-1),
        }
    }

    pub fn live(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.removed.is_none())
    }

    pub fn mark(&self, change: ChangeId) -> &Mark {
        &self.marks[&change]
    }

    /// The changes that wrote and modified a line. One that came from a commit is the work of whoever put it back.
    pub fn writers_of<'a>(&self, line: &'a Line) -> &'a [ChangeId] {
        match &*line.written_by {
            [] if !line.is_committed => std::slice::from_ref(&line.placed_by),
            changes => changes,
        }
    }

    /// Whether a line is uncommitted, and the work of these writers alone.
    pub fn is_only_by(&self, line: &Line, writers: &[Author]) -> bool {
        !line.is_committed && self.writers_of(line).iter().all(|&change| self.mark(change).is_by(writers))
    }

    /// Whether a line is uncommitted, and not the work of these writers alone.
    pub fn is_others_work(&self, line: &Line, writers: &[Author]) -> bool {
        !line.is_committed && !self.is_only_by(line, writers)
    }

    /// By the hash of each removed line, the changes before `until` that removed such a line.
    pub(super) fn removers(&self, until: ChangeId) -> HashMap<u64, BTreeSet<ChangeId>> {
        let mut removers: HashMap<u64, BTreeSet<ChangeId>> = HashMap::new();
        let removed = self.lines.iter().filter_map(|line| Some((line.removed?, line.placed_by)));
        for (hash, change) in removed.filter(|&(_, change)| change < until) {
            removers.entry(hash).or_default().insert(change);
        }
        removers
    }

    /// The changes that have left a trace in it, the latest first.
    pub(super) fn changes(&self) -> impl Iterator<Item = ChangeId> {
        self.marks.keys().rev().copied()
    }

    /// Who put lines into these ranges, or took lines out of them, after the change `since`.
    pub fn authors_in(&self, ranges: &[LineRange], since: ChangeId) -> Vec<Author> {
        let (mut changes, mut index) = (BTreeSet::new(), 0);
        for line in &self.lines {
            let is_live = line.removed.is_none();
            let is_within =
                |range: &LineRange| range.start <= index && index + usize::from(is_live) <= range.end;
            if line.placed_by > since && ranges.iter().any(is_within) {
                changes.insert(line.placed_by);
            }
            index += usize::from(is_live);
        }
        Author::distinct(changes.iter().rev().flat_map(|&change| &self.mark(change).authors))
    }

    /// Notes which of the live `lines` any of these committed versions holds.
    pub fn set_committed(&mut self, lines: &[&str], commits: &[Vec<&str>]) {
        let held = Vec::from_iter(commits.iter().map(|commit| aligned(commit, lines)));
        for (at, line) in self.lines.iter_mut().filter(|line| line.removed.is_none()).enumerate() {
            line.is_committed = held.iter().any(|held| held[at].is_some());
        }
    }

    /// `before` must be its live lines.
    pub fn align<'a>(&self, before: &'a [&'a str], after: &'a [&'a str], hunks: Vec<Hunk>) -> Edit<'a> {
        Edit { revivals: revivals(&self.lines, after, &hunks), before, after, hunks }
    }

    /// Whether the lines that an edit removes or puts back are all these writers' own work.
    pub fn touches_only(&self, edit: &Edit, writers: &[Author]) -> bool {
        let live = Vec::from_iter(self.live());
        let removed = edit.hunks.iter().flat_map(|hunk| &live[hunk.old.clone()]).copied();
        let mut touched = removed.chain(edit.revivals.values().map(|&at| &self.lines[at]));
        touched.all(|line| self.is_only_by(line, writers) && self.mark(line.placed_by).is_by(writers))
    }

    pub fn apply<'a>(&mut self, edit: Edit<'a>, change: ChangeId, mark: Mark) -> Step<'a> {
        let Edit { before, after, hunks, revivals } = edit;
        let old = Vec::from_iter(self.live().cloned());
        let is_foreign = |line: &Line| self.is_others_work(line, &mark.authors);
        let descents = if hunks.iter().flat_map(|hunk| &old[hunk.old.clone()]).any(is_foreign) {
            // The user's writes may have been through a formatter, on saving or from a terminal.
            let is_typed_by_agent = mark.origin == Origin::Typed && mark.is_agents();
            let mut pairs = descents(before, after, &hunks, is_typed_by_agent);
            pairs.retain(|(_, new)| !revivals.contains_key(new));
            pairs
        } else {
            Vec::new()
        };
        let revived = revivals.iter().map(|(&new, &at)| (new, self.lines[at].clone())).collect();
        self.marks.insert(change, mark);
        self.next_id = self.next_id.max(first_id(change));
        let mut step = Step { change, before, after, hunks, old, revived, ids: Vec::new(), descents };
        self.splice(&step, &revivals, change);
        step.ids = self.live().map(|line| line.id).collect();
        step
    }

    /// Applies a difference between two versions that no recorded change accounts for.
    pub fn bridge(&mut self, edit: Edit) {
        self.apply(edit, UNRECORDED, self.mark(UNRECORDED).clone());
    }

    /// Marks the removed lines, and puts the added ones after them. One that is back keeps its place among them.
    fn splice(&mut self, step: &Step, revivals: &BTreeMap<usize, usize>, change: ChangeId) {
        let mut parents: HashMap<usize, Vec<ChangeId>> = HashMap::new();
        for &(old, new) in step.descents.iter().filter(|(old, _)| !step.old[*old].is_committed) {
            parents.entry(new).or_default().extend(self.writers_of(&step.old[old]));
        }
        let (is_back, own) = (HashSet::<usize>::from_iter(revivals.values().copied()), Rc::from([change]));
        let mut rest = std::mem::take(&mut self.lines)
            .into_iter()
            .enumerate()
            .filter(|(at, _)| !is_back.contains(at))
            .peekable();
        let mut index = 0;
        for hunk in &step.hunks {
            let mut removed = VecDeque::new();
            while index < hunk.old.end
                && let Some((at, mut line)) = rest.next()
            {
                let (is_live, is_in_hunk) = (line.removed.is_none(), index >= hunk.old.start);
                if is_live && is_in_hunk {
                    // Whoever brings back a line of a commit does not bring back its first author's work.
                    line.written_by =
                        if line.is_committed { Rc::new([]) } else { self.writers_of(&line).into() };
                    (line.placed_by, line.removed) = (change, Some(hash(step.before[index])));
                }
                index += usize::from(is_live);
                if is_in_hunk { removed.push_back((at, line)) } else { self.lines.push(line) }
            }
            for new in hunk.new.clone() {
                let next_back = revivals.range(new..hunk.new.end).next().map_or(usize::MAX, |(_, &at)| at);
                while let Some((_, above)) = removed.pop_front_if(|(at, _)| *at < next_back) {
                    self.lines.push(above);
                }
                let line = if let Some(line) = step.revived.get(&new) {
                    while let Some((_, above)) =
                        rest.next_if(|(at, line)| line.removed.is_some() && *at < next_back)
                    {
                        self.lines.push(above);
                    }
                    Line { placed_by: change, removed: None, ..line.clone() }
                } else {
                    self.next_id += 1;
                    let written_by =
                        parents.get(&new).map_or_else(|| Rc::clone(&own), |old| self.modified(old, change));
                    Line {
                        id: self.next_id,
                        written_by,
                        placed_by: change,
                        is_committed: false,
                        removed: None,
                    }
                };
                self.lines.push(line);
            }
            self.lines.extend(removed.into_iter().map(|(_, line)| line));
        }
        self.lines.extend(rest.map(|(_, line)| line));
    }

    /// The writers of a line that `change` made from one by `writers`, with each author and origin once.
    fn modified(&self, writers: &[ChangeId], change: ChangeId) -> Rc<[ChangeId]> {
        let mut kept: Vec<ChangeId> = Vec::new();
        for &next in writers.iter().chain([&change]) {
            let mark = self.mark(next);
            let is_same = |&other: &ChangeId| {
                self.mark(other).origin == mark.origin && self.mark(other).is_by(&mark.authors)
            };
            if !kept.iter().any(is_same) {
                kept.push(next);
            }
        }
        kept.into()
    }

    /// The marks of a line, to go with it to another file.
    pub fn marks_of(&self, line: &Line) -> Vec<(ChangeId, Mark)> {
        self.writers_of(line).iter().map(|&change| (change, self.mark(change).clone())).collect()
    }

    /// Gives the live `lines` that `change` wrote the authors that they had in the file which they came from.
    /// Returns whether there were any.
    pub fn adopt(&mut self, lines: &[&str], change: ChangeId, carried: &Carried) -> bool {
        let live = Vec::from_iter((0..self.lines.len()).filter(|&at| self.lines[at].removed.is_none()));
        let (mut follows_carried, mut has_adopted) = (false, false);
        for (at, text) in live.into_iter().zip(lines) {
            let is_new = *self.lines[at].written_by == [change] && (follows_carried || has_names(text));
            let marks = carried.marks(text).filter(|_| is_new);
            follows_carried = marks.is_some();
            if let Some(marks) = marks {
                has_adopted = true;
                self.marks.extend(marks.iter().cloned());
                self.lines[at].written_by =
                    self.modified(&Vec::from_iter(marks.iter().map(|(change, _)| *change)), change);
            }
        }
        has_adopted
    }

    /// Forgets old removals, and the marks that no line has.
    pub fn trim(&mut self) {
        let removals = BTreeSet::from_iter(
            self.lines.iter().filter(|line| line.removed.is_some()).map(|line| line.placed_by),
        );
        if let Some(&oldest) = removals.iter().nth_back(MAX_REMOVALS) {
            self.lines.retain(|line| line.removed.is_none() || line.placed_by > oldest);
        }
        let mut used = HashSet::from([UNRECORDED]);
        for run in self.lines.chunk_by(|a, b| a.placed_by == b.placed_by && a.written_by == b.written_by) {
            used.extend(run[0].written_by.iter().chain([&run[0].placed_by]));
        }
        self.marks.retain(|change, _| used.contains(change));
    }
}

fn first_id(change: ChangeId) -> u64 {
    (change.0 as u64) << 28
}
