//! What an editor reports of its buffers: opened, changed, saved and closed.

use std::path::Path;
use std::sync::atomic::Ordering;

use gen_lsp_types::Range;

use super::buffer::{Buffer, decode};
use super::{Buffers, origin};
use crate::protocol::{Author, Change};
use crate::workspace::folder::disk;
use crate::workspace::text;

impl Buffers {
    /// Files outside the workspace are ignored.
    pub fn open(&self, uri: String, file: &Path, version: i32, text: String) {
        self.open_after(uri, file, version, text, |_| false);
    }

    /// For a buffer that is known to have `reached` some changes.
    pub(super) fn open_after(
        &self,
        uri: String,
        file: &Path,
        version: i32,
        text: String,
        reached: impl Fn(&Change) -> bool,
    ) {
        let Ok(path) = self.folder.resolve(file) else { return };
        let Ok(on_disk) = disk::read(&self.folder.root.join(&path)) else { return };
        if text.len() <= text::MAX_TEXT_BYTES {
            let disk = on_disk.and_then(|file| file.blob);
            let mut buffer = Buffer::new(uri, version, text, disk.clone());
            if let Some(disk) = disk.filter(|_| !buffer.is_untouched) {
                let saver =
                    if self.is_asked.load(Ordering::Relaxed) { Author::External } else { Author::User };
                match origin::guess(&self.store, &path, &buffer.body(), &disk, &saver, reached) {
                    Ok(origin) => buffer.may_lag_at(origin),
                    Err(cause) => tracing::warn!(%cause, path, "a buffer's origin was not looked for"),
                }
            }
            // The ledger must have what the buffer starts from, under an ignored folder too.
            self.signals.look_at(self.folder.root.join(&path));
            self.open.lock().insert(path, buffer);
        }
    }

    /// A change without a range replaces the whole text.
    pub fn change(
        &self,
        uri: &str,
        version: i32,
        changes: impl IntoIterator<Item = (Option<Range>, String)>,
    ) {
        let mut open = self.open.lock();
        let Some(buffer) = open.values_mut().find(|buffer| buffer.uri == uri) else { return };
        buffer.change(version, changes);
        self.changed.notify_all();
    }

    pub fn note_saved(&self, uri: &str) {
        let mut open = self.open.lock();
        if let Some((path, buffer)) = open.iter_mut().find(|(_, buffer)| buffer.uri == uri) {
            (buffer.saved, buffer.saves) = (Some(buffer.text.clone()), buffer.saves + 1);
            self.signals.look_at(self.folder.root.join(path));
        }
    }

    /// Returns its path, for the ledger to settle.
    pub fn close(&self, uri: &str) -> Option<String> {
        let mut open = self.open.lock();
        let (path, buffer) = open.iter_mut().find(|(_, buffer)| buffer.uri == uri)?;
        // It stays until then, so that a save just before the close is still known as the user's.
        buffer.uri.clear();
        if let Some(last) = buffer.saved.clone().or_else(|| Some(decode(buffer.synced.as_ref())?.body)) {
            buffer.text = last;
        }
        Some(path.clone())
    }

    /// Closes them all, and returns their paths.
    pub(in crate::workspace) fn close_all(&self) -> Vec<String> {
        let uris = Vec::from_iter(self.open.lock().values().map(|buffer| buffer.uri.clone()));
        uris.iter().filter_map(|uri| self.close(uri)).collect()
    }

    pub(in crate::workspace) fn forget_closed(&self) {
        self.open.lock().retain(|_, buffer| !buffer.uri.is_empty());
    }
}
