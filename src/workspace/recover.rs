//! Settles the write of a process that died part-way through it.

use super::commit::{Write, record};
use super::disk;
use super::ledger::Ledger;
use super::observe::Present;
use crate::protocol::Result;
use crate::store::Intent;

impl Ledger<'_> {
    /// Records a dead writer's work if all of it is on disk, and otherwise takes it back.
    pub fn recover(&self) -> Result<()> {
        let intents = self.read(|db| db.intents())?;
        let Some(Intent { author, cause, .. }) = intents.first() else { return Ok(()) };
        let mut written = Vec::new();
        for intent in &intents {
            let file = self.workspace.root.join(&intent.path);
            let _ = std::fs::remove_file(disk::temp_path(&file));
            if disk::read(&file).is_ok_and(|file| file.map(|file| file.version) == intent.after) {
                written.push(self.intended(intent)?);
            }
        }
        let (is_whole, written) = (written.len() == intents.len(), Vec::from_iter(&written));
        tracing::info!(files = intents.len(), is_whole, "settling an unfinished write");
        if is_whole {
            self.write(|db| record(db, &written, author, *cause).map(drop))
        } else {
            self.take_back(&written)
        }
    }

    fn intended(&self, Intent { path, before, after, mode, .. }: &Intent) -> Result<Write> {
        let (disk, after) = self.read(|db| Ok((db.content(*before)?, db.content(*after)?)))?;
        let present = Present { path: path.clone(), content: disk.clone(), disk, mode: *mode, buffer: None };
        Ok(Write::new(present, after))
    }
}
