//! Tells the client what is new in the ledger, whichever process wrote it.

use std::collections::BTreeMap;

use crate::outbox::Outbox;
use crate::protocol::{ChangeId, Conflict, ConflictId, Event, ReplacementId, Result};
use crate::store::{ChangeFilter, Store};

const CHANGES_PER_EVENT: usize = 5000;
const REPLACEMENTS_PER_EVENT: usize = 200;

/// How far the client has heard.
#[derive(Clone, Copy, PartialEq)]
pub struct Heard {
    pub change: ChangeId,
    pub replacement: ReplacementId,
}

impl Heard {
    pub(super) fn all(store: &Store) -> Result<Self> {
        store.read(|db| Ok(Self { change: db.last_change()?, replacement: db.last_replacement()? }))
    }
}

#[derive(Default)]
pub(super) struct Announcer {
    /// The open conflicts, as the client knows them.
    conflicts: BTreeMap<ConflictId, Conflict>,
    others_stamp: Option<i64>,
    /// Changes whose authors were corrected.
    pub corrected: Vec<ChangeId>,
}

impl Announcer {
    pub fn new(store: &Store) -> Result<Self> {
        Ok(Self { conflicts: by_id(open_conflicts(store)?), ..Self::default() })
    }

    /// Returns whether there is news that no file event brings to other processes.
    pub fn announce(&mut self, heard: &mut Heard, store: &Store, outbox: &Outbox) -> Result<bool> {
        let (mut newest, last_replacement) = (Heard::all(store)?, heard.replacement);
        // A client that hears of a change must find the conflicts that it opened and closed. Those of a command
        // come only with its end, so its changes are not held back.
        let unjudged = store.read(|db| db.first_unjudged_batch())?;
        newest.change = unjudged.map_or(newest.change, |batch| ChangeId(batch.0 - 1));
        for id in self.corrected.extract_if(.., |id| *id <= newest.change).filter(|id| *id <= heard.change) {
            let changes = store.read(|db| db.changes(ChangeFilter::Id(id)))?;
            outbox.emit(Event::ChangeRecorded {
                changes: changes.into_iter().map(|stored| stored.change).collect(),
            });
        }
        // Rows of other folders of the work tree are passed over once.
        while heard.change < newest.change {
            let mut changes = store.read(|db| db.changes_after(heard.change, CHANGES_PER_EVENT))?;
            changes.retain(|change| change.id <= newest.change);
            heard.change = changes.get(CHANGES_PER_EVENT - 1).map_or(newest.change, |last| last.id);
            if !changes.is_empty() {
                outbox.emit(Event::ChangeRecorded { changes });
            }
        }
        while heard.replacement < newest.replacement {
            let replacements =
                store.read(|db| db.replacements_after(heard.replacement, REPLACEMENTS_PER_EVENT))?;
            heard.replacement =
                replacements.get(REPLACEMENTS_PER_EVENT - 1).map_or(newest.replacement, |last| last.id);
            if !replacements.is_empty() {
                outbox.emit(Event::ReplacementRecorded { replacements });
            }
        }
        Ok(self.conflicts(store, outbox)? || heard.replacement != last_replacement)
    }

    fn conflicts(&mut self, store: &Store, outbox: &Outbox) -> Result<bool> {
        let Self { conflicts: known, others_stamp, .. } = self;
        let (stamp, mut ids) = store.read(|db| Ok((db.others_stamp()?, db.take_written_conflicts())))?;
        // Until this has worked, the next call looks at them all.
        let mut open = if others_stamp.take() == stamp {
            let written =
                store.read(|db| ids.iter().map(|&id| db.conflict(id)).collect::<Result<Vec<_>>>())?;
            by_id(written.into_iter().flatten())
        } else {
            let all = by_id(open_conflicts(store)?);
            ids.extend(known.keys().chain(all.keys()));
            all
        };
        *others_stamp = stamp;
        let (mut closed, mut opened) = (Vec::new(), Vec::new());
        for id in ids {
            match open.remove(&id) {
                Some(now) if known.get(&id) == Some(&now) => {}
                Some(now) => {
                    known.insert(id, now.clone());
                    opened.push(Event::ConflictOpened { conflict: now });
                }
                None => closed.extend(known.remove(&id).map(|conflict| Event::ConflictResolved { conflict })),
            }
        }
        let has_news = !closed.is_empty() || !opened.is_empty();
        closed.into_iter().chain(opened).for_each(|event| outbox.emit(event));
        Ok(has_news)
    }
}

fn by_id(conflicts: impl IntoIterator<Item = Conflict>) -> BTreeMap<ConflictId, Conflict> {
    conflicts.into_iter().map(|conflict| (conflict.id, conflict)).collect()
}

fn open_conflicts(store: &Store) -> Result<Vec<Conflict>> {
    store.read(|db| db.conflicts(ConflictId(0), usize::MAX))
}
