//! A thread's history in memory. It only ever mirrors what is stored.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use crate::model::Entry;
use crate::protocol::{ContextKind, Item, ItemBody, Result};
use crate::store::{Db, ItemRecord, Store, ThreadRecord};
use crate::workspace::Actor;

/// What the instructions and tools take, until a provider has counted.
const OVERHEAD_TOKENS: u64 = 3000;
const TOKENS_PER_IMAGE: u64 = 1500;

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

    fn load(&self, db: &Db, position: i64) -> Result<Arc<Entry>> {
        let loaded = self.0.get(&position).and_then(|entry| entry.upgrade());
        loaded.map_or_else(|| Ok(self.add(db.item(position)?)), Ok)
    }

    /// Forgets the entries that no loaded thread holds.
    pub fn sweep(&self) {
        self.0.retain(|_, entry| entry.strong_count() > 0);
    }
}

pub struct History {
    entries: Vec<Arc<Entry>>,
    /// Where each entry is stored.
    positions: Vec<i64>,
    /// The provider's last count, plus an estimate of what came since.
    tokens: u64,
    shared: Arc<SharedEntries>,
}

/// An estimate.
pub(super) fn tokens(item: &Item) -> u64 {
    let (bytes, images) = match &item.body {
        ItemBody::UserMessage { text, images } => (text.len(), images.len()),
        ItemBody::Context { text, .. }
        | ItemBody::Message { text, .. }
        | ItemBody::Reasoning { text, .. } => (text.len(), 0),
        ItemBody::Mail(mail) => (mail.text.len(), 0),
        ItemBody::ToolCall(call) => (call.arguments.len() + call.result().len(), 0),
    };
    8 + bytes as u64 / 4 + images as u64 * TOKENS_PER_IMAGE
}

impl History {
    pub fn load(store: &Store, thread: &ThreadRecord, shared: Arc<SharedEntries>) -> Result<Self> {
        let mut history = Self { entries: Vec::new(), positions: Vec::new(), tokens: 0, shared };
        store.read(|db| history.fill(db, db.history(thread.id, &thread.identity.inherits)?))?;
        history.counted(thread.state.context_tokens);
        Ok(history)
    }

    fn fill(&mut self, db: &Db, positions: Vec<i64>) -> Result<()> {
        self.entries =
            positions.iter().map(|&position| self.shared.load(db, position)).collect::<Result<_>>()?;
        self.tokens = OVERHEAD_TOKENS + self.entries.iter().map(|entry| tokens(entry.item())).sum::<u64>();
        self.positions = positions;
        Ok(())
    }

    pub(super) fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub(super) fn items(&self) -> Vec<&Item> {
        self.entries.iter().map(|entry| entry.item()).collect()
    }

    /// The texts of one kind that the runtime has given the agent.
    pub(super) fn said(&self, wanted: ContextKind) -> impl DoubleEndedIterator<Item = &String> {
        self.entries.iter().filter_map(move |entry| match &entry.item().body {
            ItemBody::Context { kind, text } if *kind == wanted => Some(text),
            _ => None,
        })
    }

    /// Adds an item that was just stored.
    pub fn push(&mut self, record: ItemRecord) {
        self.tokens += tokens(&record.item);
        self.positions.push(record.position);
        self.entries.push(self.shared.add(record));
    }

    /// About how many tokens a request with this history has.
    pub(super) fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Takes a provider's count of the request. One that does not count says 0.
    pub(super) fn counted(&mut self, tokens: u64) {
        if tokens > 0 {
            self.tokens = tokens.min(u32::MAX.into());
        }
    }

    /// About how many tokens came after the last summary. Before the first, all of them count.
    pub(super) fn growth(&self) -> u64 {
        let is_summary = |entry: &Arc<Entry>| {
            matches!(entry.item().body, ItemBody::Context { kind: ContextKind::Summary, .. })
        };
        let estimate = |entries: &[Arc<Entry>]| entries.iter().map(|entry| tokens(entry.item())).sum::<u64>();
        match self.entries.iter().rposition(is_summary) {
            Some(summary) => estimate(&self.entries[summary + 1..]),
            None => estimate(&self.entries).max(self.tokens.saturating_sub(OVERHEAD_TOKENS)),
        }
    }

    /// From now on the history is the entries `before`, the `added` items, and the entries `after`.
    pub(super) fn compact(
        &mut self,
        store: &Store,
        actor: &Actor,
        before: &[usize],
        added: &[Item],
        after: &[usize],
    ) -> Result<()> {
        let [before, after] = [before, after]
            .map(|indices| indices.iter().map(|&index| self.positions[index]).collect::<Vec<_>>());
        let positions = store.write(|db| {
            let added = added
                .iter()
                .map(|item| Ok(db.append_item(actor.thread, actor.turn, item.id, item.clone())?.position));
            let positions = [before, added.collect::<Result<_>>()?, after].concat();
            db.compact(actor.thread, &positions).map(|()| positions)
        })?;
        store.read(|db| self.fill(db, positions))?;
        self.shared.sweep();
        Ok(())
    }
}
