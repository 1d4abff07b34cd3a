//! Puts a command's writes down to its agent: a barrier on each side, and a record of it in between.

use super::{Actor, Workspace};
use crate::protocol::Result;

impl Workspace {
    /// Waits for the baseline, and records every earlier write.
    pub fn begin_command(&self, actor: &Actor) -> Result<()> {
        self.sync()?;
        self.store.write(|db| db.begin_command(actor.item, &actor.author()))
    }

    pub fn end_command(&self, actor: &Actor) -> Result<()> {
        let synced = self.sync();
        self.store.write(|db| db.end_command(actor.item)).and(synced)
    }
}
