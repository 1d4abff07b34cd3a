//! The buffers of an editor that reports nothing, and is asked each time that a file is looked at.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::Buffers;
use super::buffer::shows;
use super::editor::Editor;
use crate::protocol::{Cause, Change};
use crate::workspace::text;

impl Buffers {
    /// Its buffers have their ledger path as URI.
    pub fn attach_asked(&self, editor: Box<dyn Editor>) {
        self.attach(editor);
        self.is_asked.store(true, Ordering::Relaxed);
    }

    /// Brings a buffer up to date as if the editor had reported it, and returns its version and text.
    pub fn ask(&self, path: &str) -> Option<(i32, String)> {
        let text = self.editor.get()?.text(path).filter(|text| text.len() <= text::MAX_TEXT_BYTES)?;
        let known = self.open.lock().get(path).map(|buffer| (buffer.version, buffer.text == text));
        let version = match known {
            Some((version, true)) => version,
            Some((version, false)) => {
                if let Some(buffer) = self.open.lock().get_mut(path) {
                    buffer.was_discarded |= shows(&text, buffer.synced.as_ref()) && !buffer.is_untouched;
                }
                self.change(path, version + 1, [(None, text.clone())]);
                version + 1
            }
            None => {
                // The text from before the last write is no typing: the editor has yet to reload.
                let last = self.store.read(|db| db.latest_change(path));
                let earlier =
                    last.and_then(|last| self.store.content(last.and_then(|last| last.change.before)));
                let earlier = earlier.ok().flatten().filter(|blob| shows(&text, Some(blob)));
                // It was asked before each edit that this process made, and took that or reloads it.
                let reached = |change: &Change| {
                    earlier.is_some() || (change.cause == Cause::Tool && change.at >= self.started_at)
                };
                self.open_after(path.into(), Path::new(path), 0, text.clone(), reached);
                if let Some(earlier) = earlier
                    && let Some(buffer) = self.open.lock().get_mut(path)
                {
                    buffer.lags_at(earlier);
                }
                0
            }
        };
        Some((version, text))
    }

    /// Those that the editor was asked for.
    pub(in crate::workspace) fn asked_paths(&self) -> Vec<String> {
        if self.is_asked.load(Ordering::Relaxed) { self.open_paths() } else { Vec::new() }
    }

    /// Drops a buffer that agrees with the disk, unless it has yet to reload.
    pub(in crate::workspace) fn forget_saved(&self, path: &str) {
        self.open.lock().retain(|open, buffer| open != path || buffer.has_yet_to_reload());
    }
}
