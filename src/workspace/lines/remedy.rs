//! What is owed for replaced lines beyond their record: a merge-back, a conflict, or nothing.
//!
//! A merge-back needs a version that the write is known to be made from. Likeness can only spare a conflict.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::line::Origin;
use super::replaced::{Knowledge, Replaced};
use super::step::Step;
use crate::protocol::{Author, ChangeId};
use crate::workspace::text::{Hunk, Merge, Region, Side, best_merge, has_names, is_sound, names};

/// The kind of write, which decides what is owed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Git discarded uncommitted work.
    Discard,
    /// The text stands in the command.
    Typed,
    /// A program made it from the file.
    Read,
    /// A program made it without reading the file. `was_read` says that another of the command's programs did.
    Blind { was_read: bool },
    /// It is not known whether the program read the file.
    Unknown,
    /// A program of the user's made it.
    Outside,
    /// The editor saved it.
    Save,
    /// It was checked beforehand, or the user asked for it.
    Stands,
}

/// The written text with others' work put back, and whose work that is.
pub struct Remedy {
    pub text: String,
    /// Whether it is a clean merge, which may be written unasked. Otherwise a conflict proposes it.
    pub is_clean: bool,
    pub authors: Vec<Author>,
    /// The ids of the lines that it is for.
    pub lines: Vec<u64>,
    /// The ids of the written lines that it does without.
    pub dropped: HashSet<u64>,
}

pub struct Case<'a> {
    pub path: &'a str,
    pub step: &'a Step<'a>,
    pub replaced: &'a [Replaced],
    pub is_deletion: bool,
    /// Whether it reverses something that a running command has yet to repair, which must not be put back.
    pub has_held_lines: bool,
    /// The written text against the file that it replaced, on the version that it was made from.
    pub merge: Option<&'a Merge<'a>>,
    /// Whether the same call added this trimmed line to another file, and whether a line with this name.
    pub is_added_elsewhere: &'a dyn Fn(&str) -> bool,
    pub is_named_elsewhere: &'a dyn Fn(&str) -> bool,
    pub is_running: &'a dyn Fn(&Author) -> bool,
}

impl<'a> Case<'a> {
    pub fn remedy(&self, rule: Rule) -> Option<Remedy> {
        let missed = self.those(|line| line.knowledge == Knowledge::Missed);
        let unseen = self.those(|line| line.knowledge == Knowledge::Unseen && !line.is_committed);
        let typed = || unseen.iter().copied().filter(|line| line.mark.origin == Origin::Typed);
        // The lines that may be merged back, and those that call for a conflict.
        let (mergeable, disputed) = match rule {
            Rule::Stands => return None,
            Rule::Discard => (unseen.clone(), Vec::new()),
            Rule::Typed => (missed, unseen.iter().copied().filter(|line| !line.is_brought_back).collect()),
            Rule::Read => (missed, self.taken_back(typed())),
            Rule::Blind { was_read } => (Vec::new(), self.gone(typed().collect(), was_read)),
            Rule::Unknown => {
                let survivors = self.survivors();
                let gone = self.gone(typed().filter(|line| !survivors.contains(&line.index)).collect(), true);
                (Vec::new(), [missed, gone, self.taken_back(typed())].concat())
            }
            Rule::Outside => (Vec::new(), self.taken_back(typed())),
            Rule::Save => (Vec::new(), missed),
        };
        let due = [&mergeable[..], &disputed].concat();
        let authors = Author::distinct(due.iter().flat_map(|line| &line.mark.authors));
        if due.is_empty() {
            return None;
        }
        let indices = |is_brought_back| {
            BTreeSet::from_iter(
                due.iter().filter(|line| line.is_brought_back == is_brought_back).map(|line| line.index),
            )
        };
        let (removed, brought_back) = (indices(false), indices(true));
        let is_due = |region: &Region| {
            removed.range(region.proposed.clone()).next().is_some()
                || brought_back.range(region.current.clone()).next().is_some()
        };
        let reverting = Merge::reverting(self.step.before, self.step.after, &self.step.hunks);
        let merge = self.merge.unwrap_or(&reverting);
        // A merge on a known base is made whole, since a part of one could take half of what belongs together.
        let is_whole =
            self.merge.is_some() && !self.has_held_lines && matches!(rule, Rule::Typed | Rule::Read);
        let (mut regions, is_clean) =
            merge.select(|region| is_due(region) || (is_whole && region.winner == Some(Side::Proposed)));
        // A program that may not have read the file may have moved nothing, so its like lines elsewhere stay.
        regions.retain(|region| is_due(region) || !matches!(rule, Rule::Blind { .. } | Rule::Unknown));
        let text = merge.taking(regions.iter().copied());
        // Git has moved to another commit on those very lines.
        let has_committed =
            |region: &&Region| self.step.old[region.proposed.clone()].iter().any(|line| line.is_committed);
        let is_overtaken = rule == Rule::Discard && !self.is_deletion && regions.iter().any(has_committed);
        let is_clean = is_clean && disputed.is_empty() && !is_overtaken && is_sound(self.path, merge, &text);
        let text = if is_clean { text } else { best_merge(self.path, merge, &regions) };
        let dropped =
            regions.iter().flat_map(|region| &self.step.ids[region.current.clone()]).copied().collect();
        Some(Remedy { text, is_clean, authors, lines: due.iter().map(|line| line.id).collect(), dropped })
    }

    fn those(&self, is_wanted: impl Fn(&Replaced) -> bool) -> Vec<&'a Replaced> {
        self.replaced.iter().filter(|line| is_wanted(line)).collect()
    }

    /// The removed lines that seem to live on. One that turns up unchanged in another place may have been moved
    /// there, or may be another line with the same text, so it counts only if committed lines were moved too.
    fn survivors(&self) -> HashSet<usize> {
        let Step { before, after, old: lines, hunks, descents, .. } = self.step;
        let (mut places, mut next) = (Vec::new(), 0);
        for hunk in hunks {
            let is_apart = before[next..hunk.old.start].iter().any(|line| has_names(line));
            places.push(places.last().copied().unwrap_or(0) + usize::from(is_apart));
            next = hunk.old.end;
        }
        let is_in_place = |&&(old, new): &&(usize, usize)| {
            places[hunks.partition_point(|hunk| hunk.old.end <= old)]
                == places[hunks.partition_point(|hunk| hunk.new.end <= new)]
        };
        let is_moved = |pair: &&(usize, usize)| before[pair.0] == after[pair.1] && !is_in_place(pair);
        let is_reordered = descents.iter().filter(is_moved).any(|&(old, _)| lines[old].is_committed);
        descents.iter().filter(|pair| is_reordered || !is_moved(pair)).map(|&(old, _)| old).collect()
    }

    /// Those of `lines` that are in no file any more, unless they are all blank or a finished agent's whole file.
    fn gone(&self, mut lines: Vec<&'a Replaced>, was_read: bool) -> Vec<&'a Replaced> {
        let text = |line: &Replaced| self.step.before[line.index].trim();
        lines.retain(|line| !line.is_brought_back && !text(line).is_empty());
        let is_finished = |author: &Author| author.thread().is_some() && !(self.is_running)(author);
        if self.is_deletion
            && self.step.old.iter().all(|line| !line.is_committed)
            && lines.iter().flat_map(|line| &line.mark.authors).all(is_finished)
        {
            return Vec::new();
        }
        lines.retain(|line| !(was_read && (self.is_added_elsewhere)(text(line))));
        lines
    }

    /// Those of `lines` that make up whole hunks of running agents which the write has taken back.
    fn taken_back(&self, lines: impl Iterator<Item = &'a Replaced>) -> Vec<&'a Replaced> {
        let mut by_place: BTreeMap<(usize, ChangeId), Vec<&Replaced>> = BTreeMap::new();
        for line in lines.filter(|line| line.mark.authors.iter().any(self.is_running)) {
            let end = |hunk: &Hunk| if line.is_brought_back { hunk.new.end } else { hunk.old.end };
            let place = self.step.hunks.partition_point(|hunk| end(hunk) <= line.index);
            by_place.entry((place, line.change)).or_default().push(line);
        }
        if by_place.is_empty() {
            return Vec::new();
        }
        let words = Words::of(self);
        by_place.retain(|&(place, change), lines| {
            let removed =
                Vec::from_iter(lines.iter().filter(|line| !line.is_brought_back).map(|line| line.index));
            let texts = lines.iter().map(
                |line| if line.is_brought_back { self.step.after } else { self.step.before }[line.index],
            );
            texts.clone().any(|text| !text.trim().is_empty())
                && self.is_whole(&removed, change)
                && self.is_as_before(self.step.hunks[place].new.clone(), &removed, &words)
                && !words.live_on(&Vec::from_iter(removed.iter().map(|&index| self.step.before[index])))
        });
        by_place.into_values().flatten().collect()
    }

    /// Whether no line of the same change stands right beside the `removed` ones.
    fn is_whole(&self, removed: &[usize], change: ChangeId) -> bool {
        let (Some(first), Some(last)) = (removed.first(), removed.last()) else { return true };
        let neighbours =
            first.checked_sub(1).into_iter().chain([last + 1]).filter_map(|index| self.step.old.get(index));
        !neighbours.into_iter().any(|line| line.written_by.contains(&change))
    }

    /// Whether each line `added` in the place of the `removed` ones was there before, or is made from a neighbour.
    fn is_as_before(&self, mut added: Range<usize>, removed: &[usize], words: &Words) -> bool {
        added.all(|new| {
            let is_from_neighbour =
                |old: &Vec<usize>| old.iter().all(|old| removed.binary_search(old).is_err());
            !has_names(self.step.after[new])
                || self.step.revived.contains_key(&new)
                || words.parents.get(&new).is_some_and(is_from_neighbour)
        })
    }
}

/// Where the names of a write's lines stand.
struct Words<'a> {
    /// How often each name is in the file before the write.
    before: HashMap<&'a str, usize>,
    /// The names in its new lines.
    added: HashSet<&'a str>,
    is_named_elsewhere: &'a dyn Fn(&str) -> bool,
    /// By added line, the removed lines that it seems to be made from.
    parents: HashMap<usize, Vec<usize>>,
}

impl<'a> Words<'a> {
    fn of(case: &Case<'a>) -> Self {
        let step = case.step;
        let new = step.added().filter(|new| !step.revived.contains_key(new)).map(|new| step.after[new]);
        let added = new.flat_map(names).collect();
        let mut parents: HashMap<usize, Vec<usize>> = HashMap::new();
        step.descents.iter().for_each(|&(old, new)| parents.entry(new).or_default().push(old));
        Self { before: count_names(step.before), added, is_named_elsewhere: case.is_named_elsewhere, parents }
    }

    /// Whether the call's new lines, in any file, have all the names of `hunk`, or one that only it had.
    fn live_on(&self, hunk: &[&str]) -> bool {
        let own = count_names(hunk);
        let is_added = |name: &str| self.added.contains(name) || (self.is_named_elsewhere)(name);
        let is_telling = |(name, count): (&&str, &usize)| self.before[name] == *count && is_added(name);
        !own.is_empty() && (own.keys().all(|name| is_added(name)) || own.iter().any(is_telling))
    }
}

fn count_names<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    lines.iter().flat_map(|line| names(line)).for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}
