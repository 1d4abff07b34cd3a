//! The one write path. A set of writes lands whole or not at all, across a crash too.
//!
//! The new versions and the intent are stored first, the files are swapped second, and the changes
//! are recorded third. Whoever next takes the lock settles an intent that was left behind.

use std::time::Duration;

use super::buffers::{BufferEdit, Unsaved};
use super::ledger::{Batch, Ledger};
use super::observe::Present;
use super::text::{self, Merge, Text, to_lf};
use super::{conflict, disk};
use crate::protocol::{Author, Cause, Change, Error, ErrorKind, Result, Timestamp};
use crate::store::{Blob, Db, FileRecord, Intent, NewChange};

/// How often a write starts over because someone else wrote or typed at that very moment.
const ATTEMPTS: usize = 20;
/// How long an editor may take to report a change that it has made.
const EDITOR_LAG: Duration = Duration::from_millis(500);

pub(super) struct Write {
    pub present: Present,
    pub after: Option<Blob>,
    pub mode: u32,
}

impl Write {
    pub fn new(present: Present, after: Option<Blob>) -> Self {
        Self { mode: present.mode, present, after }
    }

    fn is_needed(&self) -> bool {
        self.after != self.present.content
            || (self.present.buffer.as_ref()).is_some_and(|buffer| !shows(buffer, self.after.as_ref()))
    }
}

pub(super) struct Landed {
    pub changes: Vec<Change>,
    /// The files whose new text is only in the editor.
    pub unsaved: Vec<String>,
}

/// Why nothing was written.
pub(super) enum Miss {
    /// This file changed after it was read, so the write should be worked out again.
    Raced(String),
    /// This file has unsaved typing, and the editor did not take the edit.
    Declined(String),
    Failed(Error),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Repeats `attempt` while it loses races.
pub(super) fn retry<T>(mut attempt: impl FnMut() -> Result<T, Miss>) -> Result<T> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        return match attempt() {
            Ok(value) => Ok(value),
            Err(Miss::Raced(_)) if attempts < ATTEMPTS => continue,
            Err(Miss::Raced(path)) => Err(ErrorKind::Conflict.because(format!(
                "{path} keeps changing, or another program has it open for writing. Nothing was written; try again later"
            ))),
            Err(Miss::Declined(path)) => Err(ErrorKind::Conflict.because(format!(
                "{path} has unsaved changes, and the editor did not take the edit. Nothing was written; save the file first"
            ))),
            Err(Miss::Failed(error)) => Err(error),
        };
    }
}

impl Ledger<'_> {
    /// `also` runs in the transaction that records the changes.
    pub fn commit(
        &self,
        writes: &[Write],
        author: &Author,
        cause: Cause,
        also: impl FnOnce(&Db, &[Change]) -> Result<()>,
    ) -> Result<Landed, Miss> {
        let writes: Vec<&Write> = writes.iter().filter(|write| write.is_needed()).collect();
        self.store_intent(&writes, author, cause)?;
        let (buffered, direct): (Vec<&Write>, Vec<&Write>) =
            writes.iter().partition(|write| write.present.buffer.is_some());
        let mut swapped = 0;
        let land = || {
            for Write { present, after, mode } in &direct {
                if !self.replace(&present.path, present.disk.as_ref(), after.as_ref(), *mode)? {
                    return Err(Miss::Raced(present.path.clone()));
                }
                swapped += 1;
            }
            let versions = self.edit_buffers(&buffered)?;
            let record = |db: &Db| {
                let changes = record(db, &writes, author, cause)?;
                also(db, &changes).map(|()| changes)
            };
            Ok((self.write(record)?, versions))
        };
        match { land }() {
            Ok((changes, versions)) => {
                for Write { present, after, .. } in direct {
                    self.workspace.buffers.saw_disk(&present.path, after.as_ref(), None);
                }
                let unsaved = buffered
                    .iter()
                    .zip(versions)
                    .filter(|(write, version)| !self.save(&write.present, *version));
                Ok(Landed {
                    changes,
                    unsaved: unsaved.map(|(write, _)| write.present.path.clone()).collect(),
                })
            }
            Err(miss) => {
                for Write { present, after, .. } in &direct[..swapped] {
                    self.replace(&present.path, after.as_ref(), present.disk.as_ref(), present.mode)?;
                }
                self.write(|db| db.clear_intents())?;
                Err(miss)
            }
        }
    }

    fn store_intent(&self, writes: &[&Write], author: &Author, cause: Cause) -> Result<()> {
        let mut packed = Vec::new();
        for Write { present, after, .. } in writes {
            if present.disk.is_some() && present.mode & 0o222 == 0 {
                return Err(Error::file(&present.path, "is read-only"));
            }
            let typed = present.buffer.as_ref().map(|buffer| &buffer.with_disk);
            packed.extend(after.iter().chain(typed).map(Blob::pack).collect::<Result<Vec<_>>>()?);
        }
        self.write(|db| {
            packed.iter().try_for_each(|packed| db.put_packed(packed))?;
            writes.iter().try_for_each(|Write { present, after, mode }| {
                let [before, after] =
                    [&present.disk, after].map(|blob| blob.as_ref().map(|blob| blob.version));
                db.intend(&Intent {
                    path: present.path.clone(),
                    before,
                    after,
                    mode: *mode,
                    author: author.clone(),
                    cause,
                })
            })
        })
    }

    fn replace(&self, path: &str, expected: Option<&Blob>, new: Option<&Blob>, mode: u32) -> Result<bool> {
        disk::replace(&self.workspace.root.join(path), expected, new, mode)
            .map_err(|cause| Error::file(path, cause))
    }

    /// Sends all edits in one request, and returns the version of each buffer afterwards.
    fn edit_buffers(&self, writes: &[&Write]) -> Result<Vec<i32>, Miss> {
        let mut targets = Vec::new();
        for Write { present, after, .. } in writes {
            let declined = || Miss::Declined(present.path.clone());
            let buffer = present.buffer.as_ref().ok_or_else(declined)?;
            targets.push((present, buffer, buffer_text(buffer, after.as_ref()).ok_or_else(declined)?));
        }
        let Some((first, ..)) = targets.first() else { return Ok(Vec::new()) };
        let editor = self.workspace.editor.get().ok_or_else(|| Miss::Declined(first.path.clone()))?;
        let edit = |(_, buffer, text): &(_, &Unsaved, String)| BufferEdit {
            uri: buffer.uri.clone(),
            version: buffer.version,
            edits: text::minimal_edits(&buffer.text, text),
        };
        let applied = editor.apply(targets.iter().map(edit).collect());
        let mut versions = Vec::new();
        for (present, buffer, wanted) in &targets {
            let now = self.workspace.buffers.next_text(&present.path, buffer.version, EDITOR_LAG);
            if now.is_some() && !applied {
                return Err(Miss::Raced(present.path.clone()));
            }
            versions.push(now.map_or(buffer.version, |(version, _)| version));
            if applied && !self.shows_up(&present.path, buffer, wanted) {
                return Err(Miss::Raced(present.path.clone()));
            }
        }
        if !applied {
            return Err(Miss::Declined(first.path.clone()));
        }
        targets
            .iter()
            .for_each(|(present, ..)| self.workspace.buffers.caught_up(&present.path, present.disk.as_ref()));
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
    fn save(&self, present: &Present, version: i32) -> bool {
        let (Some(editor), Some(buffer)) = (self.workspace.editor.get(), &present.buffer) else {
            return false;
        };
        let saved = editor.save(&buffer.uri, version);
        if saved {
            self.workspace.buffer_saved(&buffer.uri);
        }
        saved && self.present(&present.path).is_ok()
    }

    /// Records a dead writer's work if all of it is on disk, and otherwise takes it back.
    pub fn recover(&self) -> Result<()> {
        let intents = self.read(|db| db.intents())?;
        if intents.is_empty() {
            return Ok(());
        }
        let root = &self.workspace.root;
        let is_written = |intent: &&Intent| {
            disk::read(&root.join(&intent.path))
                .is_ok_and(|file| file.map(|file| file.version) == intent.after)
        };
        let written: Vec<&Intent> = intents.iter().filter(is_written).collect();
        let is_whole = written.len() == intents.len();
        for intent in &intents {
            let _ = std::fs::remove_file(disk::temp_path(&root.join(&intent.path)));
        }
        let mut writes = Vec::new();
        for Intent { path, before, after, mode, .. } in written {
            let (before, after) = self.read(|db| Ok((db.content(*before)?, db.content(*after)?)))?;
            if is_whole {
                writes.push(Write::new(
                    Present {
                        path: path.clone(),
                        content: before.clone(),
                        disk: before,
                        mode: *mode,
                        buffer: None,
                    },
                    after,
                ));
            } else {
                self.replace(path, after.as_ref(), before.as_ref(), *mode)?;
            }
        }
        tracing::info!(files = intents.len(), is_whole, "settled an unfinished write");
        self.write(|db| {
            record(db, &writes.iter().collect::<Vec<_>>(), &intents[0].author, intents[0].cause).map(drop)
        })
    }
}

fn record(db: &Db, writes: &[&Write], author: &Author, cause: Cause) -> Result<Vec<Change>> {
    let (mut batch, mut changes, at) = (Batch::default(), Vec::new(), Timestamp::now());
    for Write { present, after, mode } in writes {
        let (path, mode) = (present.path.as_str(), *mode);
        let [before, on_disk, after] =
            [&present.content, &present.disk, after].map(|blob| blob.as_ref().map(|blob| blob.version));
        let mut file = FileRecord { version: after, mode, stamp: 0, unsaved: None };
        if let Some(buffer) = &present.buffer {
            let unsaved = db.file(path)?.and_then(|file| file.unsaved);
            if unsaved.or(on_disk) != before {
                let typing = NewChange {
                    batch: None,
                    path,
                    before: unsaved.or(on_disk),
                    after: before,
                    mode,
                    authors: &[Author::User],
                    cause: Cause::Buffer,
                    at,
                };
                let typing = Batch::default().record(db, typing)?;
                if unsaved.is_none() {
                    conflict::keep_overwritten(db, &typing, buffer.includes.as_ref(), None)?;
                }
            }
            (file.version, file.unsaved) = (on_disk, after);
        }
        db.set_file(path, &file)?;
        if before != after {
            let authors = std::slice::from_ref(author);
            changes.push(
                batch.record(db, NewChange { batch: None, path, before, after, mode, authors, cause, at })?,
            );
        }
    }
    db.clear_intents()?;
    Ok(changes)
}

/// The text that a buffer has when it holds `file`, in the buffer's own line ends.
fn buffer_text(buffer: &Unsaved, file: Option<&Blob>) -> Option<String> {
    let body = Text::decode(&file?.bytes).ok()?.body;
    String::from_utf8(Text::decode(buffer.text.as_bytes()).ok()?.rewrite(&body).ok()?).ok()
}

fn shows(buffer: &Unsaved, file: Option<&Blob>) -> bool {
    buffer_text(buffer, file).is_some_and(|text| to_lf(&text) == to_lf(&buffer.text))
}
