//! Guesses which old line a new one was made from, so that it keeps its author through a reformat, a rename
//! or a move. A wrong guess shows the wrong author, and changes no file.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::line::Mark;
use crate::protocol::ChangeId;
use crate::workspace::text::{Hunk, aligned, has_names, names};

/// Pairs of a removed line of `before` and an added line of `after`, in the order of the added lines.
/// Typed lines descend only from ones with the very same names: whoever types other words is their author.
pub(super) fn descents(
    before: &[&str],
    after: &[&str],
    hunks: &[Hunk],
    is_typed: bool,
) -> Vec<(usize, usize)> {
    let mut pairs = BTreeSet::new();
    let mut by_names: HashMap<Vec<&str>, Vec<usize>> = HashMap::new();
    for old in hunks.iter().flat_map(|hunk| hunk.old.clone()).filter(|&old| has_names(before[old])).rev() {
        by_names.entry(sorted_names(before[old])).or_default().push(old);
    }
    for new in hunks.iter().flat_map(|hunk| hunk.new.clone()) {
        pairs.extend(by_names.get_mut(&sorted_names(after[new])).and_then(Vec::pop).map(|old| (new, old)));
    }
    if !is_typed {
        let (matched_new, matched_old): (HashSet<usize>, HashSet<usize>) = pairs.iter().copied().unzip();
        for Hunk { old, new } in hunks {
            let old = old.clone().filter(|line| !matched_old.contains(line));
            let new = new.clone().filter(|line| !matched_new.contains(line));
            pairs.extend(rewritten(&tokens(before, old), &tokens(after, new)));
        }
        let matched_old: HashSet<usize> = pairs.iter().map(|&(_, old)| old).collect();
        let left = by_names.into_values().flatten().filter(|old| !matched_old.contains(old));
        pairs.extend(folded(before, after, hunks, left));
    }
    // Blank lines and braces go with the line above them.
    for new in hunks.iter().flat_map(|hunk| hunk.new.clone().skip(1)).filter(|&new| !has_names(after[new])) {
        let above = pairs.range((new - 1, 0)..(new, 0)).next().copied();
        pairs.extend(above.map(|(_, old)| (new, old)));
    }
    pairs.into_iter().map(|(new, old)| (old, new)).collect()
}

fn sorted_names(line: &str) -> Vec<&str> {
    let mut names = Vec::from_iter(names(line));
    names.sort_unstable();
    names
}

/// Each name of these lines, with the index of its line.
fn tokens<'a>(text: &[&'a str], lines: impl Iterator<Item = usize>) -> Vec<(&'a str, usize)> {
    lines.flat_map(|line| names(text[line]).map(move |name| (name, line))).collect()
}

/// The new and old lines of one place that share half the names of either, in order.
fn rewritten(old: &[(&str, usize)], new: &[(&str, usize)]) -> Vec<(usize, usize)> {
    let [old_names, new_names] =
        [old, new].map(|tokens| Vec::from_iter(tokens.iter().map(|(name, _)| *name)));
    let [old_sizes, new_sizes] = [old, new].map(|tokens| {
        HashMap::<usize, usize>::from_iter(
            tokens.chunk_by(|a, b| a.1 == b.1).map(|line| (line[0].1, line.len())),
        )
    });
    let matches = new.iter().zip(aligned(&old_names, &new_names));
    let shared = Vec::from_iter(matches.filter_map(|((_, line), found)| Some((*line, old[found?].1))));
    let is_half = |run: &&[(usize, usize)]| 2 * run.len() >= new_sizes[&run[0].0].min(old_sizes[&run[0].1]);
    shared.chunk_by(|a, b| a == b).filter(is_half).map(|run| run[0]).collect()
}

/// The new lines anywhere that have all the names of one of `left`, as when imports are joined.
fn folded(
    before: &[&str],
    after: &[&str],
    hunks: &[Hunk],
    left: impl Iterator<Item = usize>,
) -> Vec<(usize, usize)> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (name, line) in tokens(after, hunks.iter().flat_map(|hunk| hunk.new.clone())) {
        places.entry(name).or_default().push(line);
    }
    let find = |old: usize| {
        let places: Vec<&Vec<usize>> =
            names(before[old]).map(|name| places.get(name)).collect::<Option<_>>()?;
        let new = *places.iter().min_by_key(|lines| lines.len())?.first()?;
        places.iter().all(|lines| lines.binary_search(&new).is_ok()).then_some((new, old))
    };
    left.filter_map(find).collect()
}

/// The lines with an author that one call took out of files, and may have put into others.
#[derive(Default)]
pub struct Carried(HashMap<String, Vec<(ChangeId, Mark)>>);

impl Carried {
    pub fn add(&mut self, line: &str, marks: Vec<(ChangeId, Mark)>) {
        self.0.insert(line.trim().into(), marks);
    }

    pub fn has_any(&self, text: &str) -> bool {
        text.lines().any(|line| has_names(line) && self.marks(line).is_some())
    }

    pub(super) fn marks(&self, line: &str) -> Option<&[(ChangeId, Mark)]> {
        self.0.get(line.trim()).map(Vec::as_slice)
    }
}
