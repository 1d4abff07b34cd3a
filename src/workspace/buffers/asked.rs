//! The buffers of an editor that reports nothing, and is asked each time that a file is looked at.

use std::path::Path;
use std::sync::Arc;

use super::buffer::shows;
use crate::protocol::{Cause, Change, Result};
use crate::workspace::{Editor, Workspace, text};

impl Workspace {
    /// Its buffers have their ledger path as URI.
    pub fn attach_asked_editor(self: &Arc<Self>, editor: Box<dyn Editor>) {
        self.attach_editor(editor);
        self.buffers.asker.get_or_init(|| Arc::downgrade(self));
    }

    /// Brings a buffer up to date as if the editor had reported it, and returns its version and text.
    pub fn ask_for_buffer(&self, path: &str) -> Option<(i32, String)> {
        let text = self.editor.get()?.text(path).filter(|text| text.len() <= text::MAX_TEXT_BYTES)?;
        let known = self.buffers.open.lock().get(path).map(|buffer| (buffer.version, buffer.text == text));
        let version = match known {
            Some((version, true)) => version,
            Some((version, false)) => {
                if let Some(buffer) = self.buffers.open.lock().get_mut(path) {
                    buffer.was_discarded |= shows(&text, buffer.synced.as_ref()) && !buffer.is_untouched;
                }
                self.change_buffer(path, version + 1, [(None, text.clone())]);
                version + 1
            }
            None => {
                // The text from before the last write is no typing: the editor has yet to reload.
                let earlier = self
                    .store
                    .read(|db| db.content(db.latest_change(path)?.and_then(|last| last.change.before)));
                let earlier = earlier.ok().flatten().filter(|blob| shows(&text, Some(blob)));
                // It was asked before each edit that this process made, and took that or reloads it.
                let reached = |change: &Change| {
                    earlier.is_some() || (change.cause == Cause::Tool && change.at >= self.opened_at)
                };
                self.open_buffer_after(path.into(), Path::new(path), 0, text.clone(), reached);
                if let Some(earlier) = earlier
                    && let Some(buffer) = self.buffers.open.lock().get_mut(path)
                {
                    buffer.lags_at(earlier);
                }
                0
            }
        };
        Some((version, text))
    }

    /// Drops the asked buffers that agree with the disk. Their reloads and saves would go unseen, and
    /// later typing would be merged from too old a version.
    pub fn forget_saved_buffers(&self) -> Result<()> {
        for path in self.buffers.asker.get().map(|_| self.open_paths()).unwrap_or_default() {
            let ledger = self.lock()?;
            if !ledger.present(&path).is_ok_and(|present| present.buffer.is_some()) {
                self.buffers.open.lock().retain(|open, buffer| *open != path || buffer.has_yet_to_reload());
            }
        }
        Ok(())
    }
}
