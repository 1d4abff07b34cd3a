//! What judging has found for one file, and how that is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::protocol::{Change, ChangeId, ConflictId, ItemId, ReplacedLine, Result, ThreadId, Version};
use crate::store::{Base, Blob, Db, FileRecord, MAX_REPLACED_LINES, Repair, ReplacementBody, Source};
use crate::workspace::ledger::conflict::NewConflict;
use crate::workspace::lines::{Knowledge, Replaced, Step};

/// How many characters of a replaced line are stored.
const LINE_CHARS: usize = 400;

#[derive(Default)]
pub(super) struct Outcome {
    pub judged: Vec<(ChangeId, Source)>,
    /// Encoded, so that a command over many files takes little memory.
    pub weave: Option<String>,
    /// Each with its change, and the command that holds it.
    pub replacements: Vec<(ChangeId, Option<ItemId>, ReplacementBody)>,
    /// By change, the lines of its replacements that are as they were again.
    pub settled: Vec<(ChangeId, HashSet<u64>)>,
    pub repairs: Vec<Repair>,
    pub opened: Vec<(ChangeId, NewConflict)>,
    pub closed: Vec<ConflictId>,
    pub bases: HashMap<ThreadId, MovedBase>,
    pub unsaved: Option<MovedUnsaved>,
    pub blobs: Vec<Blob>,
}

pub(super) struct MovedBase {
    pub from: Option<Base>,
    pub to: Base,
}

/// What becomes of the version that only a buffer holds, now that the disk has changed under it.
pub(super) struct MovedUnsaved {
    pub from: Version,
    pub to: Option<Version>,
}

impl Outcome {
    /// Adds one replacement for each author among the `lines`.
    pub fn add_replacements(
        &mut self,
        change: &Change,
        held_by: Option<ItemId>,
        step: &Step,
        lines: &[Replaced],
        is_text: bool,
    ) {
        let mut by_author = BTreeMap::new();
        for line in lines {
            let was_seen = line.knowledge == Knowledge::Seen;
            let threads = Vec::from_iter(line.mark.authors.iter().map(|author| author.thread()));
            let body = by_author.entry((threads, was_seen)).or_insert_with(|| ReplacementBody {
                writers: change.authors.clone(),
                authors: line.mark.authors.clone(),
                before: change.before,
                after: change.after,
                removed: Vec::new(),
                brought_back: Vec::new(),
                was_seen,
                at: change.at,
            });
            let (list, text) = if line.is_brought_back {
                (&mut body.brought_back, step.after)
            } else {
                (&mut body.removed, step.before)
            };
            // A line may be one author's twice: typed, and then reformatted.
            if list.last().is_none_or(|(id, _)| *id != line.id) {
                let text = if is_text && list.len() < MAX_REPLACED_LINES {
                    text[line.index].trim_end_matches('\n')
                } else {
                    ""
                };
                list.push((line.id, ReplacedLine { line: line.index, text: format!("{text:.LINE_CHARS$}") }));
            }
        }
        self.replacements.extend(by_author.into_values().map(|body| (change.id, held_by, body)));
    }

    /// Returns false, and stores nothing, if another thread has judged any of its changes first.
    pub fn store(&self, db: &Db, path: &str) -> Result<bool> {
        if !db.take_unjudged(&self.judged)? {
            return Ok(false);
        }
        self.blobs.iter().try_for_each(|blob| db.put_blob(blob))?;
        self.weave.iter().try_for_each(|weave| db.set_weave(path, weave))?;
        for (change, held_by, body) in &self.replacements {
            db.put_replacement(*change, path, *held_by, body)?;
        }
        self.settled.iter().try_for_each(|(change, lines)| db.settle_replaced_lines(*change, lines))?;
        self.repairs.iter().try_for_each(|repair| db.put_repair(repair))?;
        self.closed.iter().try_for_each(|&id| db.delete_conflict(id))?;
        for (change, conflict) in &self.opened {
            if !db.replacements_of(*change)?.is_empty() {
                conflict.open(db)?;
            }
        }
        for (&thread, MovedBase { from, to }) in &self.bases {
            if db.base(thread, path)? == *from {
                let last = self.judged.last().map(|(change, _)| *change);
                db.set_base(thread, path, to, last.filter(|_| from.is_none()).unwrap_or(ChangeId(0)))?;
            }
        }
        if let Some(MovedUnsaved { from, to }) = self.unsaved
            && let Some(file) = db.file(path)?.filter(|file| file.unsaved == Some(from))
        {
            db.set_file(path, &FileRecord { unsaved: to, ..file })?;
        }
        Ok(true)
    }
}
