//! What an unchecked write did to the work that its author had not seen.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::merge::Region;
use super::moves::Moves;
use super::words::{names, words};
use super::{Merge, Side};

pub struct Losses {
    /// The written text with the dropped work put back.
    pub merged_back: String,
    /// That, with the overwritten work put back too.
    pub restored: String,
}

impl Losses {
    /// The author knew `view`, the file held `before`, and the author wrote `after`. It may have been
    /// made from `before`, as by a formatter.
    pub fn find(view: &str, before: &str, after: &str) -> Self {
        Self::of_command(view, before, after, "")
    }

    /// [`Self::find`] for an agent's command, which may also add names that stand in it to a line.
    pub fn of_command(view: &str, before: &str, after: &str, command: &str) -> Self {
        let typed: HashSet<&str> = names(command).collect();
        let merge = &Merge::new(view, after, before);
        let counts = LineCounts::new(merge);
        Self::of(merge, |at, region| {
            let around = with_rewritten_neighbours(merge, at);
            let was_rewritten = region.winner.is_none() || around.current != region.current;
            if counts.moved(merge, region) || (was_rewritten && reformatted(merge, &around, &typed)) {
                Fate::Kept
            } else if region.winner.is_none() || has_grown(merge, region, &around) {
                // Neighbours that grew may have the lines in another form, which putting them back would double.
                Fate::Overwritten
            } else {
                Fate::Dropped
            }
        })
    }

    /// [`Self::find`] for a text that was written out from memory, and so can have moved or reformatted
    /// no unseen line.
    pub fn of_typed(view: &str, before: &str, after: &str) -> Self {
        let merge = &Merge::new(view, after, before);
        let whole: fn(&str) -> Vec<&str> = |line| line.trim_end().lines().collect();
        Self::of(merge, |_, region| match region.winner {
            Some(_) => Fate::Dropped,
            None if keeps(merge, region, whole) || has_same_words(merge, region) => Fate::Kept,
            None => Fate::Overwritten,
        })
    }

    /// `fate` is asked about each region that has unseen work which the written text lacks as it was.
    fn of(merge: &Merge, fate: impl Fn(usize, &Region) -> Fate) -> Self {
        let judge = |(at, region): (usize, &Region)| match region.winner {
            Some(Side::Current) => Fate::Kept,
            _ => fate(at, region),
        };
        let (fates, moves) = (Vec::from_iter(merge.regions.iter().enumerate().map(judge)), Moves::of(merge));
        let is_lost = moves.tied_to(|at| fates[at] != Fate::Kept);
        let is_written_over = moves
            .tied_to(|at| fates[at] == Fate::Overwritten || merge.regions[at].winner != Some(Side::Proposed));
        let lost = || (0..is_lost.len()).filter(|&at| is_lost[at]);
        Self {
            merged_back: merge.taking(lost().filter(|&at| !is_written_over[at]).map(|at| &merge.regions[at])),
            restored: merge.taking(lost().map(|at| &merge.regions[at])),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Dropped,
    Overwritten,
}

/// A region of inserted lines that the written text lacks, with the writer's changes right beside it:
/// a diff puts there what a formatter made of them.
fn with_rewritten_neighbours(merge: &Merge, at: usize) -> Region {
    let (region, mut around) = (&merge.regions[at], merge.regions[at].clone());
    let is_dropped_insertion = region.winner == Some(Side::Proposed) && region.base.is_empty();
    for neighbour in merge.regions.iter().take(at + 2).skip(at.saturating_sub(1)) {
        let touches = neighbour.base.end == region.base.start || neighbour.base.start == region.base.end;
        if is_dropped_insertion && touches && neighbour.winner == Some(Side::Current) {
            let span = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
            around.base = span(&around.base, &neighbour.base);
            around.current = span(&around.current, &neighbour.current);
            around.proposed = span(&around.proposed, &neighbour.proposed);
        }
    }
    around
}

/// Whether the writer made more lines of an insertion's neighbours, or gave them all its names.
fn has_grown(merge: &Merge, insertion: &Region, around: &Region) -> bool {
    let [old, theirs, written] = [
        &merge.base[around.base.clone()],
        &merge.proposed[insertion.proposed.clone()],
        &merge.current[around.current.clone()],
    ]
    .map(|lines| lines.iter().flat_map(|line| names(line)).collect::<HashSet<_>>());
    around.current.len() > around.base.len() || (theirs.is_subset(&written) && !theirs.is_subset(&old))
}

fn has_same_words(merge: &Merge, region: &Region) -> bool {
    let [theirs, written] =
        [&merge.proposed[region.proposed.clone()], &merge.current[region.current.clone()]];
    theirs.iter().flat_map(|line| words(line)).eq(written.iter().flat_map(|line| words(line)))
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

/// A formatter keeps the words in order and puts no new name among them. Lines that have them all
/// by chance, as `from flask import json` has those of `import json`, have other names too.
fn reformatted<'a>(merge: &Merge<'a>, region: &Region, typed: &HashSet<&str>) -> bool {
    let names = |line: &&'a str| Vec::from_iter(names(line).filter(|name| !typed.contains(name)));
    let theirs: Vec<&str> = merge.proposed[region.proposed.clone()].iter().flat_map(names).collect();
    let written = merge.current[region.current.clone()].iter().map(names);
    let unmatched = written.fold(&theirs[..], |rest, line| rest.strip_prefix(&line[..]).unwrap_or(rest));
    unmatched.is_empty() && keeps(merge, region, words)
}

/// Whether the written lines have the other author's `parts` in order, and none that they took out.
fn keeps(merge: &Merge, region: &Region, parts: fn(&str) -> Vec<&str>) -> bool {
    let [old, theirs, written] = [
        &merge.base[region.base.clone()],
        &merge.proposed[region.proposed.clone()],
        &merge.current[region.current.clone()],
    ]
    .map(|lines| lines.iter().flat_map(|line| parts(line)).collect::<Vec<_>>());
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
    fn a_line_that_is_rewritten_with_its_neighbour_is_not_doubled() {
        let (view, before) = ("a=1\nend\n", "a=1\nif a { pay(a); }\nend\n");
        let formatted = "a = 1\nif a {\n    pay(a);\n}\nend\n";
        assert_eq!(outcome(view, before, formatted).1, formatted);
        let renamed = "b=1\nif b { pay(b); }\nend\n";
        let (merged_back, restored) = outcome(view, before, renamed);
        assert!(merged_back == renamed && restored.contains("pay(a)"));
        let joined = "#[derive(A, B)]\nS\n";
        assert_eq!(outcome("#[derive(A)]\nS\n", "#[derive(A)]\n#[derive(B)]\nS\n", joined).0, joined);
        assert_eq!(outcome(view, before, "a=2\nend\n").0, "a=2\nif a { pay(a); }\nend\n");
    }

    #[test]
    fn text_that_happens_to_have_the_words_of_an_unseen_line_is_no_reformat() {
        for (view, before, after) in [
            ("x\n", "import json\nx\n", "from flask import json\nx\n"),
            ("t = a\n", "t = (a + b) * c\n", "t = a + b * c + 1\n"),
            ("if a:\n  b()\n", "if a:\nb()\n", "if a:\n  b(1)\n"),
        ] {
            assert_eq!(Losses::of_typed(view, before, after).restored, before);
            assert_eq!(Losses::find(view, before, after).restored, before);
        }
        assert_eq!(Losses::of_typed("x\n", "a=1\nx\n", "a = 1\nx\n").restored, "a = 1\nx\n");
        assert_eq!(Losses::of_typed("x\n", "a\nx\n", "a\nb\nx\n").restored, "a\nb\nx\n");
    }

    #[test]
    fn an_overwritten_operator_is_a_loss() {
        assert_eq!(outcome("a < b\n", "a <= b\n", "a < b // why\n").1, "a <= b\n");
        assert_eq!(outcome("if !x\n", "if x\n", "if !x && y\n").1, "if x\n");
    }
}
