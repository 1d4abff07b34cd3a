//! The one write path. A set of writes lands whole or not at all, across a crash too.
//!
//! The new versions and the intent are stored first, the files are swapped second, and the changes
//! are recorded third. Whoever next takes the lock settles an intent that was left behind.

use super::buffers::Unsaved;
use super::ledger::{Batch, Ledger};
use super::observe::Present;
use super::{conflict, disk};
use crate::protocol::{Author, Cause, Change, Error, ErrorKind, Result, Timestamp};
use crate::store::{Blob, Db, FileRecord, Intent, NewChange};

/// How often a write starts over because someone else wrote or typed at that very moment.
pub(super) const ATTEMPTS: usize = 20;

#[derive(Clone)]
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
            || (self.present.buffer.as_ref()).is_some_and(|buffer| !buffer.holds(self.after.as_ref()))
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
        let routed: Vec<Write> =
            writes.iter().filter(|write| write.is_needed()).map(|write| self.route(write.clone())).collect();
        let writes: Vec<&Write> = routed.iter().collect();
        self.store_intent(&writes, author, cause)?;
        let (buffered, direct): (Vec<&Write>, Vec<&Write>) =
            writes.iter().partition(|write| write.present.buffer.is_some());
        self.swap_all(&direct)?;
        let recorded = self.edit_buffers(&buffered).and_then(|versions| {
            let changes = self.write(|db| {
                let changes = record(db, &writes, author, cause)?;
                also(db, &changes).map(|()| changes)
            })?;
            Ok((changes, versions))
        });
        let (changes, versions) = recorded.or_else(|miss| {
            self.take_back(&direct)?;
            Err(miss)
        })?;
        for Write { present, after, .. } in direct {
            self.workspace.buffers.saw_disk(&present.path, after.as_ref(), None);
        }
        let mut unsaved = Vec::new();
        for (Write { present, .. }, version) in buffered.into_iter().zip(versions) {
            if !self.save(present, version) {
                unsaved.push(present.path.clone());
            }
        }
        Ok(Landed { changes, unsaved })
    }

    /// A write of an earlier version. A file that is gone gets back the mode it last had.
    pub fn write_back(&self, present: Present, after: Option<Blob>) -> Result<Write> {
        let mut write = Write::new(present, after);
        if write.present.disk.is_none()
            && let Some(last) = self.read(|db| db.latest_change(&write.present.path))?
        {
            write.mode = last.mode;
        }
        Ok(write)
    }

    /// Swaps every file, or none.
    fn swap_all(&self, writes: &[&Write]) -> Result<(), Miss> {
        for (done, Write { present, after, mode }) in writes.iter().enumerate() {
            let miss = match self.replace(&present.path, present.disk.as_ref(), after.as_ref(), *mode) {
                Ok(true) => continue,
                Ok(false) => Miss::Raced(present.path.clone()),
                Err(error) => error.into(),
            };
            self.take_back(&writes[..done])?;
            return Err(miss);
        }
        Ok(())
    }

    /// Gives up the intent, and puts back the files that were swapped for it.
    pub fn take_back(&self, swapped: &[&Write]) -> Result<()> {
        for Write { present, after, .. } in swapped {
            self.replace(&present.path, after.as_ref(), present.disk.as_ref(), present.mode)?;
        }
        self.write(|db| db.clear_intents())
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
}

/// Turns the intent into changes.
pub(super) fn record(db: &Db, writes: &[&Write], author: &Author, cause: Cause) -> Result<Vec<Change>> {
    let (mut batch, mut changes, at) = (Batch::default(), Vec::new(), Timestamp::now());
    let authors = std::slice::from_ref(author);
    for Write { present, after, mode } in writes {
        let (path, mode) = (present.path.as_str(), *mode);
        let [before, on_disk, after] =
            [&present.content, &present.disk, after].map(|blob| blob.as_ref().map(|blob| blob.version));
        let mut file = FileRecord { version: after, mode, stamp: 0, unsaved: None };
        if let Some(buffer) = &present.buffer {
            record_typing(db, present, buffer, at)?;
            (file.version, file.unsaved) = (on_disk, after);
        }
        db.set_file(path, &file)?;
        file.unsaved.map_or(Ok(()), |_| db.hold_unsaved(path))?;
        if before != after {
            let change = NewChange { batch: None, path, before, after, mode, authors, cause, at };
            changes.push(batch.record(db, change)?);
        }
    }
    db.clear_intents()?;
    Ok(changes)
}

/// Records the unsaved typing that a write builds on as the user's own change.
fn record_typing(db: &Db, present: &Present, buffer: &Unsaved, at: Timestamp) -> Result<()> {
    let Present { path, mode, disk, .. } = present;
    let unsaved = db.file(path)?.and_then(|file| file.unsaved);
    let (before, after) =
        (unsaved.or(disk.as_ref().map(|blob| blob.version)), Some(buffer.with_disk.version));
    if before == after {
        return Ok(());
    }
    let (authors, cause) = (&[Author::User], Cause::Buffer);
    let typing = NewChange { batch: None, path, before, after, mode: *mode, authors, cause, at };
    let typing = Batch::default().record(db, typing)?;
    if unsaved.is_none() {
        conflict::keep_overwritten(db, &typing, buffer.includes.as_ref())?;
    }
    Ok(())
}
