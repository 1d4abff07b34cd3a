//! The files open in the editor. A buffer with unsaved typing is its file's current version.

mod asked;
mod buffer;
mod origin;
mod reports;

use std::collections::HashMap;
use std::sync::{OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use self::buffer::{Buffer, decode};
use super::{Editor, Workspace, disk};
use crate::protocol::Timestamp;
use crate::store::Blob;

#[derive(Default)]
pub(super) struct Buffers {
    /// By ledger path.
    open: Mutex<HashMap<String, Buffer>>,
    changed: Condvar,
    /// Set when the editor reports nothing, and is asked each time that a file is looked at.
    asker: OnceLock<Weak<Workspace>>,
}

/// A buffer with unsaved typing, at one moment.
#[derive(Clone)]
pub(super) struct Unsaved {
    pub uri: String,
    pub version: i32,
    pub text: String,
    /// The text as the file would hold it, with what the disk gained meanwhile where that merges.
    pub with_disk: Blob,
    /// The last version of the disk that `with_disk` is known to include.
    pub includes: Option<Blob>,
}

/// The editor saved the file.
pub(super) struct Saved {
    /// The version that its buffer had started from.
    pub had: Option<Blob>,
}

impl Buffers {
    pub fn is_open(&self, path: &str) -> bool {
        self.open.lock().contains_key(path)
    }

    pub fn saves(&self, path: &str) -> Option<u64> {
        self.open.lock().get(path).map(|buffer| buffer.saves)
    }

    pub fn was_saved(&self, path: &str) -> bool {
        self.open.lock().get(path).is_some_and(|buffer| buffer.saved.is_some())
    }

    pub fn take_discarded(&self, path: &str) -> bool {
        self.open.lock().get_mut(path).is_some_and(|buffer| std::mem::take(&mut buffer.was_discarded))
    }

    /// Notes what the disk holds, and says whether the editor put it there.
    pub fn saw_disk(&self, path: &str, disk: Option<&Blob>, changed_at: Option<Timestamp>) -> Option<Saved> {
        self.open.lock().get_mut(path)?.saw_disk(disk, changed_at)
    }

    pub fn unsaved(&self, path: &str, disk: Option<&Blob>) -> Option<Unsaved> {
        if let Some(workspace) = self.asker.get().and_then(Weak::upgrade) {
            // Text that the editor decoded in another way could not be told from typing.
            disk.filter(|_| decode(disk).is_some_and(|text| text.is_unicode()))?;
            workspace.ask_for_buffer(path)?;
        }
        self.open.lock().get_mut(path)?.unsaved(disk)
    }

    /// The buffer as a write needs it, if it holds exactly the bytes of the disk.
    pub fn saved(&self, path: &str, disk: &Blob) -> Option<Unsaved> {
        let open = self.open.lock();
        let Buffer { uri, version, text, .. } =
            open.get(path).filter(|buffer| !buffer.uri.is_empty() && buffer.text == disk.bytes)?;
        Some(Unsaved {
            uri: uri.clone(),
            version: *version,
            text: text.clone(),
            with_disk: disk.clone(),
            includes: Some(disk.clone()),
        })
    }

    /// Notes that the buffer now includes what the disk holds.
    pub fn caught_up(&self, path: &str, disk: Option<&Blob>) {
        if let Some(buffer) = self.open.lock().get_mut(path) {
            buffer.sync(disk);
        }
    }

    /// The version and text once the buffer has moved past `version`, or `None` if it does not in time.
    pub fn next_text(&self, path: &str, version: i32, patience: Duration) -> Option<(i32, String)> {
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
}

impl Workspace {
    pub fn attach_editor(&self, editor: Box<dyn Editor>) {
        self.editor.get_or_init(|| editor);
    }

    /// The URI that the editor knows a file by, and the text it shows, if it has the file open.
    pub fn buffer(&self, path: &str) -> Option<(String, String)> {
        let open = self.buffers.open.lock();
        open.get(path)
            .filter(|buffer| !buffer.uri.is_empty())
            .map(|buffer| (buffer.uri.clone(), buffer.text.clone()))
    }

    pub fn open_paths(&self) -> Vec<String> {
        self.buffers.open.lock().keys().cloned().collect()
    }

    /// The file's text if it has unsaved typing.
    pub fn unsaved_text(&self, path: &str) -> Option<String> {
        let on_disk = disk::read(&self.root.join(path)).ok()?.and_then(|file| file.blob);
        Some(decode(Some(&self.buffers.unsaved(path, on_disk.as_ref())?.with_disk))?.body)
    }
}
