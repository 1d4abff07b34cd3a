//! The files open in the editor. A buffer with unsaved typing is its file's current version.
//!
//! LSP does not say whether a buffer is unsaved. It is taken to be when its text is neither what the
//! disk holds now nor what the disk held when the two last agreed.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use gen_lsp_types::Range;
use parking_lot::{Condvar, Mutex};

use super::ledger::Batch;
use super::text::{self, Merge, Text, to_lf};
use super::{Editor, Workspace, conflict, disk};
use crate::protocol::{Author, Cause, Result, Timestamp, Version};
use crate::store::{Blob, FileRecord, NewChange};

/// How many later versions of the disk a buffer is compared with, to see that it was reloaded.
const MAX_AHEAD: usize = 4;
/// How long after an editor takes its text the disk may get it, in milliseconds.
const SAVE_LAG: i64 = 2000;

#[derive(Default)]
pub(super) struct Buffers {
    /// By ledger path.
    open: Mutex<HashMap<String, Buffer>>,
    changed: Condvar,
    /// Set when the editor reports nothing, and is asked each time that a file is looked at.
    asker: OnceLock<Weak<Workspace>>,
}

struct Buffer {
    uri: String,
    version: i32,
    text: String,
    /// When it was opened or last changed.
    text_at: Timestamp,
    was_changed: bool,
    /// The version last seen on disk, and `synced` as it was just before that.
    seen: Option<Version>,
    had: Option<Blob>,
    /// The disk when it last agreed with the buffer.
    synced: Option<Blob>,
    /// What the disk has held since.
    ahead: Vec<Blob>,
    /// The text of a save that the ledger has not seen yet.
    saved: Option<String>,
    /// What it held a moment ago, oldest first: a save may be seen only after more typing.
    recent: VecDeque<PastText>,
    /// Whether the text is that of `synced`. Such a text coming back to the disk is no save.
    is_untouched: bool,
    /// How many saves the editor has reported.
    saves: u64,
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

fn decode(file: Option<&Blob>) -> Option<Text> {
    file.map_or(Some(Text::default()), |blob| Text::decode(&blob.bytes).ok())
}

/// Whether an editor showing `file` would have this text. Neovim adds a missing final newline.
fn shows(text: &str, file: Option<&Blob>) -> bool {
    let text = to_lf(text.trim_start_matches('\u{FEFF}'));
    let is_same =
        |body: &str| text == body || (!body.ends_with('\n') && text.strip_suffix('\n') == Some(body));
    decode(file).is_some_and(|file| is_same(&file.body))
}

struct PastText {
    digest: Version,
    held: std::ops::Range<i64>,
}

/// Equal for texts that an editor shows alike.
fn digest(text: &str) -> Version {
    let text = to_lf(text.trim_start_matches('\u{FEFF}'));
    Version::of(text.strip_suffix('\n').unwrap_or(&text).as_bytes())
}

impl Buffer {
    fn remember_text(&mut self, now: Timestamp) {
        while self.recent.pop_front_if(|past| past.held.end + 4 * SAVE_LAG < now.0).is_some() {}
        if !std::mem::take(&mut self.is_untouched) {
            self.recent.push_back(PastText { digest: digest(&self.text), held: self.text_at.0..now.0 });
        }
    }

    /// Whether it held this text just before the disk came to.
    fn just_held(&self, disk: Option<&Blob>, changed_at: Option<Timestamp>) -> bool {
        let (Some(_), Some(Timestamp(at))) = (disk, changed_at) else { return false };
        let mut candidates = self
            .recent
            .iter()
            .filter(|past| past.held.start < at + disk::CLOCK_LAG && at < past.held.end + SAVE_LAG)
            .peekable();
        candidates.peek().is_some()
            && decode(disk)
                .map(|text| digest(&text.body))
                .is_some_and(|on_disk| candidates.any(|past| past.digest == on_disk))
    }

    /// Remembers what the buffer had, since word that this version was a save may come late.
    fn see(&mut self, disk: Option<&Blob>) {
        let version = disk.map(|blob| blob.version);
        if self.seen != version {
            (self.seen, self.had) = (version, self.synced.clone());
        }
    }

    fn sync(&mut self, disk: Option<&Blob>) {
        self.synced = disk.cloned();
        self.ahead.clear();
        self.is_untouched = shows(&self.text, disk);
        if self.is_untouched {
            self.recent.clear();
        }
    }
}

impl Buffers {
    pub fn saves(&self, path: &str) -> Option<u64> {
        self.open.lock().get(path).map(|buffer| buffer.saves)
    }

    pub fn was_saved(&self, path: &str) -> bool {
        self.open.lock().get(path).is_some_and(|buffer| buffer.saved.is_some())
    }

    /// Notes what the disk holds, and says whether the editor put it there. `changed_at` is given
    /// for a new version: text that the buffer had before the disk did was saved, not reloaded.
    pub fn saw_disk(&self, path: &str, disk: Option<&Blob>, changed_at: Option<Timestamp>) -> Option<Saved> {
        let mut open = self.open.lock();
        let buffer = open.get_mut(path)?;
        buffer.see(disk);
        let was_told =
            buffer.saved.take().is_some_and(|text| shows(&text, disk)) || buffer.just_held(disk, changed_at);
        if !was_told && !shows(&buffer.text, disk) {
            if buffer.ahead.last().or(buffer.synced.as_ref()) != disk {
                buffer.ahead.drain(..buffer.ahead.len().saturating_sub(MAX_AHEAD - 1));
                buffer.ahead.extend(disk.cloned());
            }
            return None;
        }
        let was_typed_first = buffer.synced.as_ref() != disk && Some(buffer.text_at) < changed_at;
        buffer.sync(disk);
        (disk.is_some() && (was_told || was_typed_first)).then_some(Saved { had: buffer.had.clone() })
    }

    pub fn unsaved(&self, path: &str, disk: Option<&Blob>) -> Option<Unsaved> {
        if let Some(workspace) = self.asker.get().and_then(Weak::upgrade) {
            // Text that the editor decoded in another way could not be told from typing.
            disk.filter(|_| decode(disk).is_some_and(|text| text.is_unicode()))?;
            workspace.ask_for_buffer(path)?;
        }
        let mut open = self.open.lock();
        let buffer = open.get_mut(path)?;
        buffer.see(disk);
        if shows(&buffer.text, disk) {
            buffer.sync(disk);
            return None;
        }
        let (synced, now) = (decode(buffer.synced.as_ref())?, decode(disk)?);
        // An editor may decode a legacy file in another way, which is no typing.
        if shows(&buffer.text, buffer.synced.as_ref()) || (!buffer.was_changed && !synced.is_unicode()) {
            return None;
        }
        let typed = to_lf(buffer.text.trim_start_matches('\u{FEFF}'));
        let merged = if buffer.synced.as_ref() == disk {
            None
        } else {
            Merge::new(&synced.body, &typed, &now.body).clean()
        };
        let (body, includes) = match merged.filter(|_| disk.is_some()) {
            Some(merged) => (merged, disk.cloned()),
            None => (typed.into_owned(), buffer.synced.clone()),
        };
        let with_disk = Blob::new(now.rewrite(&body).unwrap_or_else(|_| body.into_bytes()));
        Some(Unsaved {
            uri: buffer.uri.clone(),
            version: buffer.version,
            text: buffer.text.clone(),
            with_disk,
            includes,
        })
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

    /// For an editor that must be asked what it holds. Its buffers have their ledger path as URI.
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
                self.change_buffer(path, version + 1, [(None, text.clone())]);
                version + 1
            }
            None => {
                // The text from before the last write is no typing: the editor has yet to reload.
                let earlier = self
                    .store
                    .read(|db| db.content(db.latest_change(path)?.and_then(|last| last.change.before)));
                let earlier = earlier.ok().flatten().filter(|blob| shows(&text, Some(blob)));
                self.open_buffer(path.into(), Path::new(path), 0, text.clone());
                if earlier.is_some()
                    && let Some(buffer) = self.buffers.open.lock().get_mut(path)
                {
                    buffer.ahead.extend(std::mem::replace(&mut buffer.synced, earlier));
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
            let _ledger = self.lock()?;
            if self.unsaved_text(&path).is_none() {
                self.buffers.open.lock().retain(|open, buffer| *open != path || !buffer.ahead.is_empty());
            }
        }
        Ok(())
    }

    /// Files outside the workspace are ignored.
    pub fn open_buffer(&self, uri: String, file: &Path, version: i32, text: String) {
        let Ok(path) = self.resolve(file) else { return };
        let Ok(on_disk) = disk::read(&self.root.join(&path)) else { return };
        if text.len() <= text::MAX_TEXT_BYTES {
            let synced = on_disk.and_then(|file| file.blob);
            let buffer = Buffer {
                uri,
                version,
                text,
                text_at: Timestamp::now(),
                was_changed: false,
                seen: synced.as_ref().map(|blob| blob.version),
                had: synced.clone(),
                synced,
                ahead: Vec::new(),
                saved: None,
                recent: VecDeque::new(),
                is_untouched: true,
                saves: 0,
            };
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
        buffer.remember_text(Timestamp::now());
        for (range, new) in changes {
            match range {
                Some(range) => text::apply_change(&mut buffer.text, range, &new),
                None => buffer.text = new,
            }
        }
        (buffer.version, buffer.text_at, buffer.was_changed) = (version, Timestamp::now(), true);
        if let Some(reloaded) = buffer.ahead.iter().rposition(|disk| shows(&buffer.text, Some(disk))) {
            buffer.synced = buffer.ahead.drain(..=reloaded).next_back();
            buffer.is_untouched = true;
        }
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

    /// What agents wrote into a buffer that was closed unsaved is kept as a conflict.
    pub fn settle_closed_buffer(&self, path: &str) -> Result<()> {
        let ledger = self.lock()?;
        let was_saved = self.buffers.was_saved(path);
        let present = (was_saved
            || ledger.read(|db| db.file(path))?.is_some_and(|file| file.unsaved.is_some()))
        .then(|| ledger.present(path));
        self.buffers.open.lock().retain(|_, buffer| !buffer.uri.is_empty());
        let Some(present) = present.transpose()? else { return Ok(()) };
        ledger.write(|db| {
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
            conflict::keep_overwritten(db, &change, present.disk.as_ref())
        })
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
