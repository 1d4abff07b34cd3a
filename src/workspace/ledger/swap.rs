//! Puts new versions on disk. A set of writes lands whole or not at all, across a crash too.
//!
//! The new versions and the intent are stored first, the files are swapped second, and the changes
//! are recorded third. Whoever next takes the lock settles an intent that was left behind.

use std::time::Duration;

use super::{Batch, Locked};
use crate::protocol::{Author, Cause, Change, Error, ErrorKind, Result, Timestamp, Version};
use crate::store::{Blob, Db, FileRecord, Intent, NewChange, Packed, Source};
use crate::workspace::buffers::Unsaved;
use crate::workspace::folder::disk;

/// How often a write starts over because someone else wrote or typed at that very moment.
pub const ATTEMPTS: usize = 20;

/// A file as it is now.
#[derive(Clone)]
pub struct Present {
    pub path: String,
    /// What a reader sees: an unsaved buffer if there is one, else the disk.
    pub content: Option<Blob>,
    pub disk: Option<Blob>,
    pub mode: u32,
    pub buffer: Option<Unsaved>,
}

#[derive(Clone)]
pub struct Write {
    pub present: Present,
    pub after: Option<Blob>,
    pub mode: u32,
    pub source: Source,
}

impl Write {
    pub fn new(present: Present, after: Option<Blob>, source: Source) -> Self {
        Self { mode: present.mode, present, after, source }
    }

    pub fn is_needed(&self) -> bool {
        self.after != self.present.content
            || (self.present.buffer.as_ref()).is_some_and(|buffer| !buffer.holds(self.after.as_ref()))
    }

    /// The versions that must be stored for it.
    pub fn versions(&self) -> impl Iterator<Item = &Blob> {
        let typed = self
            .present
            .buffer
            .iter()
            .flat_map(|buffer| [&buffer.with_disk].into_iter().chain(&buffer.includes));
        self.after.iter().chain(typed)
    }
}

/// Why nothing was written.
pub enum Miss {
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
pub fn retry<T>(mut attempt: impl FnMut() -> Result<T, Miss>) -> Result<T> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        return match attempt() {
            Ok(value) => Ok(value),
            Err(Miss::Raced(_)) if attempts < ATTEMPTS => {
                // A process that writes the same file at the same pace would otherwise win each time.
                std::thread::sleep(Duration::from_micros(50 * (attempts * attempts) as u64));
                continue;
            }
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

impl Locked<'_> {
    /// Swaps the files that have no buffer, and records all the writes: the editor has taken the others already.
    /// `also` runs in the transaction that records the changes.
    pub fn land(
        &self,
        writes: &[Write],
        packed: &[Packed],
        author: &Author,
        cause: Cause,
        also: impl FnOnce(&Db, &[Change]) -> Result<()>,
    ) -> Result<Vec<Change>, Miss> {
        let direct = Vec::from_iter(writes.iter().filter(|write| write.present.buffer.is_none()));
        self.write(|db| {
            packed.iter().try_for_each(|packed| db.put_packed(packed))?;
            direct.iter().try_for_each(|Write { present, after, mode, .. }| {
                let (path, before, after) = (present.path.clone(), version(&present.disk), version(after));
                db.intend(&Intent { path, before, after, mode: *mode, author: author.clone(), cause })
            })
        })?;
        self.swap_all(&direct)?;
        let recorded = self.write(|db| {
            let changes = record(db, writes, author, cause)?;
            also(db, &changes).map(|()| changes)
        });
        let changes = recorded.or_else(|cause| self.take_back(&direct).and(Err(cause)))?;
        for Write { present, after, .. } in direct {
            self.ledger.buffers.saw_disk(&present.path, after.as_ref(), None);
        }
        Ok(changes)
    }

    /// Swaps every file, or none.
    fn swap_all(&self, writes: &[&Write]) -> Result<(), Miss> {
        for (done, Write { present, after, mode, .. }) in writes.iter().enumerate() {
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
    fn take_back(&self, swapped: &[&Write]) -> Result<()> {
        for Write { present, after, .. } in swapped {
            self.replace(&present.path, after.as_ref(), present.disk.as_ref(), present.mode)?;
        }
        self.write(|db| db.clear_intents())
    }

    fn replace(&self, path: &str, expected: Option<&Blob>, new: Option<&Blob>, mode: u32) -> Result<bool> {
        disk::replace(&self.ledger.folder.root.join(path), expected, new, mode)
            .map_err(|cause| Error::file(path, cause))
    }

    /// Records a dead writer's work if all of it is on disk, and otherwise takes it back.
    pub(super) fn recover(&self) -> Result<()> {
        let intents = self.read(|db| db.intents())?;
        let Some(Intent { author, cause, .. }) = intents.first() else { return Ok(()) };
        let mut written = Vec::new();
        for intent in &intents {
            let file = self.ledger.folder.root.join(&intent.path);
            let _ = std::fs::remove_file(disk::temp_path(&file));
            if disk::read(&file).is_ok_and(|file| file.map(|file| file.version) == intent.after) {
                written.push(self.intended(intent)?);
            }
        }
        let is_whole = written.len() == intents.len();
        tracing::info!(files = intents.len(), is_whole, "settling an unfinished write");
        self.ledger.signals.stir();
        if is_whole {
            self.write(|db| record(db, &written, author, *cause).map(drop))
        } else {
            self.take_back(&Vec::from_iter(&written))
        }
    }

    fn intended(&self, Intent { path, before, after, mode, author, cause }: &Intent) -> Result<Write> {
        let (disk, after) = (self.ledger.store.content(*before)?, self.ledger.store.content(*after)?);
        let source = match author.thread() {
            _ if *cause == Cause::MergeBack => Source::MergeBack { authors: vec![Author::External] },
            Some(thread) => Source::Tool { base: self.read(|db| db.base(thread, path))?, moved_from: None },
            None => Source::Request,
        };
        let present = Present { path: path.clone(), content: disk.clone(), disk, mode: *mode, buffer: None };
        Ok(Write::new(present, after, source))
    }
}

fn version(file: &Option<Blob>) -> Option<Version> {
    file.as_ref().map(|blob| blob.version)
}

/// Turns the intent into changes.
fn record(db: &Db, writes: &[Write], author: &Author, cause: Cause) -> Result<Vec<Change>> {
    let (mut batch, mut changes, at) = (Batch::default(), Vec::new(), Timestamp::now());
    let authors = std::slice::from_ref(author);
    for Write { present, after, mode, source } in writes {
        let (path, mode, before, after) =
            (present.path.as_str(), *mode, version(&present.content), version(after));
        let mut file = FileRecord { version: after, mode, stamp: 0, unsaved: None };
        if let Some(buffer) = &present.buffer {
            record_typing(db, present, buffer, at)?;
            (file.version, file.unsaved) = (db.file(path)?.and_then(|file| file.version), after);
        }
        db.set_file(path, &file)?;
        file.unsaved.map_or(Ok(()), |_| db.hold_unsaved(path))?;
        if before != after {
            let change =
                batch.record(db, NewChange { batch: None, path, before, after, mode, authors, cause, at })?;
            db.put_unjudged(&change, None, source)?;
            changes.push(change);
        }
    }
    db.clear_intents()?;
    Ok(changes)
}

/// Records the unsaved typing that a write builds on as the user's own change.
fn record_typing(db: &Db, present: &Present, buffer: &Unsaved, at: Timestamp) -> Result<()> {
    let Present { path, mode, disk, .. } = present;
    let unsaved = db.file(path)?.and_then(|file| file.unsaved);
    let (before, after) = (unsaved.or(version(disk)), Some(buffer.with_disk.version));
    if before == after {
        return Ok(());
    }
    let (authors, cause) = (&[Author::User], Cause::Buffer);
    let typing = Batch::default()
        .record(db, NewChange { batch: None, path, before, after, mode: *mode, authors, cause, at })?;
    let had = if buffer.includes == *disk {
        before
    } else {
        buffer.took.filter(|_| unsaved.is_some()).or(version(&buffer.includes))
    };
    db.put_unjudged(&typing, None, &Source::Editor { had })
}
