//! What an editor reports of its buffers: opened, changed, saved and closed.

use std::path::Path;

use gen_lsp_types::Range;

use super::buffer::{Buffer, decode};
use super::origin;
use crate::protocol::{Author, Cause, Change, Result, Timestamp};
use crate::store::{Blob, FileRecord, NewChange};
use crate::workspace::ledger::{Batch, Ledger};
use crate::workspace::{Workspace, conflict, disk, text};

impl Workspace {
    /// Files outside the workspace are ignored.
    pub fn open_buffer(&self, uri: String, file: &Path, version: i32, text: String) {
        self.open_buffer_after(uri, file, version, text, |_| false);
    }

    /// For a buffer that is known to have `reached` some changes.
    pub(super) fn open_buffer_after(
        &self,
        uri: String,
        file: &Path,
        version: i32,
        text: String,
        reached: impl Fn(&Change) -> bool,
    ) {
        let Ok(path) = self.resolve(file) else { return };
        let Ok(on_disk) = disk::read(&self.root.join(&path)) else { return };
        if text.len() <= text::MAX_TEXT_BYTES {
            let disk = on_disk.and_then(|file| file.blob);
            let mut buffer = Buffer::new(uri, version, text, disk.clone());
            if let Some(disk) = disk.filter(|_| !buffer.is_untouched) {
                let saver = if self.buffers.asker.get().is_some() { Author::External } else { Author::User };
                match self.store.read(|db| origin::guess(db, &path, &buffer.body(), &disk, &saver, reached)) {
                    Ok(origin) => buffer.may_lag_at(origin),
                    Err(cause) => tracing::warn!(%cause, path, "a buffer's origin was not looked for"),
                }
            }
            // The ledger must have what the buffer starts from, under an ignored folder too.
            self.watch.look_at(self.root.join(&path));
            self.buffers.open.lock().insert(path, buffer);
        }
    }

    /// A change without a range replaces the whole text.
    pub fn change_buffer(
        &self,
        uri: &str,
        version: i32,
        changes: impl IntoIterator<Item = (Option<Range>, String)>,
    ) {
        let mut open = self.buffers.open.lock();
        let Some(buffer) = open.values_mut().find(|buffer| buffer.uri == uri) else { return };
        buffer.change(version, changes);
        self.buffers.changed.notify_all();
    }

    pub fn buffer_saved(&self, uri: &str) {
        let mut open = self.buffers.open.lock();
        if let Some((path, buffer)) = open.iter_mut().find(|(_, buffer)| buffer.uri == uri) {
            (buffer.saved, buffer.saves) = (Some(buffer.text.clone()), buffer.saves + 1);
            self.watch.look_at(self.root.join(path));
        }
    }

    /// Returns its path, for [`Self::settle_closed_buffer`].
    pub fn close_buffer(&self, uri: &str) -> Option<String> {
        let mut open = self.buffers.open.lock();
        let (path, buffer) = open.iter_mut().find(|(_, buffer)| buffer.uri == uri)?;
        // It stays until then, so that a save just before the close is still known as the user's.
        buffer.uri.clear();
        if let Some(last) = buffer.saved.clone().or_else(|| Some(decode(buffer.synced.as_ref())?.body)) {
            buffer.text = last;
        }
        Some(path.clone())
    }

    /// For an editor that leaves without closing its buffers.
    pub fn close_all_buffers(&self) -> Result<()> {
        let uris: Vec<String> = self.buffers.open.lock().values().map(|buffer| buffer.uri.clone()).collect();
        uris.iter()
            .filter_map(|uri| self.close_buffer(uri))
            .try_for_each(|path| self.settle_closed_buffer(&path))
    }

    /// For a process that was killed, or whose editor reports no closing. Nobody knows whether its
    /// buffers live on, so they count as closed, and a save with their lines closes the conflict.
    pub(in crate::workspace) fn settle_abandoned_buffers(&self) -> Result<()> {
        for path in self.store.read(|db| db.abandoned_unsaved())? {
            if let Err(cause) = self.settle_closed_buffer(&path) {
                tracing::warn!(%cause, path, "an unsaved edit was not settled");
            }
        }
        Ok(())
    }

    /// What agents wrote into a buffer that was closed unsaved is kept as a conflict.
    pub fn settle_closed_buffer(&self, path: &str) -> Result<()> {
        let ledger = self.lock()?;
        let was_saved = self.buffers.was_saved(path);
        let present = (was_saved
            || ledger.read(|db| db.file(path))?.is_some_and(|file| file.unsaved.is_some()))
        .then(|| ledger.present(path));
        self.buffers.open.lock().retain(|_, buffer| !buffer.uri.is_empty());
        let Some(present) = present.transpose()? else { return Ok(()) };
        ledger.discard_unsaved(path, present.disk.as_ref())
    }
}

impl Ledger<'_> {
    /// Records that the file is `disk` again, if agents wrote into a buffer that is now gone.
    pub fn discard_unsaved(&self, path: &str, disk: Option<&Blob>) -> Result<()> {
        self.write(|db| {
            let Some(file @ FileRecord { unsaved: Some(_), .. }) = db.file(path)? else { return Ok(()) };
            db.set_file(path, &FileRecord { unsaved: None, ..file })?;
            let (before, after, mode, at) = (file.unsaved, file.version, file.mode, Timestamp::now());
            let discard = NewChange {
                batch: None,
                path,
                before,
                after,
                mode,
                authors: &[Author::User],
                cause: Cause::Discard,
                at,
            };
            let change = Batch::default().record(db, discard)?;
            conflict::keep_overwritten(db, &change, disk)
        })
    }
}
