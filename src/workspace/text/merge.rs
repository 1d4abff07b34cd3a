//! The three-way merge.
//!
//! It agrees with git where git is clean, but does not double lines that both sides moved. Unlike git,
//! it also merges edits of neighbouring lines if neither can have changed what the other's lines mean.

use std::collections::HashSet;
use std::ops::Range;

use super::diff::{Hunk, hunks, lines};
use super::moves::Moves;
use super::words::words;
use crate::protocol::LineRange;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Current,
    Proposed,
}

/// A place that one side or both changed, as lines of each of the three texts.
#[derive(Clone, Debug)]
pub struct Region {
    pub base: Range<usize>,
    pub current: Range<usize>,
    pub proposed: Range<usize>,
    /// Whose lines the merge takes. `None` is a clash.
    pub winner: Option<Side>,
}

pub struct Merge<'a> {
    pub base: Vec<&'a str>,
    pub current: Vec<&'a str>,
    pub proposed: Vec<&'a str>,
    pub regions: Vec<Region>,
}

/// A hunk of one side, with the lines it puts in.
struct SideHunk<'a> {
    side: Side,
    old: Range<usize>,
    new: &'a [&'a str],
    /// Whether it may touch a hunk of the other side.
    may_touch: bool,
}

impl<'a> Merge<'a> {
    /// For a merge that nobody asked for. Edits that touch clash, unless both keep the file's shape.
    pub fn new(base: &'a str, current: &'a str, proposed: &'a str) -> Self {
        Self::with_rule([base, current, proposed], keeps_shape)
    }

    /// For a merge that the user asked for, or that is never written. Edits that touch are merged.
    pub fn lenient(base: &'a str, current: &'a str, proposed: &'a str) -> Self {
        Self::with_rule([base, current, proposed], |_, _| true)
    }

    fn with_rule(texts: [&'a str; 3], may_touch: TouchRule) -> Self {
        let [base, current, proposed] = texts.map(lines);
        let regions = regions(&base, &current, &proposed, may_touch);
        Self { base, current, proposed, regions }
    }

    /// The merge that takes back each of the `hunks` by which `old` became `new`.
    pub fn reverting(old: &[&'a str], new: &[&'a str], hunks: &[Hunk]) -> Self {
        let region = |Hunk { old, new }: &Hunk| Region {
            base: new.clone(),
            current: new.clone(),
            proposed: old.clone(),
            winner: Some(Side::Proposed),
        };
        Self {
            base: new.into(),
            current: new.into(),
            proposed: old.into(),
            regions: hunks.iter().map(region).collect(),
        }
    }

    /// The hunks from the proposed text to the current one. Unlike a plain diff, they never take a line that
    /// one side added for a like line that the other side added elsewhere.
    pub fn differences(&self) -> Vec<Hunk> {
        let mut all: Vec<Hunk> = Vec::new();
        for Region { current, proposed, .. } in &self.regions {
            for Hunk { old, new } in hunks(&self.proposed[proposed.clone()], &self.current[current.clone()]) {
                let old = proposed.start + old.start..proposed.start + old.end;
                let new = current.start + new.start..current.start + new.end;
                match all.last_mut().filter(|last| last.old.end == old.start) {
                    Some(last) => (last.old.end, last.new.end) = (old.end, new.end),
                    None => all.push(Hunk { old, new }),
                }
            }
        }
        all
    }

    /// The regions that `is_wanted` picks, with the other end of each move, and whether none of them clashes.
    pub fn select(&self, is_wanted: impl Fn(&Region) -> bool) -> (Vec<&Region>, bool) {
        let moves = Moves::of(self);
        let (is_selected, clashes) = (moves.tied_to(|at| is_wanted(&self.regions[at])), moves.clashes());
        let selected = || (0..self.regions.len()).filter(|&at| is_selected[at]);
        let is_clean = selected().all(|at| !clashes[at] && self.regions[at].winner == Some(Side::Proposed));
        (selected().map(|at| &self.regions[at]).collect(), is_clean)
    }

    /// Whether the current text already has every proposed change in its place. A like line elsewhere is another.
    pub fn adds_nothing(&self) -> bool {
        let contains = |lines: &[&str], part: &[&str]| {
            let mut rest = lines.iter();
            part.iter().all(|line| rest.any(|other| other.trim_end() == line.trim_end()))
        };
        self.regions.iter().all(|region| {
            let (current, proposed) =
                (&self.current[region.current.clone()], &self.proposed[region.proposed.clone()]);
            match region.winner {
                Some(side) => side == Side::Current,
                None if proposed.is_empty() => !contains(current, &self.base[region.base.clone()]),
                None => contains(current, proposed),
            }
        })
    }

    /// Each region with its winner. A move that clashes at one end clashes at the other too.
    fn winners(&self) -> impl Iterator<Item = (&Region, Option<Side>)> {
        let regions = self.regions.iter().zip(Moves::of(self).clashes());
        regions.map(|(region, clashes)| (region, region.winner.filter(|_| !clashes)))
    }

    /// The clashing lines of the current text.
    pub fn clashes(&self) -> Vec<LineRange> {
        let clashes = self.winners().filter(|(_, winner)| winner.is_none());
        clashes
            .map(|(region, _)| LineRange { start: region.current.start, end: region.current.end })
            .collect()
    }

    /// The merged text, if nothing clashes.
    pub fn clean(&self) -> Option<String> {
        let taken = self.regions.iter().filter(|region| region.winner == Some(Side::Proposed));
        self.winners().all(|(_, winner)| winner.is_some()).then(|| self.taking(taken))
    }

    /// The merged text, with `side` winning each clash.
    pub fn preferring(&self, side: Side) -> String {
        let taken = self.winners().filter(|(_, winner)| winner.unwrap_or(side) == Side::Proposed);
        self.taking(taken.map(|(region, _)| region))
    }

    /// The current text, with the proposed lines in these regions.
    pub fn taking<'r>(&self, regions: impl IntoIterator<Item = &'r Region>) -> String {
        let (mut lines, mut next) = (Vec::new(), 0);
        for region in regions {
            lines.extend(&self.current[next..region.current.start]);
            lines.extend(&self.proposed[region.proposed.clone()]);
            next = region.current.end;
        }
        lines.extend(&self.current[next..]);
        join(lines)
    }
}

/// Joins lines from several texts. A last line that is last no more gets its line end.
pub(super) fn join(lines: Vec<&str>) -> String {
    let mut text = String::new();
    for line in lines {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(line);
    }
    text
}

/// Whether a hunk with these old and new lines may touch one of the other side.
type TouchRule = fn(&[&str], &[&str]) -> bool;

/// Whether a hunk only adds lines, or replaces each line by one of the same indentation. Any other may have
/// opened, closed or removed the block that its neighbours are in.
fn keeps_shape(old: &[&str], new: &[&str]) -> bool {
    let indentation = |line: &str| line.chars().take_while(|c| " \t".contains(*c)).collect::<String>();
    old.is_empty() || old.iter().map(|line| indentation(line)).eq(new.iter().map(|line| indentation(line)))
}

fn regions(base: &[&str], current: &[&str], proposed: &[&str], may_touch: TouchRule) -> Vec<Region> {
    let mut all = Vec::new();
    for (side, text) in [(Side::Current, current), (Side::Proposed, proposed)] {
        all.extend(hunks(base, text).into_iter().map(|hunk| SideHunk {
            side,
            may_touch: may_touch(&base[hunk.old.clone()], &text[hunk.new.clone()]),
            old: hunk.old,
            new: &text[hunk.new],
        }));
    }
    all.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));

    let mut clusters: Vec<Vec<SideHunk>> = Vec::new();
    for hunk in all {
        let rival = clusters.last().and_then(|cluster| cluster.iter().rfind(|other| other.side != hunk.side));
        match (rival.is_some_and(|rival| collide(rival, &hunk)), clusters.last_mut()) {
            (true, Some(cluster)) => cluster.push(hunk),
            _ => clusters.push(vec![hunk]),
        }
    }

    // How far each side's line numbers have moved from the base's.
    let mut shifts = [0_isize; 2];
    let region = |cluster: Vec<SideHunk>| {
        let base = cluster[0].old.start..cluster.iter().map(|hunk| hunk.old.end).max().unwrap_or(0);
        let [ours, theirs] = [Side::Current, Side::Proposed].map(|side| {
            let shift = &mut shifts[side as usize];
            let start = base.start.saturating_add_signed(*shift);
            let own = cluster.iter().filter(|hunk| hunk.side == side);
            *shift += own.map(|hunk| hunk.new.len() as isize - hunk.old.len() as isize).sum::<isize>();
            start..base.end.saturating_add_signed(*shift)
        });
        let winner = match cluster.as_slice() {
            [only] => Some(only.side),
            _ => (current[ours.clone()] == proposed[theirs.clone()]).then_some(Side::Current),
        };
        Region { base, current: ours, proposed: theirs, winner }
    };
    clusters.into_iter().map(region).collect()
}

/// Whether two hunks of opposite sides, in order, cannot both be applied.
fn collide(first: &SideHunk, second: &SideHunk) -> bool {
    if first.old.end != second.old.start {
        return first.old.end > second.old.start;
    }
    // They touch. Two insertions have no order, and a line that both put in, in any layout, would be doubled.
    let wordy: HashSet<_> = first
        .new
        .iter()
        .filter(|line| line.contains(char::is_alphanumeric))
        .map(|line| words(line))
        .collect();
    !(first.may_touch && second.may_touch)
        || (first.old.is_empty() && second.old.is_empty())
        || second.new.iter().any(|line| wordy.contains(&words(line)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn merged(base: &str, current: &str, proposed: &str) -> Option<String> {
        let [base, current, proposed] = [base, current, proposed].map(|text| text.replace(' ', "\n") + "\n");
        Merge::new(&base, &current, &proposed).clean().map(|text| text.trim_end().replace('\n', " "))
    }

    #[test]
    fn neighbouring_edits_merge() {
        assert_eq!(merged("a b c", "A b c", "a B c").unwrap(), "A B c");
        assert_eq!(merged("a b c", "a B c", "a x b y c").unwrap(), "a x B y c");
    }

    #[test]
    fn neighbouring_edits_clash_if_one_deletes_lines_or_changes_their_indentation() {
        assert_eq!(merged("a b c", "a c", "a b C"), None);
        assert_eq!(merged("a b c", "a \tb c", "a b x c"), None);
        assert_eq!(Merge::lenient("a\nb\nc\n", "a\nc\n", "a\nb\nC\n").clean().unwrap(), "a\nC\n");
    }

    #[test]
    fn overlapping_edits_clash_unless_they_are_the_same() {
        assert_eq!(merged("a b c", "a X c", "a Y c"), None);
        assert_eq!(merged("a b", "a x b", "a y b"), None);
        assert_eq!(merged("a b", "A x b", "a x b"), None);
        assert_eq!(merged("a b c", "a X c", "a X c d").unwrap(), "a X c d");
    }

    /// Where, how many lines go, and what comes.
    type Stroke = (usize, usize, Vec<String>);

    /// Like code, about a third of the lines are ones that occur often.
    fn some_lines(count: Range<usize>) -> impl Strategy<Value = Vec<String>> {
        let line = prop_oneof![2 => "[a-z]{8}\n", 1 => "(|\\}|return)\n"];
        prop::collection::vec(line, count)
    }

    fn strokes() -> impl Strategy<Value = Vec<Stroke>> {
        prop::collection::vec((0..40_usize, 0..3_usize, some_lines(0..4)), 1..4)
    }

    fn edited(base: &[String], strokes: &[Stroke]) -> String {
        let mut lines = base.to_vec();
        for (at, removed, added) in strokes {
            let at = at % (lines.len() + 1);
            lines.splice(at..lines.len().min(at + removed), added.clone());
        }
        lines.concat()
    }

    fn merged_by_git(folder: &std::path::Path, texts: [&str; 3]) -> Option<String> {
        for (name, text) in ["base", "current", "proposed"].into_iter().zip(texts) {
            std::fs::write(folder.join(name), text).unwrap();
        }
        let arguments = ["merge-file", "-p", "current", "base", "proposed"];
        let git = std::process::Command::new("git").args(arguments).current_dir(folder).output().unwrap();
        git.status.success().then(|| String::from_utf8(git.stdout).unwrap())
    }

    #[test]
    fn merges_agree_with_git_where_git_is_clean() {
        let (mut runner, folder) = (TestRunner::deterministic(), tempfile::tempdir().unwrap());
        let (cases, mut clean, mut differing) = ((some_lines(5..40), strokes(), strokes()), 0, Vec::new());
        for _ in 0..600 {
            let (lines, ours, theirs) = cases.new_tree(&mut runner).unwrap().current();
            let (base, current, proposed) = (lines.concat(), edited(&lines, &ours), edited(&lines, &theirs));
            let Some(expected) = merged_by_git(folder.path(), [&base, &current, &proposed]) else { continue };
            clean += 1;
            let found = Merge::new(&base, &current, &proposed).clean();
            if found.as_ref() != Some(&expected) {
                differing.push([base, current, proposed, expected, found.unwrap_or_default()]);
            }
        }
        assert!(clean > 300 && differing.is_empty(), "{differing:#?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn edits_of_different_lines_never_clash(owners in prop::collection::vec((0..3_usize, 0..3_usize), 1..30)) {
            let text = |sides: &[usize]| -> String {
                let line = |(at, (owner, count)): (usize, &(usize, usize))| {
                    if sides.contains(owner) {
                        (0..*count).map(|part| format!("new {at} {part}\n")).collect()
                    } else {
                        format!("old {at}\n")
                    }
                };
                owners.iter().enumerate().map(line).collect()
            };
            prop_assert_eq!(Merge::lenient(&text(&[]), &text(&[1]), &text(&[2])).clean(), Some(text(&[1, 2])));
        }
    }
}
