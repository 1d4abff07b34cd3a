//! Finds the removed lines that a write puts back, byte for byte and in their place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::line::{Line, hash};
use crate::workspace::text::{Hunk, aligned, has_names};

/// By index in `after`, the index in `weave` of the removed line that it is.
pub(super) fn revivals(weave: &[Line], after: &[&str], hunks: &[Hunk]) -> BTreeMap<usize, usize> {
    let live = Vec::from_iter((0..weave.len()).filter(|&at| weave[at].removed.is_none()));
    let (mut revived, mut used) = (BTreeMap::new(), HashSet::new());
    for hunk in hunks.iter().filter(|hunk| !hunk.new.is_empty() && live.len() < weave.len()) {
        let removed_among = |lines: Range<usize>| {
            let start = lines.start.checked_sub(1).map_or(0, |previous| live[previous] + 1);
            let places = start..live.get(lines.end).copied().unwrap_or(weave.len());
            Vec::from_iter(
                places.filter(|at| !used.contains(at)).filter_map(|at| Some((at, weave[at].removed?))),
            )
        };
        let (added, (up, down)) = (&after[hunk.new.clone()], slack(after, hunk));
        let found =
            in_any_order(&removed_among(hunk.old.start.saturating_sub(up)..hunk.old.end + down), added)
                .filter(|_| up + down > 0)
                .unwrap_or_else(|| in_order(&removed_among(hunk.old.clone()), added));
        for (line, place) in hunk.new.clone().zip(found) {
            revived.extend(place.map(|place| (line, place)));
            used.extend(place);
        }
    }
    revived
}

/// How far up and down an insertion could lie and give the same text, since it is among like lines.
fn slack(after: &[&str], Hunk { old, new }: &Hunk) -> (usize, usize) {
    if !old.is_empty() {
        return (0, 0);
    }
    let up = (1..=new.start.min(new.len())).take_while(|by| after[new.start - by] == after[new.end - by]);
    let down = (0..new.len()).take_while(|by| after.get(new.end + by) == Some(&after[new.start + by]));
    (up.count(), down.count())
}

/// `None` unless every added line is among the removed ones.
fn in_any_order(removed: &[(usize, u64)], added: &[&str]) -> Option<Vec<Option<usize>>> {
    let mut places: HashMap<u64, Vec<usize>> = HashMap::new();
    removed.iter().rev().for_each(|&(at, hash)| places.entry(hash).or_default().push(at));
    added.iter().map(|line| places.get_mut(&hash(line))?.pop().map(Some)).collect()
}

/// A blank line or a brace among new lines is new too, whatever once stood there.
fn in_order(removed: &[(usize, u64)], added: &[&str]) -> Vec<Option<usize>> {
    if removed.is_empty() {
        return Vec::new();
    }
    let hashes = Vec::from_iter(removed.iter().map(|&(_, hash)| hash));
    let matches = aligned(&hashes, &Vec::from_iter(added.iter().map(|line| hash(line))));
    let matches = Vec::from_iter(added.iter().zip(matches));
    let runs = matches.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).flat_map(|run| {
        let is_back = run.len() == added.len() || run.iter().any(|(line, _)| has_names(line));
        run.iter().map(move |(_, found)| found.filter(|_| is_back).map(|at| removed[at].0))
    });
    runs.collect()
}
