//! A thread's history in memory. It only ever mirrors what is stored.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use crate::model::Entry;
use crate::protocol::{Result, ThreadId};
use crate::store::{ItemRecord, Segment, Store};

/// The inheritable entries that a tree has in memory, by position, so that forks share one copy.
#[derive(Default)]
pub struct SharedEntries(DashMap<i64, Weak<Entry>>);

impl SharedEntries {
    fn add(&self, record: ItemRecord) -> Arc<Entry> {
        let entry = Arc::new(Entry::new(record.item, record.step));
        if entry.item().inheritable() > 0 {
            self.0.insert(record.position, Arc::downgrade(&entry));
        }
        entry
    }

    /// Forgets the entries that no loaded thread holds.
    pub fn sweep(&self) {
        self.0.retain(|_, entry| entry.strong_count() > 0);
    }
}

pub struct History {
    entries: Vec<Arc<Entry>>,
    shared: Arc<SharedEntries>,
}

impl History {
    pub fn load(
        store: &Store,
        thread: ThreadId,
        inherits: &[Segment],
        shared: Arc<SharedEntries>,
    ) -> Result<Self> {
        let entries = store.read(|db| {
            let load = |position| {
                let loaded = shared.0.get(&position).and_then(|entry| entry.upgrade());
                loaded.map_or_else(|| Ok(shared.add(db.item(position)?)), Ok)
            };
            db.history(thread, inherits)?.into_iter().map(load).collect::<Result<_>>()
        })?;
        Ok(Self { entries, shared })
    }

    pub(super) fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub(super) fn push(&mut self, record: ItemRecord) {
        self.entries.push(self.shared.add(record));
    }
}
