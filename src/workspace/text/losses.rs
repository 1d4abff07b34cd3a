//! What an unchecked write did to the work that its author had not seen.

use std::collections::HashMap;

use super::merge::Region;
use super::moves::Moves;
use super::{Merge, Side, words};

pub struct Losses {
    /// The written text with the dropped work put back.
    pub merged_back: String,
    /// That, with the overwritten work put back too.
    pub restored: String,
}

impl Losses {
    /// The author knew `view`, the file held `before`, and the author wrote `after`.
    pub fn find(view: &str, before: &str, after: &str) -> Self {
        let merge = Merge::new(view, after, before);
        let counts = LineCounts::new(&merge);
        Self::unless(&merge, |region| counts.moved(&merge, region))
    }

    /// [`Self::find`] for a text that was written out from memory, and so can have moved no unseen line.
    pub fn of_typed(view: &str, before: &str, after: &str) -> Self {
        Self::unless(&Merge::new(view, after, before), |_| false)
    }

    fn unless(merge: &Merge, was_moved: impl Fn(&Region) -> bool) -> Self {
        let moves = Moves::of(merge);
        let is_lost = moves.tied_to(|region| match region.winner {
            Some(Side::Current) => false,
            Some(Side::Proposed) => !was_moved(region),
            None => !was_moved(region) && !reformatted(merge, region),
        });
        let is_written_over = moves.tied_to(|region| region.winner != Some(Side::Proposed));
        let lost = || (0..is_lost.len()).filter(|&at| is_lost[at]);
        Self {
            merged_back: merge.taking(lost().filter(|&at| !is_written_over[at]).map(|at| &merge.regions[at])),
            restored: merge.taking(lost().map(|at| &merge.regions[at])),
        }
    }
}

/// How often each line occurs, apart from its layout.
struct LineCounts<'a> {
    before: HashMap<Vec<&'a str>, usize>,
    after: HashMap<Vec<&'a str>, usize>,
    /// The lines that the unseen change moved, and that are back where they were.
    moved_back: HashMap<Vec<&'a str>, usize>,
}

impl<'a> LineCounts<'a> {
    fn new(merge: &Merge<'a>) -> Self {
        let dropped = || merge.regions.iter().filter(|region| region.winner == Some(Side::Proposed));
        let removed = Vec::from_iter(dropped().flat_map(|region| &merge.base[region.base.clone()]).copied());
        let added =
            Vec::from_iter(dropped().flat_map(|region| &merge.proposed[region.proposed.clone()]).copied());
        let (removed, mut moved_back) = (count_lines(&removed), count_lines(&added));
        moved_back.retain(|line, _| removed.contains_key(line));
        Self { before: count_lines(&merge.proposed), after: count_lines(&merge.current), moved_back }
    }

    /// Whether the unseen change still holds elsewhere in the file, as after imports are sorted.
    fn moved(&self, merge: &Merge, region: &Region) -> bool {
        let old = count_lines(&merge.base[region.base.clone()]);
        let new = count_lines(&merge.proposed[region.proposed.clone()]);
        let still_holds = |line| {
            let (before, after) = (self.before.get(line), self.after.get(line));
            match new.get(line).cmp(&old.get(line)) {
                std::cmp::Ordering::Equal => true,
                _ if self.moved_back.contains_key(line) => false,
                std::cmp::Ordering::Greater => after >= before,
                std::cmp::Ordering::Less => after <= before,
            }
        };
        old != new && old.keys().chain(new.keys()).all(still_holds)
    }
}

/// Whether the written lines have the other author's words in order, and none that they took out.
fn reformatted(merge: &Merge, region: &Region) -> bool {
    let [old, theirs, written] = [
        &merge.base[region.base.clone()],
        &merge.proposed[region.proposed.clone()],
        &merge.current[region.current.clone()],
    ]
    .map(|lines| lines.iter().flat_map(|line| words(line)).collect::<Vec<_>>());
    let mut rest = written.iter();
    let in_order = theirs.iter().all(|word| rest.any(|other| other == word));
    let [old, theirs, written] = [old, theirs, written].map(count);
    in_order
        && old.keys().all(|word| old.get(word) <= theirs.get(word) || written.get(word) <= theirs.get(word))
}

fn count_lines<'a>(lines: &[&'a str]) -> HashMap<Vec<&'a str>, usize> {
    count(lines.iter().map(|line| words(line)).filter(|words| !words.is_empty()))
}

fn count<T: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(view: &str, before: &str, after: &str) -> (String, String) {
        let losses = Losses::find(view, before, after);
        (losses.merged_back, losses.restored)
    }

    #[test]
    fn dropped_lines_come_back_and_overwritten_ones_are_set_aside() {
        let (merged_back, restored) = outcome("a\nb\nc\n", "a\nnew\nb\ntheirs\n", "a\nb\nmine\n");
        assert_eq!(merged_back, "a\nnew\nb\nmine\n");
        assert_eq!(restored, "a\nnew\nb\ntheirs\n");
    }

    #[test]
    fn reformatting_and_sorting_lose_nothing() {
        for (view, before, after) in [
            ("x\n", "x\nf(a,'b')\n", "x\nf(\n    a,\n    \"b\",\n);\n"),
            ("use b;\nuse c;\n", "use b;\nuse c;\nuse a;\n", "use a;\nuse b;\nuse c;\n"),
        ] {
            assert_eq!(outcome(view, before, after).1, after);
        }
    }

    #[test]
    fn a_move_that_is_undone_and_a_line_that_the_writer_added_elsewhere_are_losses() {
        assert_eq!(outcome("a\nb\nc\nd\nx\n", "c\na\nb\nd\nx\n", "a\nb\nc\nd\ny\n").0, "c\na\nb\nd\ny\n");
        assert_eq!(
            Losses::of_typed("a\nb\nc\n", "a\nx\nb\nc\n", "a\nb\nc\nx\n").merged_back,
            "a\nx\nb\nc\nx\n"
        );
    }

    #[test]
    fn an_overwritten_operator_is_a_loss() {
        assert_eq!(outcome("a < b\n", "a <= b\n", "a < b // why\n").1, "a <= b\n");
        assert_eq!(outcome("if !x\n", "if x\n", "if !x && y\n").1, "if x\n");
    }
}
