//! A diff shows a move as a deletion and an insertion. Taking one without the other would lose or
//! double the lines, so both go the same way.

use std::collections::HashMap;
use std::ops::Range;

use super::merge::{Merge, Region};

/// The lines that either side of a merge moved from one region to another.
pub(super) struct Moves<'a> {
    regions: &'a [Region],
    /// For each region, those that lines moved to or from.
    partners: Vec<Vec<usize>>,
    /// The regions where a move cannot be merged with the other side's work, though no lines overlap.
    torn: Vec<usize>,
}

impl<'a> Moves<'a> {
    pub fn of(merge: &'a Merge) -> Self {
        let regions = &merge.regions[..];
        let origins = places(&merge.base, regions.iter().map(|region| &region.base));
        let [ours, theirs] = [
            (&merge.current, places(&merge.current, regions.iter().map(|region| &region.current))),
            (&merge.proposed, places(&merge.proposed, regions.iter().map(|region| &region.proposed))),
        ]
        .map(|(text, targets)| moved_lines(&merge.base, &origins, text, targets));
        let (mut partners, mut torn) = (vec![Vec::new(); regions.len()], Vec::new());
        for (line, &(from, to)) in ours.iter().chain(&theirs) {
            partners[from].push(to);
            partners[to].push(from);
            // Moved to two places, it would be doubled.
            if [&ours, &theirs].iter().any(|side| side.get(line).is_some_and(|&(_, other)| other != to)) {
                torn.push(from);
            }
            // Lines put at the edge of a moved block may belong to it, and would be left behind.
            let neighbours = from.saturating_sub(1)..regions.len().min(from + 2);
            let added = neighbours.filter(|&other| is_added_at_edge(&regions[other], &regions[from]));
            torn.extend(added.flat_map(|other| [other, from]));
        }
        Self { regions, partners, torn }
    }

    /// For each region, whether it clashes: by itself, or through a move.
    pub fn clashes(&self) -> Vec<bool> {
        let clashes = (0..self.regions.len()).filter(|&at| self.regions[at].winner.is_none());
        self.reach(clashes.chain(self.torn.iter().copied()).collect())
    }

    /// For each region, whether it is a seed, or lines moved between it and one in any number of steps.
    pub fn tied_to(&self, is_seed: impl Fn(usize) -> bool) -> Vec<bool> {
        self.reach((0..self.regions.len()).filter(|&at| is_seed(at)).collect())
    }

    fn reach(&self, mut pending: Vec<usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.regions.len()];
        while let Some(region) = pending.pop() {
            if !std::mem::replace(&mut is_reached[region], true) {
                pending.extend(&self.partners[region]);
            }
        }
        is_reached
    }
}

fn is_added_at_edge(added: &Region, block: &Region) -> bool {
    let touches = added.base.start == block.base.start || added.base.start == block.base.end;
    added.base.is_empty() && touches && added.winner != block.winner
}

/// By line, the region that it is in. `regions` are their lines of `text`.
fn places<'a, 'r>(
    text: &[&'a str],
    regions: impl Iterator<Item = &'r Range<usize>>,
) -> HashMap<&'a str, usize> {
    let lines =
        |(at, lines): (usize, &Range<usize>)| text[lines.clone()].iter().map(move |line| (line.trim(), at));
    regions.enumerate().flat_map(lines).collect()
}

/// The region that each line of `base` left, and the one of `text` that it came to. Only a line with
/// words that occurs once tells where it came from.
fn moved_lines<'a>(
    base: &[&'a str],
    origins: &HashMap<&'a str, usize>,
    text: &[&'a str],
    targets: HashMap<&'a str, usize>,
) -> HashMap<&'a str, (usize, usize)> {
    let mut moved: HashMap<_, _> = (targets.into_iter())
        .filter_map(|(line, to)| Some((line, (*origins.get(line)?, to))))
        .filter(|(line, (from, to))| from != to && line.contains(char::is_alphanumeric))
        .collect();
    if !moved.is_empty() {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        base.iter().chain(text).for_each(|line| *counts.entry(line.trim()).or_default() += 1);
        moved.retain(|line, _| counts[line] == 2);
    }
    moved
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::workspace::text::{Merge, Side};

    #[test]
    fn a_move_that_clashes_at_one_end_is_taken_or_left_whole() {
        let (base, moved) = ("f\na\nb\nc\nd\n", "a\nb\nc\n  f\nD\n");
        let at_target = Merge::new(base, "f\na\nb\nc\nnew\nd\n", "a\nb\nc\n  f\nd\nend\n");
        assert_eq!(at_target.preferring(Side::Current), "f\na\nb\nc\nnew\nd\nend\n");
        assert_eq!(at_target.clashes().len(), 2);
        let at_origin = Merge::new(base, moved, "F\na\nb\nc\nd\n");
        assert_eq!(at_origin.preferring(Side::Proposed), "F\na\nb\nc\nd\n");
    }

    #[test]
    fn a_move_clashes_with_another_of_its_lines_and_with_lines_added_at_its_edge() {
        let (base, moved) = ("f\na\nb\nc\nd\ne\n", "a\nb\nc\nd\ne\nf\n");
        assert_eq!(Merge::new(base, moved, "a\nb\nf\nc\nd\ne\n").clean(), None);
        assert_eq!(Merge::new(base, moved, "f\n  more\na\nb\nc\nd\ne\n").clean(), None);
        assert_eq!(Merge::lenient(base, moved, "f\nA\nb\nc\nd\ne\n").clean().unwrap(), "A\nb\nc\nd\ne\nf\n");
    }

    /// The lines 0 to 11, after some are moved, and others replaced by or put after a line with this name.
    fn version(name: &'static str) -> impl Strategy<Value = String> {
        prop::collection::vec((0..12_usize, 0..12_usize, 0..3), 1..4).prop_map(move |strokes| {
            let mut lines: Vec<String> = (0..12).map(|line| format!("{line}\n")).collect();
            for (number, (from, to, kind)) in strokes.into_iter().enumerate() {
                match (kind, format!("{name}{number}\n")) {
                    (0, new) => lines[to] = new,
                    (1, new) => lines.insert(to, new),
                    _ => {
                        let line = lines.remove(from);
                        lines.insert(to, line);
                    }
                }
            }
            lines.concat()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_outcome_has_each_line_that_both_sides_have_once(ours in version("ours"), theirs in version("theirs")) {
            let base: String = (0..12).map(|line| format!("{line}\n")).collect();
            let merge = Merge::new(&base, &ours, &theirs);
            let repairs = (0..merge.regions.len()).map(|at| {
                merge.taking(merge.select(|region| std::ptr::eq(region, &merge.regions[at])).0)
            });
            let count = |text: &str, line: &str| text.lines().filter(|other| *other == line).count();
            for outcome in repairs.chain([Side::Current, Side::Proposed].map(|side| merge.preferring(side))) {
                for line in ours.lines().filter(|line| count(&theirs, line) == 1) {
                    prop_assert_eq!(count(&outcome, line), 1, "{} in {:?}", line, outcome);
                }
            }
        }
    }
}
