//! Which lines of two texts may be the same line, and what may be a merge of two texts.
//!
//! Identical lines are interchangeable, and diff algorithms differ. So an alignment holds every pairing that
//! a reasonable diff could choose, and only what is true of all of them counts as certain.

use std::collections::{BTreeSet, HashSet};

/// The index of a line in the old text, and of an equal line in the new text.
type Pair = (usize, usize);

pub struct Alignment {
    possible: BTreeSet<Pair>,
    certain: Vec<Pair>,
}

pub fn count(text: &str, line: &str) -> usize {
    text.lines().filter(|it| *it == line).count()
}

impl Alignment {
    /// A pair is possible if a shortest diff has it, or if it lies between the same unique lines on both sides.
    /// If several unique lines changed their order, any two equal lines may be a pair.
    pub fn new(old_text: &str, new_text: &str) -> Self {
        let (old, new) = (Vec::from_iter(old_text.lines()), Vec::from_iter(new_text.lines()));
        let is_unique = |line| count(old_text, line) == 1 && count(new_text, line) == 1;
        let unique = Vec::from_iter(old.iter().map(|line| usize::from(is_unique(line))));
        let (unique_in_order, by_unique_lines) = best_pairs(&old, &new, &unique);
        let possible = if unique.iter().sum::<usize>() > unique_in_order + 1 {
            best_pairs(&old, &new, &vec![0; old.len()]).1
        } else {
            let mut possible = best_pairs(&old, &new, &vec![1; old.len()]).1;
            let settled = without_rivals(&possible);
            let is_open = |&(from, to): &Pair| {
                settled.iter().all(|pair| pair.0 != from) || settled.iter().all(|pair| pair.1 != to)
            };
            possible.extend(by_unique_lines.into_iter().filter(is_open));
            possible
        };
        Self { certain: without_rivals(&possible), possible }
    }

    /// The old lines that this new line may be.
    pub fn sources(&self, new: usize) -> impl Iterator<Item = usize> {
        self.possible.iter().filter(move |pair| pair.1 == new).map(|pair| pair.0)
    }

    pub fn is_removed(&self, old: usize) -> bool {
        self.possible.iter().all(|pair| pair.0 != old)
    }

    pub fn may_be_removed(&self, old: usize) -> bool {
        self.certain.iter().all(|pair| pair.0 != old)
    }

    pub fn may_be_added(&self, new: usize) -> bool {
        self.certain.iter().all(|pair| pair.1 != new)
    }
}

/// The greatest weight of a common subsequence, and the pairs of all subsequences that have it.
fn best_pairs(old: &[&str], new: &[&str], weights: &[usize]) -> (usize, BTreeSet<Pair>) {
    let all = || (0..old.len()).flat_map(|from| (0..new.len()).map(move |to| (from, to)));
    let gain = |from: usize, to: usize| if old[from] == new[to] { weights[from] } else { 0 };
    let mut prefix = vec![vec![0; new.len() + 1]; old.len() + 1];
    let mut suffix = prefix.clone();
    for (from, to) in all() {
        let skipped = prefix[from][to + 1].max(prefix[from + 1][to]);
        prefix[from + 1][to + 1] = skipped.max(prefix[from][to] + gain(from, to));
    }
    for (from, to) in all().rev() {
        let skipped = suffix[from][to + 1].max(suffix[from + 1][to]);
        suffix[from][to] = skipped.max(suffix[from + 1][to + 1] + gain(from, to));
    }
    let is_best = |&(from, to): &Pair| {
        old[from] == new[to] && prefix[from][to] + weights[from] + suffix[from + 1][to + 1] == suffix[0][0]
    };
    (suffix[0][0], all().filter(is_best).collect())
}

/// The pairs that neither cross another pair nor share a line with one.
fn without_rivals(pairs: &BTreeSet<Pair>) -> Vec<Pair> {
    let agrees = |pair: &Pair, other: &Pair| pair.0.cmp(&other.0) == pair.1.cmp(&other.1);
    pairs.iter().filter(|pair| pairs.iter().all(|other| agrees(pair, other))).copied().collect()
}

/// Whether `merged` has the changes of both sides and nothing else, for some choice among the possible pairs.
/// It does not judge whether two changes at one place should have clashed.
pub fn is_merge(base: &str, ours: &str, theirs: &str, merged: &str) -> bool {
    if base == theirs {
        return merged == ours;
    }
    let (to_ours, to_theirs) = (Alignment::new(base, ours), Alignment::new(base, theirs));
    let texts = [base, ours, theirs, merged].map(|text| Vec::from_iter(text.lines()));
    // A state says how many lines of each of the four texts are accounted for.
    let (mut open, mut visited) = (vec![[0; 4]], HashSet::new());
    while let Some(state @ [in_base, in_ours, in_theirs, _]) = open.pop() {
        let next @ [base_line, our_line, their_line, merged_line] =
            std::array::from_fn(|text| texts[text].get(state[text]));
        if next == [None; 4] {
            return true;
        }
        let we_keep = to_ours.possible.contains(&(in_base, in_ours));
        let they_keep = to_theirs.possible.contains(&(in_base, in_theirs));
        let we_remove = base_line.is_some() && to_ours.may_be_removed(in_base);
        let they_remove = base_line.is_some() && to_theirs.may_be_removed(in_base);
        let we_add = our_line.is_some() && our_line == merged_line && to_ours.may_be_added(in_ours);
        let they_add = their_line.is_some() && their_line == merged_line && to_theirs.may_be_added(in_theirs);
        let moves = [
            (we_keep && they_keep && base_line == merged_line, [1, 1, 1, 1]),
            (we_keep && they_remove, [1, 1, 0, 0]),
            (we_remove && they_keep, [1, 0, 1, 0]),
            (we_remove && they_remove, [1, 0, 0, 0]),
            (we_add, [0, 1, 0, 1]),
            (they_add, [0, 0, 1, 1]),
            (we_add && they_add, [0, 1, 1, 1]),
        ];
        for (is_possible, advance) in moves {
            let state = std::array::from_fn(|text| state[text] + advance[text]);
            if is_possible && visited.insert(state) {
                open.push(state);
            }
        }
    }
    false
}
