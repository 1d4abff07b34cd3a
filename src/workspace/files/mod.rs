//! The one write path, for tools, undo, conflicts and merge-backs alike.
//!
//! A write is worked out with no shared lock, from the file as it is now. It lands only if the file is still
//! that, and is otherwise worked out again. Within a process, writers of one file take turns.

mod closing;
mod editor;
mod repair;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use self::editor::Editing;
pub(super) use self::repair::{Repaired, mode_without};
use super::folder::disk::{self, OnDisk, Writers};
use super::judge::Judge;
use super::ledger::{Ledger, Miss, Present, Write};
use super::scan::Recorder;
use super::seen::Seen;
use crate::protocol::{Author, Cause, Change, Error, Result};
use crate::store::{Blob, Db, Source};

pub struct Files {
    pub(super) ledger: Arc<Ledger>,
    pub(super) recorder: Recorder,
    pub(super) judge: Judge,
    /// The paths that a thread is working out a write for.
    held: Mutex<HashSet<String>>,
    released: Condvar,
}

#[must_use]
pub(super) struct Held<'a>(&'a Files, BTreeSet<String>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.held.lock().retain(|path| !self.1.contains(path));
        self.0.released.notify_all();
    }
}

pub(super) struct Landed {
    pub changes: Vec<Change>,
    /// The files whose new text is only in the editor.
    pub unsaved: Vec<String>,
}

impl Files {
    pub(super) fn new(ledger: Arc<Ledger>, seen: Arc<Seen>) -> Self {
        let (recorder, judge) = (Recorder::new(ledger.clone()), Judge::new(ledger.clone(), seen));
        Self { ledger, recorder, judge, held: Mutex::default(), released: Condvar::new() }
    }

    /// Waits until no other thread holds any of these paths. A thread must not hold twice at once.
    pub(super) fn hold(&self, paths: impl IntoIterator<Item = String>) -> Held<'_> {
        let (paths, mut held) = (BTreeSet::from_iter(paths), self.held.lock());
        self.released.wait_while(&mut held, |held| paths.iter().any(|path| held.contains(path)));
        held.extend(paths.iter().cloned());
        Held(self, paths)
    }

    /// A barrier: returns once the baseline is complete and every earlier write is in the ledger.
    pub(super) fn sync(&self) -> Result<()> {
        self.ledger.signals.await_baseline();
        self.recorder.barrier()?;
        self.judge.outside_writes()
    }

    /// The file now. Any write that the watcher has not got to yet is recorded and judged first.
    pub(super) fn present(&self, path: &str) -> Result<Present> {
        let ledger = &self.ledger;
        if ledger.folder.root.join(path).symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(Error::file(
                if path.is_empty() { "." } else { path },
                "is a folder or a special file",
            ));
        }
        let (disk, mode) = match self.recorded(path)? {
            None => (None, disk::NEW_FILE),
            Some(OnDisk { blob: Some(blob), mode, .. }) => (Some(blob), mode),
            Some(_) => {
                let limit = disk::MAX_STORED_BYTES >> 20;
                return Err(Error::file(
                    path,
                    format!("is over {limit} MiB, too large to show, merge or keep a copy of"),
                ));
            }
        };
        let buffer = ledger.buffers.unsaved(path, disk.as_ref());
        if ledger.buffers.take_discarded(path) {
            self.discard_unsaved(path)?;
        }
        let content = buffer.as_ref().map(|buffer| buffer.with_disk.clone()).or_else(|| disk.clone());
        Ok(Present { path: path.into(), content, disk, mode, buffer })
    }

    fn recorded(&self, path: &str) -> Result<Option<OnDisk>> {
        let ledger = &self.ledger;
        let mut file = ledger.read_disk(path, Writers::Await)?;
        let (known, unjudged) = ledger.store.read(|db| Ok((db.file(path)?, db.unjudged(Some(path))?)))?;
        let (known, found) =
            (known.and_then(|record| record.version), file.as_ref().map(|file| file.version));
        // This may be one half of a rename or a move, and must not be judged without the other.
        if known.is_some() != found.is_some() || unjudged.iter().any(|change| change.item.is_some()) {
            self.recorder.barrier()?;
        }
        if known != found || ledger.buffers.was_saved(path) {
            file = ledger.record_file(path, Writers::Await)?;
        }
        self.judge.files(&[path])?;
        Ok(file)
    }

    /// A write of an earlier version. A file that is gone gets back the mode it last had.
    pub(super) fn write_back(&self, present: Present, after: Option<Blob>, source: Source) -> Result<Write> {
        let mut write = Write::new(present, after, source);
        if write.present.disk.is_none()
            && let Some(last) = self.ledger.store.read(|db| db.latest_change(&write.present.path))?
        {
            write.mode = last.mode;
        }
        Ok(write)
    }

    /// Lands all the writes or none. `also` runs in the transaction that records the changes.
    pub(super) fn commit(
        &self,
        writes: Vec<Write>,
        author: &Author,
        cause: Cause,
        also: impl FnOnce(&Db, &[Change]) -> Result<()>,
    ) -> Result<Landed, Miss> {
        let writes =
            Vec::from_iter(writes.into_iter().filter(Write::is_needed).map(|write| self.route(write)));
        if let Some(write) =
            writes.iter().find(|write| write.present.disk.is_some() && write.present.mode & 0o222 == 0)
        {
            return Err(Error::file(&write.present.path, "is read-only").into());
        }
        let packed = writes.iter().flat_map(Write::versions).map(Blob::pack).collect::<Result<Vec<_>>>()?;
        let buffered = Vec::from_iter(writes.iter().filter(|write| write.present.buffer.is_some()));
        let editing = Editing::begin(&self.ledger.buffers, &buffered);
        let versions = self.edit_buffers(&buffered)?;
        let landed = self
            .ledger
            .lock()
            .map_err(Miss::from)
            .and_then(|locked| locked.land(&writes, &packed, author, cause, also));
        let changes = landed.inspect_err(|_| self.revert_buffers(&buffered))?;
        for Write { present, after, .. } in &buffered {
            self.ledger.buffers.caught_up(
                &present.path,
                present.disk.as_ref(),
                after.as_ref().map(|blob| blob.version),
            );
        }
        drop(editing);
        // The write stands, so a failure here is left for the watcher's next round.
        if let Err(cause) = self.judge.files(&Vec::from_iter(writes.iter().map(|write| &write.present.path)))
        {
            tracing::warn!(%cause, "a write is not judged yet");
            self.ledger.signals.stir();
        }
        let unsaved = buffered
            .into_iter()
            .zip(versions)
            .filter(|(write, version)| !self.save(&write.present, *version));
        Ok(Landed { changes, unsaved: unsaved.map(|(write, _)| write.present.path.clone()).collect() })
    }
}
