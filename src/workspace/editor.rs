//! Carries a write into the editor's unsaved buffers, and has them saved.

use std::time::Duration;

use gen_lsp_types::TextEdit;

use super::buffers::Unsaved;
use super::commit::{ATTEMPTS, Miss, Write};
use super::ledger::Ledger;
use super::observe::Present;
use super::text::{self, Merge, Text, to_lf};
use crate::store::Blob;

/// How long an editor may take to report a change that it has made.
const EDITOR_LAG: Duration = Duration::from_millis(500);

/// The editor, as far as writes need it. Calls block until it answers.
pub trait Editor: Send + Sync {
    /// Whether it applied them all.
    fn apply(&self, edits: Vec<BufferEdit>) -> bool;
    fn save(&self, uri: &str, version: i32) -> bool;
    /// Whether it wants the edits of saved buffers too. An editor that reloads late does: a key typed
    /// before the reload would leave the buffer behind the disk.
    fn takes_every_edit(&self) -> bool {
        false
    }
    /// What it shows for a ledger path. Only an editor that reports no changes is asked.
    fn text(&self, _path: &str) -> Option<String> {
        None
    }
}

pub struct BufferEdit {
    pub uri: String,
    pub version: i32,
    pub edits: Vec<TextEdit>,
}

impl BufferEdit {
    /// The whole new text, for an editor that takes nothing less.
    pub fn applied_to(&self, text: String) -> String {
        text::apply_edits(text, &self.edits)
    }
}

impl Unsaved {
    /// The text that it has when it holds `file`, in its own line ends.
    fn text_for(&self, file: Option<&Blob>) -> Option<String> {
        let body = Text::decode(&file?.bytes).ok()?.body;
        String::from_utf8(Text::decode(self.text.as_bytes()).ok()?.rewrite(&body).ok()?).ok()
    }

    pub fn holds(&self, file: Option<&Blob>) -> bool {
        self.text_for(file).is_some_and(|text| to_lf(&text) == to_lf(&self.text))
    }
}

impl Ledger<'_> {
    /// Sends a write through a saved buffer if the editor wants that, and its save will give the same bytes.
    pub fn route(&self, mut write: Write) -> Write {
        let Present { path, disk, buffer, .. } = &mut write.present;
        if buffer.is_none() && self.workspace.editor.get().is_some_and(|editor| editor.takes_every_edit()) {
            let keeps_bytes =
                |saved: &Unsaved| saved.text_for(write.after.as_ref()).map(Blob::new) == write.after;
            *buffer = disk
                .as_ref()
                .filter(|_| write.after.is_some())
                .and_then(|disk| self.workspace.buffers.saved(path, disk))
                .filter(keeps_bytes);
        }
        write
    }

    /// Sends all edits in one request, and returns the version of each buffer afterwards.
    pub fn edit_buffers(&self, writes: &[&Write]) -> Result<Vec<i32>, Miss> {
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
        let applied = self.workspace.editor.get().is_some_and(|editor| editor.apply(edits));
        let (buffers, mut versions) = (&self.workspace.buffers, Vec::new());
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
        for (present, ..) in targets {
            buffers.caught_up(&present.path, present.disk.as_ref());
        }
        Ok(versions)
    }

    /// Whether the edit reaches the buffer. Some editors report an edit as applied that they dropped
    /// because the user had typed on.
    fn shows_up(&self, path: &str, buffer: &Unsaved, wanted: &str) -> bool {
        let (mut version, mut patience) = (buffer.version, Duration::ZERO);
        for _ in 0..ATTEMPTS {
            let Some((newer, text)) = self.workspace.buffers.next_text(path, version, patience) else {
                break;
            };
            if Merge::new(&buffer.text, &text, wanted).clean().is_none_or(|merged| merged == text) {
                return true;
            }
            (version, patience) = (newer, EDITOR_LAG);
        }
        version == buffer.version
    }

    /// Asks the editor to save, and records what it wrote. Says whether it did.
    pub fn save(&self, present: &Present, version: i32) -> bool {
        let (Some(editor), Some(buffer)) = (self.workspace.editor.get(), &present.buffer) else {
            return false;
        };
        let saves = self.workspace.buffers.saves(&present.path);
        let saved = editor.save(&buffer.uri, version);
        // The editor's own report says which text it saved; by now the user may have typed on.
        if saved && self.workspace.buffers.saves(&present.path) == saves {
            self.workspace.buffer_saved(&buffer.uri);
        }
        saved && self.present(&present.path).is_ok()
    }
}
