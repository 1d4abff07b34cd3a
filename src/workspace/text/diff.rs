//! Diffs of lines, or of any other tokens.

use std::hash::Hash;
use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};

/// The lines `old` became the lines `new`.
#[derive(Clone, Debug)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// In order, with at least one unchanged line between any two.
pub fn hunks<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let mut input =
        InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(old.len()) };
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    // Among equal lines, this places each hunk where git's merge does.
    diff.postprocess_no_heuristic(&input);
    let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    diff.hunks().map(|hunk| Hunk { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

/// For each of `new`, the index of the one of `old` that it still is.
pub fn aligned<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Vec<Option<usize>> {
    let (mut sources, mut next) = (Vec::with_capacity(new.len()), 0);
    for hunk in hunks(old, new) {
        sources.extend((next..hunk.old.start).map(Some).chain(hunk.new.map(|_| None)));
        next = hunk.old.end;
    }
    sources.extend((next..old.len()).map(Some));
    sources
}
