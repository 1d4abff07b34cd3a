//! What one write did to a weave.

use std::collections::BTreeMap;

use super::line::Line;
use crate::protocol::ChangeId;
use crate::workspace::text::{Hunk, names};

pub struct Step<'a> {
    pub change: ChangeId,
    pub before: &'a [&'a str],
    pub after: &'a [&'a str],
    pub hunks: Vec<Hunk>,
    /// The lines of `before`, as they were.
    pub old: Vec<Line>,
    /// By index in `after`, the removed lines that are back, as they were.
    pub revived: BTreeMap<usize, Line>,
    /// The ids of the lines of `after`.
    pub ids: Vec<u64>,
    /// Pairs of a removed line and an added one that seems to be made from it.
    pub descents: Vec<(usize, usize)>,
}

impl Step<'_> {
    /// Indices in `before`.
    pub fn removed(&self) -> impl Iterator<Item = usize> + Clone {
        self.hunks.iter().flat_map(|hunk| hunk.old.clone())
    }

    /// Whether the file has more names than before, which a formatter does not give it.
    pub fn has_grown(&self) -> bool {
        self.added().flat_map(|new| names(self.after[new])).count()
            > self.removed().flat_map(|old| names(self.before[old])).count()
    }

    /// Indices in `after`.
    pub fn added(&self) -> impl Iterator<Item = usize> + Clone {
        self.hunks.iter().flat_map(|hunk| hunk.new.clone())
    }
}
