//! Merges that leave the syntax whole. Syntax can refuse a merge of lines, and never makes one.

use super::merge::{Merge, Region, Side};
use super::syntax::breaks_syntax;

/// How many bytes may be parsed in the search for the regions that break a merge.
const MAX_SEARCHED_BYTES: usize = 4 << 20;

/// The merged text, if nothing clashes and its syntax is as sound as that of both sides.
pub fn safe_merge(path: &str, base: &str, current: &str, proposed: &str) -> Option<String> {
    let merge = Merge::new(base, current, proposed);
    merge.clean().filter(|merged| is_sound(path, &merge, merged))
}

pub fn is_sound(path: &str, merge: &Merge, merged: &str) -> bool {
    let [current, proposed] = [&merge.current, &merge.proposed].map(|lines| lines.concat());
    merged == current || merged == proposed || !breaks_syntax(path, [&current, &proposed], merged)
}

/// The current text with the proposed lines in the `wanted` regions. If that breaks the syntax, it is the
/// proposed text with as many of the current side's changes as do not.
pub fn best_merge(path: &str, merge: &Merge, wanted: &[&Region]) -> String {
    let mut best = merge.taking(wanted.iter().copied());
    if is_sound(path, merge, &best) {
        return best;
    }
    best = merge.proposed.concat();
    let mut is_taken = vec![true; merge.regions.len()];
    let optional = (0..is_taken.len()).filter(|&at| merge.regions[at].winner == Some(Side::Current));
    for at in optional.take(MAX_SEARCHED_BYTES / (best.len() + 1)) {
        is_taken[at] = false;
        let regions = merge.regions.iter().zip(&is_taken).filter(|(_, is_taken)| **is_taken);
        match merge.taking(regions.map(|(region, _)| region)) {
            candidate if is_sound(path, merge, &candidate) => best = candidate,
            _ => is_taken[at] = true,
        }
    }
    best
}
