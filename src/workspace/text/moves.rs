//! A diff shows a move as a deletion and an insertion. Taking one without the other would lose or
//! double the lines, so both go the same way.

use std::collections::HashMap;

use super::merge::{Merge, Region};

impl Merge<'_> {
    /// For each region: whether it is a seed, or lines moved between it and one, in any number of steps.
    pub(super) fn tied_to(&self, is_seed: impl Fn(&Region) -> bool) -> Vec<bool> {
        let mut is_tied: Vec<bool> = self.regions.iter().map(is_seed).collect();
        let mut pending: Vec<usize> = (0..is_tied.len()).filter(|&region| is_tied[region]).collect();
        let partners = if pending.is_empty() { Vec::new() } else { self.partners() };
        while let Some(region) = pending.pop() {
            let untied = |&&other: &&usize| !std::mem::replace(&mut is_tied[other], true);
            pending.extend(partners[region].iter().filter(untied));
        }
        is_tied
    }

    /// For each region, those that either side moved a line to or from.
    fn partners(&self) -> Vec<Vec<usize>> {
        let regions = || self.regions.iter();
        let origins = places(&self.base, regions().map(|region| region.base.clone()));
        let targets = [
            places(&self.current, regions().map(|region| region.current.clone())),
            places(&self.proposed, regions().map(|region| region.proposed.clone())),
        ];
        let mut partners = vec![Vec::new(); self.regions.len()];
        for (line, &to) in targets.iter().flatten() {
            if let Some(&from) = origins.get(line) {
                partners[from].push(to);
                partners[to].push(from);
            }
        }
        partners
    }
}

/// The region of each line that tells where it came from: one with words, which occurs once.
fn places<'a>(
    text: &[&'a str],
    regions: impl Iterator<Item = std::ops::Range<usize>>,
) -> HashMap<&'a str, usize> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    text.iter().for_each(|line| *counts.entry(line.trim()).or_default() += 1);
    regions
        .enumerate()
        .flat_map(|(region, lines)| text[lines].iter().map(move |line| (line.trim(), region)))
        .filter(|(line, _)| counts[line] == 1 && line.contains(char::is_alphanumeric))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::workspace::text::{Losses, Merge, Side};

    #[test]
    fn a_move_that_clashes_at_one_end_is_taken_or_left_whole() {
        let (base, moved) = ("f\na\nb\nc\nd\n", "a\nb\nc\n  f\nD\n");
        let at_target = Merge::new(base, "f\na\nb\nc\nnew\nd\n", "a\nb\nc\n  f\nd\nend\n");
        assert_eq!(at_target.preferring(Side::Current), "f\na\nb\nc\nnew\nd\nend\n");
        assert_eq!(at_target.clashes().len(), 2);
        let at_origin = Merge::new(base, moved, "F\na\nb\nc\nd\n");
        assert_eq!(at_origin.preferring(Side::Proposed), "F\na\nb\nc\nd\n");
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
        fn no_outcome_lacks_a_line_that_both_sides_have(ours in version("ours"), theirs in version("theirs")) {
            let base: String = (0..12).map(|line| format!("{line}\n")).collect();
            let merge = Merge::new(&base, &ours, &theirs);
            let Losses { merged_back, restored } = Losses::of_typed(&base, &theirs, &ours);
            let has = |text: &str, line: &str| text.lines().any(|other| other == line);
            for outcome in [merge.preferring(Side::Current), merge.preferring(Side::Proposed), merged_back, restored] {
                for line in ours.lines().filter(|line| has(&theirs, line)) {
                    prop_assert!(has(&outcome, line), "{line} is not in {outcome:?}");
                }
            }
        }
    }
}
