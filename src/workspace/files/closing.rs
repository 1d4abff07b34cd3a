//! Settles buffers that are gone. What agents wrote into one that was never saved is kept as a conflict.

use super::Files;
use crate::protocol::{Author, Cause, Result, Timestamp};
use crate::store::{FileRecord, NewChange, Source};
use crate::workspace::ledger::Batch;

impl Files {
    pub fn settle_closed_buffer(&self, path: &str) -> Result<()> {
        let (_held, ledger) = (self.hold([path.into()]), &self.ledger);
        let has_news = ledger.buffers.was_saved(path)
            || ledger.store.read(|db| db.file(path))?.is_some_and(|file| file.unsaved.is_some());
        let present = has_news.then(|| self.present(path));
        ledger.buffers.forget_closed();
        present.transpose()?.map_or(Ok(()), |_| self.discard_unsaved(path))
    }

    /// For an editor that leaves without closing its buffers.
    pub fn close_all_buffers(&self) -> Result<()> {
        self.ledger.buffers.close_all().iter().try_for_each(|path| self.settle_closed_buffer(path))
    }

    /// Drops the asked buffers that agree with the disk. Their reloads and saves would go unseen, and
    /// later typing would be merged from too old a version.
    pub fn forget_saved_buffers(&self) {
        for path in self.ledger.buffers.asked_paths() {
            let _held = self.hold([path.clone()]);
            if !self.present(&path).is_ok_and(|present| present.buffer.is_some()) {
                self.ledger.buffers.forget_saved(&path);
            }
        }
    }

    /// For a process that was killed, or whose editor reports no closing. Nobody knows whether its
    /// buffers live on, so they count as closed, and a save with their lines closes the conflict.
    pub(in crate::workspace) fn settle_abandoned_buffers(&self) -> Result<()> {
        for path in self.ledger.store.read(|db| db.abandoned_unsaved())? {
            if let Err(cause) = self.settle_closed_buffer(&path) {
                tracing::warn!(%cause, path, "an unsaved edit was not settled");
            }
        }
        Ok(())
    }

    /// Records that the file is what the disk holds again, if agents wrote into a buffer that is now gone.
    pub(super) fn discard_unsaved(&self, path: &str) -> Result<()> {
        self.ledger.lock()?.write(|db| {
            let Some(file @ FileRecord { unsaved: Some(_), .. }) = db.file(path)? else { return Ok(()) };
            db.set_file(path, &FileRecord { unsaved: None, ..file })?;
            let (before, after, mode, at) = (file.unsaved, file.version, file.mode, Timestamp::now());
            if before == after {
                return Ok(());
            }
            let (authors, cause) = (&[Author::User], Cause::Discard);
            let change = Batch::default()
                .record(db, NewChange { batch: None, path, before, after, mode, authors, cause, at })?;
            db.put_unjudged(&change, None, &Source::Editor { had: after })
        })?;
        self.judge.files(&[path])
    }
}
