//! Who may have written each line on disk, and who may have seen it.
//!
//! Both sets err on the large side. Where a line could be one of several, it gets the sets of them all, and a
//! new line gets those of every removed line with its text, since it may be that line put back or moved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::alignment::{Alignment, count};
use super::{Files, Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    Agent(usize),
    Editor,
    Outside,
}

pub type Actors = BTreeSet<Actor>;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub authors: Actors,
    pub seen_by: Actors,
    pub may_be_committed: bool,
    /// Whether it may come from anything but a turn that is still running.
    pub may_be_finished: bool,
    /// Whether it may have been brought back against another author's removal.
    pub may_be_disputed: bool,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub path: Path,
    pub text: String,
    pub facts: Facts,
}

#[derive(Default)]
pub struct Authorship {
    files: BTreeMap<Path, Vec<Facts>>,
    /// By text, every line that may have been removed.
    removed: BTreeMap<String, Facts>,
    /// Committed lines that were deleted on purpose. Their facts are those of the deletion.
    deletions: Vec<Line>,
}

impl Facts {
    pub fn written_by(authors: Actors) -> Self {
        let may_be_finished = authors.iter().any(|author| !matches!(author, Actor::Agent(_)));
        Self { seen_by: authors.clone(), authors, may_be_finished, ..Self::default() }
    }

    fn include(&mut self, other: &Self) {
        self.authors.extend(&other.authors);
        self.seen_by.extend(&other.seen_by);
        self.may_be_committed |= other.may_be_committed;
        self.may_be_finished |= other.may_be_finished;
        self.may_be_disputed |= other.may_be_disputed;
    }
}

impl Authorship {
    pub fn new(baseline: &Files) -> Self {
        let facts = |text: &str| vec![Facts::default(); text.lines().count()];
        let files = baseline.iter().map(|(path, text)| (*path, facts(text))).collect();
        let mut authorship = Self { files, ..Self::default() };
        authorship.commit();
        authorship
    }

    pub fn commit(&mut self) {
        self.files.values_mut().flatten().for_each(|facts| facts.may_be_committed = true);
        self.deletions.clear();
    }

    pub fn end_turn(&mut self, agent: usize) {
        for facts in self.files.values_mut().flatten().chain(self.removed.values_mut()) {
            facts.may_be_finished |= facts.authors.contains(&Actor::Agent(agent));
        }
    }

    /// The lines count as removed too, since a stale writer may put them back under the old name.
    pub fn rename(&mut self, from: Path, to: Path, text: &str) {
        let lines = self.files.remove(from).unwrap_or_default();
        for (line, facts) in text.lines().zip(&lines) {
            self.removed.entry(line.into()).or_default().include(facts);
        }
        self.files.insert(to, lines);
        self.deletions.retain(|line| line.path != from);
    }

    /// The viewer is shown these lines, and perhaps any deletion in the file.
    pub fn show(&mut self, viewer: Actor, path: Path, lines: Range<usize>) {
        let shown = self.files.entry(path).or_default().iter_mut().take(lines.end).skip(lines.start);
        let deletions = self.deletions.iter_mut().filter(|line| line.path == path);
        for facts in shown.chain(deletions.map(|line| &mut line.facts)) {
            facts.seen_by.insert(viewer);
        }
    }

    pub fn show_all(&mut self, viewer: Actor, path: Path) {
        self.show(viewer, path, 0..usize::MAX);
    }

    /// The viewer has spelled out these lines of the file, so it knows them whoever wrote them.
    pub fn spell_out(&mut self, viewer: Actor, path: Path, is_spelled: impl Fn(usize) -> bool) {
        for (index, facts) in self.files.entry(path).or_default().iter_mut().enumerate() {
            facts.seen_by.extend(is_spelled(index).then_some(viewer));
        }
    }

    pub fn dispute(&mut self, files: &Files, is_disputed: impl Fn(Path, &str) -> bool) {
        for (path, text) in files {
            for (line, facts) in text.lines().zip(self.files.entry(path).or_default()) {
                facts.may_be_disputed |= is_disputed(path, line);
            }
        }
    }

    pub fn note_deletion(&mut self, deletion: Line) {
        self.deletions.push(deletion);
    }

    /// Forgets and returns the deletions whose lines are in their file again.
    pub fn take_undone_deletions(&mut self, files: &Files) -> Vec<Line> {
        self.deletions.retain(|line| files.contains_key(line.path));
        self.deletions.extract_if(.., |line| count(&files[line.path], &line.text) > 0).collect()
    }

    /// Follows the lines through a write, and returns those that are certainly gone from their place.
    /// If `may_reformat`, a new line may descend from any line that the write removed.
    pub fn follow(&mut self, before: &Files, after: &Files, mut new: Facts, may_reformat: bool) -> Vec<Line> {
        let text = |files: &Files, path| files.get(path).cloned().unwrap_or_default();
        let changed = super::PATHS.into_iter().filter(|path| before.get(path) != after.get(path));
        let changed = Vec::from_iter(
            changed.map(|path| (path, Alignment::new(&text(before, path), &text(after, path)))),
        );
        let mut gone = Vec::new();
        for (path, alignment) in &changed {
            for (index, line) in text(before, path).lines().enumerate() {
                let facts = &self.files[path][index];
                if alignment.may_be_removed(index) {
                    self.removed.entry(line.into()).or_default().include(facts);
                    if may_reformat {
                        new.authors.extend(&facts.authors);
                        new.may_be_finished |= facts.may_be_finished;
                    }
                }
                if alignment.is_removed(index) {
                    gone.push(Line { path, text: line.into(), facts: facts.clone() });
                }
            }
        }
        for (path, alignment) in &changed {
            let facts_of = |(index, line): (usize, &str)| {
                let mut facts = Facts::default();
                alignment.sources(index).for_each(|source| facts.include(&self.files[path][source]));
                if alignment.may_be_added(index) {
                    facts.include(&new);
                    self.removed.get(line).into_iter().for_each(|former| facts.include(former));
                }
                facts
            };
            let lines = text(after, path).lines().enumerate().map(facts_of).collect();
            self.files.insert(path, lines);
        }
        gone
    }
}
