//! Records what is found on disk, with its author and what is known of where it came from.

use super::{Batch, Ledger, Locked};
use crate::protocol::{Author, Cause, Change, ChangeId, Error, Result, Timestamp, Version};
use crate::store::{Db, FileRecord, NewChange, Packed, Source};
use crate::workspace::buffers::Saved;
use crate::workspace::folder::disk::{self, OnDisk, Writers};
use crate::workspace::writers::{Attribution, Candidates};

/// What was on disk at one moment, ready to be recorded.
pub struct Sighting {
    pub path: String,
    pub file: Option<OnDisk>,
    packed: Option<Packed>,
}

/// Why files are being looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Ordinary,
    /// The first scan of this process: what it finds happened before any command began.
    Start,
    BranchSwitch,
    /// The ignore rules changed, so a file that the ledger lacks is not new.
    NewRules,
}

impl Ledger {
    /// A log may be open for good, and is taken as it is. A file that the editor has may be half saved, and one
    /// that a command has just opened may be half written.
    pub fn writers_at_barrier(&self, path: &str) -> Writers {
        if self.buffers.is_open(path) || self.writers.claims.is_fresh(path) {
            Writers::Await
        } else {
            Writers::Ignore
        }
    }

    pub fn read_disk(&self, path: &str, writers: Writers) -> Result<Option<OnDisk>> {
        if self.folder.is_behind_symlink(path) {
            return Ok(None);
        }
        disk::read_beside(&self.folder.root.join(path), writers).map_err(|cause| Error::file(path, cause))
    }

    pub fn sight(&self, path: &str, writers: Writers) -> Result<Sighting> {
        let file = self.read_disk(path, writers)?;
        let packed = match file.as_ref().and_then(|file| file.blob.as_ref()) {
            Some(blob) if !self.store.read(|db| db.has_blob(blob.version))? => Some(blob.pack()?),
            _ => None,
        };
        Ok(Sighting { path: path.into(), file, packed })
    }

    /// Records one file as it is now, and returns that.
    pub fn record_file(&self, path: &str, writers: Writers) -> Result<Option<OnDisk>> {
        let mut locked = self.lock()?;
        let sighting = self.sight(path, writers)?;
        locked.record_all(&mut Batch::default(), std::slice::from_ref(&sighting), Occasion::Ordinary)?;
        Ok(sighting.file)
    }
}

/// One transaction's worth of sightings being recorded.
struct Recording<'a> {
    ledger: &'a Ledger,
    db: &'a Db<'a>,
    batch: &'a mut Batch,
    occasion: Occasion,
    candidates: Candidates,
    corrected: Vec<ChangeId>,
}

impl Locked<'_> {
    /// Stores what was seen, as changes where it is new.
    pub fn record_all(
        &mut self,
        batch: &mut Batch,
        sightings: &[Sighting],
        occasion: Occasion,
    ) -> Result<()> {
        let ledger = self.ledger;
        // Only the events tell whether a claimed path had a second writer, and one that came after
        // the next claim would pass for that.
        if ledger.writers.any_is_supervised() {
            ledger.signals.hear_earlier_writes();
        }
        let corrected = self.write(|db| {
            let candidates = Candidates::load(db, occasion == Occasion::Start)?;
            let mut recording = Recording { ledger, db, batch, occasion, candidates, corrected: Vec::new() };
            sightings.iter().try_for_each(|sighting| recording.record(sighting)).map(|()| recording.corrected)
        })?;
        self.state.announcer.corrected.extend(corrected);
        Ok(())
    }
}

impl Recording<'_> {
    fn record(&mut self, sighting: &Sighting) -> Result<()> {
        let (Sighting { path, file, packed }, db, ledger) = (sighting, self.db, self.ledger);
        packed.iter().try_for_each(|packed| db.put_packed(packed))?;
        let known = db.file(path)?;
        let old = known.unwrap_or_default();
        let (after, blob) =
            (file.as_ref().map(|file| file.version), file.as_ref().and_then(|file| file.blob.as_ref()));
        let changed_at = file.as_ref().map(|file| file.changed_at);
        // What a supervised command is known to have written is no save, however like a buffer it is.
        let may_be_saved =
            old.version != after && ledger.writers.claims.get(path).is_none_or(|claim| claim.is_shared());
        let saved = ledger.buffers.saw_disk(path, blob, changed_at.filter(|_| may_be_saved));
        // The version that only a buffer held is what its save replaces.
        let replaced_unsaved = old.unsaved.filter(|&unsaved| saved.is_some() || Some(unsaved) == after);
        let unsaved = old.unsaved.filter(|_| replaced_unsaved.is_none());
        let (mode, stamp) = file.as_ref().map_or((old.mode, 0), |file| (file.mode, file.stamp));
        db.set_file(path, &FileRecord { version: after, mode, stamp, unsaved })?;

        let before = replaced_unsaved.or(old.version);
        let save = saved.map(|Saved { had, took }| {
            had.iter().try_for_each(|blob| db.put_blob(blob))?;
            Ok(Source::Editor { had: old.unsaved.map_or(had.map(|blob| blob.version), |_| took.or(before)) })
        });
        let save = save.transpose()?;
        if before == after {
            return save.map_or(Ok(()), |save| self.credit_user(path, changed_at, &save));
        }
        let Some(cause) = self.cause(sighting, known.is_some())? else { return Ok(()) };
        let Attribution { authors, item, source } = self.attribute(path, after, save);
        let cause = if item.is_some() && cause != Cause::BranchSwitch { Cause::Command } else { cause };
        let (mode, at) = (known.map_or(mode, |old| old.mode), self.time_of(sighting));
        let change = self
            .batch
            .record(db, NewChange { batch: None, path, before, after, mode, authors: &authors, cause, at })?;
        db.put_unjudged(&change, item, &source)
    }

    fn attribute(&self, path: &str, after: Option<Version>, save: Option<Source>) -> Attribution {
        match save {
            Some(source) => Attribution { authors: vec![Author::User], item: None, source },
            None => self.ledger.writers.attribute(&self.candidates, &self.ledger.folder.root, path, after),
        }
    }

    /// `None` when the file only joins the ledger, which is no change.
    fn cause(&self, sighting: &Sighting, is_known: bool) -> Result<Option<Cause>> {
        let changed_at = sighting.file.as_ref().map(|file| file.changed_at);
        Ok(match self.occasion {
            Occasion::BranchSwitch => Some(Cause::BranchSwitch),
            _ if is_known => Some(Cause::Write),
            Occasion::NewRules => None,
            _ if self.ledger.folder.is_ignored(&sighting.path, false) => None,
            _ if self.db.has_baseline()? => Some(Cause::Write),
            _ => (changed_at >= Some(self.ledger.opened_at)).then_some(Cause::FirstSeen),
        })
    }

    /// The latest moment at which the write can have happened.
    fn time_of(&self, sighting: &Sighting) -> Timestamp {
        match &sighting.file {
            Some(file) => Timestamp(file.changed_at.0 + disk::CLOCK_LAG).min(Timestamp::now()),
            None if self.occasion == Occasion::Start => self.ledger.opened_at,
            None => Timestamp::now(),
        }
    }

    /// The editor saved what the ledger already has, because a watcher got there first. If the file was
    /// written again since that change, the save was a later one that changed nothing.
    fn credit_user(&mut self, path: &str, changed_at: Option<Timestamp>, save: &Source) -> Result<()> {
        let Some(change) = self.db.latest_change(path)?.map(|stored| stored.change) else { return Ok(()) };
        let Change { id, authors, cause, at, .. } = &change;
        if *authors != [Author::External] || *cause != Cause::Write || changed_at > Some(*at) {
            return Ok(());
        }
        self.corrected.push(*id);
        self.db.credit_user(*id)?;
        self.db.delete_replacements(*id)?;
        self.db.put_unjudged(&change, None, save)
    }
}
