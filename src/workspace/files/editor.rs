//! Carries a write into the editor's unsaved buffers, and has them saved.

use std::time::Duration;

use super::Files;
use crate::store::Blob;
use crate::workspace::buffers::{BufferEdit, Buffers, Unsaved};
use crate::workspace::ledger::{ATTEMPTS, Miss, Present, Write};
use crate::workspace::text::{self, Merge};

/// How long an editor may take to report a change that it has made.
const EDITOR_LAG: Duration = Duration::from_millis(500);

/// Buffers that have been sent an edit which is not in the ledger yet.
pub(super) struct Editing<'a> {
    buffers: &'a Buffers,
    writes: &'a [&'a Write],
}

impl<'a> Editing<'a> {
    pub fn begin(buffers: &'a Buffers, writes: &'a [&'a Write]) -> Self {
        writes.iter().for_each(|write| buffers.set_being_edited(&write.present.path, true));
        Self { buffers, writes }
    }
}

impl Drop for Editing<'_> {
    fn drop(&mut self) {
        self.writes.iter().for_each(|write| self.buffers.set_being_edited(&write.present.path, false));
    }
}

impl Files {
    /// Sends a write through a saved buffer if the editor wants that, and its save will give the same bytes.
    pub(super) fn route(&self, mut write: Write) -> Write {
        let Present { path, disk, buffer, .. } = &mut write.present;
        if buffer.is_none() && self.ledger.buffers.editor().is_some_and(|editor| editor.takes_every_edit()) {
            let keeps_bytes =
                |saved: &Unsaved| saved.text_for(write.after.as_ref()).map(Blob::new) == write.after;
            *buffer = disk
                .as_ref()
                .filter(|_| write.after.is_some())
                .and_then(|disk| self.ledger.buffers.saved(path, disk))
                .filter(keeps_bytes);
        }
        write
    }

    /// Sends all edits in one request, and returns the version of each buffer afterwards.
    pub(super) fn edit_buffers(&self, writes: &[&Write]) -> Result<Vec<i32>, Miss> {
        let (mut targets, mut edits) = (Vec::new(), Vec::new());
        for Write { present, after, .. } in writes {
            let declined = || Miss::Declined(present.path.clone());
            let buffer = present.buffer.as_ref().ok_or_else(declined)?;
            let wanted = buffer.text_for(after.as_ref()).ok_or_else(declined)?;
            let (uri, version) = (buffer.uri.clone(), buffer.version);
            edits.push(BufferEdit { uri, version, edits: text::minimal_edits(&buffer.text, &wanted) });
            targets.push((present, buffer, wanted));
        }
        let Some((first, ..)) = targets.first() else { return Ok(Vec::new()) };
        let applied = self.ledger.buffers.editor().is_some_and(|editor| editor.apply(edits));
        let (buffers, mut versions) = (&self.ledger.buffers, Vec::new());
        for (Present { path, .. }, buffer, wanted) in &targets {
            let now = buffers.next_text(path, buffer.version, EDITOR_LAG);
            let user_typed = if applied { !self.shows_up(path, buffer, wanted) } else { now.is_some() };
            if user_typed {
                return Err(Miss::Raced(path.clone()));
            }
            versions.push(now.map_or(buffer.version, |(version, _)| version));
        }
        if !applied {
            return Err(Miss::Declined(first.path.clone()));
        }
        Ok(versions)
    }

    /// Takes the edits out of the buffers again, because the rest of their write did not land.
    pub(super) fn revert_buffers(&self, writes: &[&Write]) {
        let revert = |Write { present, after, .. }: &&Write| {
            let (buffer, (version, now)) =
                (present.buffer.as_ref()?, self.ledger.buffers.current(&present.path)?);
            let reverted = Merge::lenient(&buffer.text_for(after.as_ref())?, &now, &buffer.text).clean()?;
            Some(BufferEdit { uri: buffer.uri.clone(), version, edits: text::minimal_edits(&now, &reverted) })
        };
        let edits = Vec::from_iter(writes.iter().filter_map(revert));
        let sent = Vec::from_iter(edits.iter().map(|edit| edit.version));
        if !edits.is_empty() && self.ledger.buffers.editor().is_some_and(|editor| editor.apply(edits)) {
            for (write, version) in writes.iter().zip(sent) {
                self.ledger.buffers.next_text(&write.present.path, version, EDITOR_LAG);
            }
        }
    }

    /// Whether the edit reaches the buffer. Some editors report an edit as applied that they dropped
    /// because the user had typed on.
    fn shows_up(&self, path: &str, buffer: &Unsaved, wanted: &str) -> bool {
        let (mut version, mut patience) = (buffer.version, Duration::ZERO);
        for _ in 0..ATTEMPTS {
            let Some((newer, text)) = self.ledger.buffers.next_text(path, version, patience) else {
                break;
            };
            if Merge::lenient(&buffer.text, &text, wanted).clean().is_none_or(|merged| merged == text) {
                return true;
            }
            (version, patience) = (newer, EDITOR_LAG);
        }
        version == buffer.version
    }

    /// Asks the editor to save, and records what it wrote. Says whether it did.
    pub(super) fn save(&self, present: &Present, version: i32) -> bool {
        let (Some(editor), Some(buffer)) = (self.ledger.buffers.editor(), &present.buffer) else {
            return false;
        };
        let saves = self.ledger.buffers.saves(&present.path);
        let saved = editor.save(&buffer.uri, version);
        // The editor's own report says which text it saved; by now the user may have typed on.
        if saved && self.ledger.buffers.saves(&present.path) == saves {
            self.ledger.buffers.note_saved(&buffer.uri);
        }
        saved && self.present(&present.path).is_ok()
    }
}
