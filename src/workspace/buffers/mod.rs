//! The files open in the editor. A buffer with unsaved typing is its file's current version.

mod asked;
mod buffer;
mod editor;
mod origin;
mod reports;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use self::buffer::Saved;
use self::buffer::{Buffer, decode};
pub use self::editor::{BufferEdit, Editor, Unsaved};
use super::folder::{Folder, disk};
use super::signals::Signals;
use crate::protocol::{Timestamp, Version};
use crate::store::{Blob, Store};

pub struct Buffers {
    folder: Arc<Folder>,
    store: Arc<Store>,
    signals: Arc<Signals>,
    /// By ledger path.
    open: Mutex<HashMap<String, Buffer>>,
    changed: Condvar,
    editor: OnceLock<Box<dyn Editor>>,
    /// Whether the editor reports nothing, and is asked each time that a file is looked at.
    is_asked: AtomicBool,
    started_at: Timestamp,
}

impl Buffers {
    pub(super) fn new(folder: Arc<Folder>, store: Arc<Store>, signals: Arc<Signals>) -> Self {
        let (open, changed, editor, is_asked) = Default::default();
        Self { folder, store, signals, open, changed, editor, is_asked, started_at: Timestamp::now() }
    }

    pub(super) fn editor(&self) -> Option<&dyn Editor> {
        self.editor.get().map(Box::as_ref)
    }

    pub(super) fn is_being_edited(&self, path: &str) -> bool {
        self.open.lock().get(path).is_some_and(|buffer| buffer.is_being_edited)
    }

    /// While this is set, the watcher leaves the file alone: a save with the edit in it would pass for typing.
    pub(super) fn set_being_edited(&self, path: &str, is_being_edited: bool) {
        if let Some(buffer) = self.open.lock().get_mut(path) {
            buffer.is_being_edited = is_being_edited;
        }
        if !is_being_edited {
            self.signals.look_at(self.folder.root.join(path));
        }
    }

    pub(super) fn is_open(&self, path: &str) -> bool {
        self.open.lock().contains_key(path)
    }

    pub(super) fn saves(&self, path: &str) -> Option<u64> {
        self.open.lock().get(path).map(|buffer| buffer.saves)
    }

    pub(super) fn was_saved(&self, path: &str) -> bool {
        self.open.lock().get(path).is_some_and(|buffer| buffer.saved.is_some())
    }

    pub(super) fn take_discarded(&self, path: &str) -> bool {
        self.open.lock().get_mut(path).is_some_and(|buffer| std::mem::take(&mut buffer.was_discarded))
    }

    /// Notes what the disk holds, and says whether the editor put it there.
    pub(super) fn saw_disk(
        &self,
        path: &str,
        disk: Option<&Blob>,
        changed_at: Option<Timestamp>,
    ) -> Option<Saved> {
        self.open.lock().get_mut(path)?.saw_disk(disk, changed_at)
    }

    /// This may ask the editor, and so wait for it.
    pub(super) fn unsaved(&self, path: &str, disk: Option<&Blob>) -> Option<Unsaved> {
        if self.is_asked.load(Ordering::Relaxed) {
            // Text that the editor decoded in another way could not be told from typing.
            disk.filter(|_| decode(disk).is_some_and(|text| text.is_unicode()))?;
            self.ask(path)?;
        }
        self.open.lock().get_mut(path)?.unsaved(path, disk)
    }

    /// The buffer as a write needs it, if it holds exactly the bytes of the disk.
    pub(super) fn saved(&self, path: &str, disk: &Blob) -> Option<Unsaved> {
        let open = self.open.lock();
        let Buffer { uri, version, text, .. } =
            open.get(path).filter(|buffer| !buffer.uri.is_empty() && buffer.text == disk.bytes)?;
        Some(Unsaved {
            uri: uri.clone(),
            version: *version,
            text: text.clone(),
            with_disk: disk.clone(),
            includes: Some(disk.clone()),
            took: None,
        })
    }

    /// Notes that the buffer now includes what the disk holds, and the edit that gave it the version `took`.
    pub(super) fn caught_up(&self, path: &str, disk: Option<&Blob>, took: Option<Version>) {
        if let Some(buffer) = self.open.lock().get_mut(path) {
            buffer.sync(disk);
            buffer.took = took;
        }
    }

    pub(super) fn current(&self, path: &str) -> Option<(i32, String)> {
        self.open.lock().get(path).map(|buffer| (buffer.version, buffer.text.clone()))
    }

    /// The version and text once the buffer has moved past `version`, or `None` if it does not in time.
    pub(super) fn next_text(&self, path: &str, version: i32, patience: Duration) -> Option<(i32, String)> {
        let mut open = self.open.lock();
        self.changed.wait_while_for(
            &mut open,
            |open| open.get(path).is_some_and(|buffer| buffer.version == version),
            patience,
        );
        open.get(path)
            .filter(|buffer| buffer.version != version)
            .map(|buffer| (buffer.version, buffer.text.clone()))
    }

    pub fn attach(&self, editor: Box<dyn Editor>) {
        self.editor.get_or_init(|| editor);
    }

    /// The URI that the editor knows a file by, and the text it shows, if it has the file open.
    pub fn shown(&self, path: &str) -> Option<(String, String)> {
        let open = self.open.lock();
        open.get(path)
            .filter(|buffer| !buffer.uri.is_empty())
            .map(|buffer| (buffer.uri.clone(), buffer.text.clone()))
    }

    pub fn open_paths(&self) -> Vec<String> {
        self.open.lock().keys().cloned().collect()
    }

    /// The file's text if it has unsaved typing.
    pub fn unsaved_text(&self, path: &str) -> Option<String> {
        let on_disk = disk::read(&self.folder.root.join(path)).ok()?.and_then(|file| file.blob);
        Some(decode(Some(&self.unsaved(path, on_disk.as_ref())?.with_disk))?.body)
    }
}
