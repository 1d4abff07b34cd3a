//! The files that are being judged: their weaves and outcomes, as the writes judged so far leave them.

use std::collections::BTreeMap;

use super::outcome::Outcome;
use super::weaves::{FileWeave, Weaves};
use crate::protocol::{ChangeId, Result};
use crate::store::{Db, Store};
use crate::workspace::folder::git::Moment;
use crate::workspace::ledger::Ledger;
use crate::workspace::versions::Content;

const FILES_PER_TRANSACTION: usize = 512;

pub(super) struct Docket<'a> {
    pub store: &'a Store,
    pub weaves: Weaves<'a>,
    pub outcomes: BTreeMap<String, Outcome>,
}

impl<'a> Docket<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { store: &ledger.store, weaves: Weaves::new(ledger), outcomes: BTreeMap::new() }
    }

    pub fn outcome(&mut self, path: &str) -> &mut Outcome {
        self.outcomes.entry(path.into()).or_default()
    }

    /// The file's weave just before the change `until`, when it held `file`.
    pub fn weave(
        &mut self,
        path: &str,
        file: &Content,
        until: ChangeId,
        since: &Moment,
    ) -> Result<FileWeave> {
        let stored = match self.outcomes.get(path).and_then(|outcome| outcome.weave.clone()) {
            None => self.store.read(|db| db.weave(path))?,
            judged => judged,
        };
        self.weaves.load(path, stored.as_deref(), file, until, since)
    }

    /// Returns whether every outcome was stored.
    pub fn store(self, ledger: &Ledger) -> Result<bool> {
        let mut is_whole = true;
        for part in Vec::from_iter(&self.outcomes).chunks(FILES_PER_TRANSACTION) {
            let store = |db: &Db| {
                part.iter().try_fold(true, |all, (path, outcome)| Ok(outcome.store(db, path)? && all))
            };
            is_whole &= ledger.lock()?.write(store)?;
        }
        Ok(is_whole)
    }
}
