//! One open file: its text, and what is known of how that relates to the disk.
//!
//! LSP does not say whether a buffer is unsaved. It is taken to be when its text is neither what the
//! disk holds now nor what the disk held when the two last agreed.

use std::borrow::Cow;
use std::collections::VecDeque;

use gen_lsp_types::Range;

use super::editor::Unsaved;
use crate::protocol::{Timestamp, Version};
use crate::store::Blob;
use crate::workspace::folder::disk;
use crate::workspace::text::{self, Text, to_lf};

/// How many later versions of the disk a buffer is compared with, to see that it was reloaded.
const MAX_AHEAD: usize = 4;
/// How long after an editor takes its text the disk may get it, in milliseconds.
const SAVE_LAG: i64 = 2000;

pub(super) struct Buffer {
    pub uri: String,
    pub version: i32,
    pub text: String,
    /// When it was opened or last changed.
    text_at: Timestamp,
    /// Since it was opened, or reloaded in another charset.
    was_changed: bool,
    /// The version last seen on disk, and `synced` as it was just before that.
    seen: Option<Version>,
    had: Option<Blob>,
    /// The disk when it last agreed with the buffer.
    pub synced: Option<Blob>,
    /// Whether `synced` is only a guess. What the buffer lacks of the disk is then not merged into it.
    is_guessed: bool,
    /// What the disk has held since.
    ahead: Vec<Blob>,
    /// The text of a save that the ledger has not seen yet.
    pub saved: Option<String>,
    /// What it held a moment ago, oldest first: a save may be seen only after more typing.
    recent: VecDeque<PastText>,
    /// Whether the text is that of `synced`. Such a text coming back to the disk is no save.
    pub is_untouched: bool,
    /// Whether an editor that reports no closing has gone back to the text of `synced`.
    pub was_discarded: bool,
    /// How many saves the editor has reported.
    pub saves: u64,
    /// The last version that an edit gave it.
    pub took: Option<Version>,
    /// Whether an edit is on its way to the editor, and not yet in the ledger.
    pub is_being_edited: bool,
}

/// The editor saved the file.
pub struct Saved {
    /// The version that its buffer had started from.
    pub had: Option<Blob>,
    /// The last version that an edit gave the buffer.
    pub took: Option<Version>,
}

pub(super) fn decode(file: Option<&Blob>) -> Option<Text> {
    file.map_or(Some(Text::default()), |blob| Text::decode(&blob.bytes).ok())
}

/// A buffer's text in the form of [`Text::body`].
fn body_of(text: &str) -> Cow<'_, str> {
    to_lf(text.trim_start_matches('\u{FEFF}'))
}

/// Whether an editor showing `file` would have this text. Neovim adds a missing final newline.
pub(super) fn shows(text: &str, file: Option<&Blob>) -> bool {
    let text = body_of(text);
    decode(file).is_some_and(|file| is_same(&text, &file.body))
}

fn is_same(text: &str, body: &str) -> bool {
    text == body || (!body.ends_with('\n') && text.strip_suffix('\n') == Some(body))
}

/// Whether `text` may be a legacy `file` in another charset: it has the same ASCII, and other characters in
/// the same places. That is also so if only those characters differ, so it does not prove them equal.
fn may_show(text: &str, file: &Text) -> bool {
    let outline = |text: &str| {
        let mut chars = Vec::from_iter(text.chars().map(|c| if c.is_ascii() { c } else { '\u{FFFD}' }));
        chars.dedup_by(|next, last| next == last && !next.is_ascii());
        String::from_iter(chars)
    };
    is_same(&outline(&to_lf(text)), &outline(&file.body))
}

struct PastText {
    digest: Version,
    held: std::ops::Range<i64>,
}

/// Equal for texts that an editor shows alike.
fn digest(text: &str) -> Version {
    let text = body_of(text);
    Version::of(text.strip_suffix('\n').unwrap_or(&text).as_bytes())
}

impl Buffer {
    pub fn new(uri: String, version: i32, text: String, synced: Option<Blob>) -> Self {
        Self {
            uri,
            version,
            is_untouched: shows(&text, synced.as_ref()),
            text,
            text_at: Timestamp::now(),
            was_changed: false,
            seen: synced.as_ref().map(|blob| blob.version),
            had: synced.clone(),
            synced,
            is_guessed: false,
            ahead: Vec::new(),
            saved: None,
            recent: VecDeque::new(),
            was_discarded: false,
            saves: 0,
            took: None,
            is_being_edited: false,
        }
    }

    /// A change without a range replaces the whole text.
    pub fn change(&mut self, version: i32, changes: impl IntoIterator<Item = (Option<Range>, String)>) {
        self.remember_text(Timestamp::now());
        let newest = self.ahead.last().and_then(|disk| decode(Some(disk)));
        let unseen_legacy = newest.filter(|disk| !disk.is_unicode() && !may_show(&self.text, disk));
        for (range, new) in changes {
            match range {
                Some(range) => text::apply_change(&mut self.text, range, &new),
                None => self.text = new,
            }
        }
        (self.version, self.text_at, self.was_changed) = (version, Timestamp::now(), true);
        if let Some(reloaded) = self.ahead.iter().rposition(|disk| shows(&self.text, Some(disk))) {
            self.synced = self.ahead.drain(..=reloaded).next_back();
            (self.is_untouched, self.is_guessed) = (true, false);
        } else if unseen_legacy.is_some_and(|disk| may_show(&self.text, &disk)) {
            let reloaded = self.ahead.pop();
            self.sync(reloaded.as_ref());
            self.was_changed = false;
        }
    }

    /// Notes what the disk holds, and says whether the editor put it there. `changed_at` is given
    /// for a new version: text that the buffer had before the disk did was saved, not reloaded.
    pub fn saw_disk(&mut self, disk: Option<&Blob>, changed_at: Option<Timestamp>) -> Option<Saved> {
        self.see(disk);
        let was_told =
            self.saved.take().is_some_and(|text| shows(&text, disk)) || self.just_held(disk, changed_at);
        if !was_told && !shows(&self.text, disk) {
            if self.ahead.last().or(self.synced.as_ref()) != disk {
                self.ahead.drain(..self.ahead.len().saturating_sub(MAX_AHEAD - 1));
                self.ahead.extend(disk.cloned());
            }
            return None;
        }
        let was_typed_first = self.synced.as_ref() != disk && Some(self.text_at) < changed_at;
        self.sync(disk);
        (disk.is_some() && (was_told || was_typed_first))
            .then_some(Saved { had: self.had.clone(), took: self.took })
    }

    /// `None` if it has no typing that the disk lacks.
    pub fn unsaved(&mut self, path: &str, disk: Option<&Blob>) -> Option<Unsaved> {
        self.see(disk);
        if shows(&self.text, disk) {
            self.sync(disk);
            return None;
        }
        let (synced, now) = (decode(self.synced.as_ref())?, decode(disk)?);
        // An editor may decode a legacy file in another way, which is no typing.
        let is_only_behind = !self.is_guessed && shows(&self.text, self.synced.as_ref());
        if is_only_behind || (!self.was_changed && !synced.is_unicode()) {
            return None;
        }
        let typed = self.body();
        let merged = if self.is_guessed || self.synced.as_ref() == disk {
            None
        } else {
            text::safe_merge(path, &synced.body, &typed, &now.body)
        };
        let (body, includes) = match merged.filter(|_| disk.is_some()) {
            Some(merged) => (merged, disk.cloned()),
            None => (typed.into_owned(), self.synced.clone()),
        };
        let with_disk = Blob::new(now.rewrite(&body).unwrap_or_else(|_| body.into_bytes()));
        Some(Unsaved {
            uri: self.uri.clone(),
            version: self.version,
            text: self.text.clone(),
            with_disk,
            includes,
            took: self.took,
        })
    }

    pub fn body(&self) -> Cow<'_, str> {
        body_of(&self.text)
    }

    /// Notes that it seems to have begun from `origin`, and not from what the disk held when it was opened.
    pub fn may_lag_at(&mut self, origin: Option<Blob>) {
        if origin != self.synced {
            self.ahead.extend(std::mem::replace(&mut self.synced, origin));
            (self.is_untouched, self.is_guessed) = (shows(&self.text, self.synced.as_ref()), true);
        }
    }

    /// Notes that it shows `earlier`, and has yet to reload what the disk held when it was opened.
    pub fn lags_at(&mut self, earlier: Blob) {
        self.may_lag_at(Some(earlier));
        self.is_guessed = false;
    }

    pub fn has_yet_to_reload(&self) -> bool {
        !self.ahead.is_empty()
    }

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

    pub fn sync(&mut self, disk: Option<&Blob>) {
        (self.synced, self.is_guessed) = (disk.cloned(), false);
        self.ahead.clear();
        self.is_untouched = shows(&self.text, disk);
        if self.is_untouched {
            self.recent.clear();
        }
    }
}
