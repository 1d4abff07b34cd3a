//! Brings the ledger up to date with the disk, and names the author of what it finds.

use super::buffers::{Saved, Unsaved};
use super::disk::{self, OnDisk, Writers};
use super::ledger::{Batch, Ledger};
use super::text::Losses;
use super::versions::{as_base, texts};
use super::{Workspace, conflict, undo};
use crate::protocol::{Author, Cause, Change, ChangeId, Error, Result, Timestamp, Version};
use crate::store::{Blob, ChangeFilter, Db, FileRecord, NewChange, Packed};

/// A file as it is now.
#[derive(Clone)]
pub(super) struct Present {
    pub path: String,
    /// What a reader sees: an unsaved buffer if there is one, else the disk.
    pub content: Option<Blob>,
    pub disk: Option<Blob>,
    pub mode: u32,
    pub buffer: Option<Unsaved>,
}

/// What was on disk at one moment, ready to be recorded.
pub(super) struct Sighting {
    pub path: String,
    pub file: Option<OnDisk>,
    packed: Option<Packed>,
}

/// Why files are being looked at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Ordinary,
    /// The first scan of this process: what it finds happened before any command began.
    Start,
    BranchSwitch,
    /// The ignore rules changed, so a file that the ledger lacks is not new.
    NewRules,
}

impl Workspace {
    /// A log may be open for good, and is taken as it is. A file that the editor has may be half saved.
    pub(super) fn writers_at_barrier(&self, path: &str) -> Writers {
        if self.buffers.is_open(path) { Writers::Await } else { Writers::Ignore }
    }

    pub(super) fn sight(&self, path: &str, writers: Writers) -> Result<Sighting> {
        if self.is_behind_symlink(path) {
            return Ok(Sighting { path: path.into(), file: None, packed: None });
        }
        let file =
            disk::read_beside(&self.root.join(path), writers).map_err(|cause| Error::file(path, cause))?;
        let packed = match file.as_ref().and_then(|file| file.blob.as_ref()) {
            Some(blob) if !self.store.read(|db| db.has_blob(blob.version))? => Some(blob.pack()?),
            _ => None,
        };
        Ok(Sighting { path: path.into(), file, packed })
    }
}

impl Ledger<'_> {
    /// The file now. Any write that the watcher has not got to yet is recorded first.
    pub fn present(&self, path: &str) -> Result<Present> {
        let workspace = self.workspace;
        let full = workspace.root.join(path);
        if full.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(Error::file(
                if path.is_empty() { "." } else { path },
                "is a folder or a special file",
            ));
        }
        let sighting = workspace.sight(path, Writers::Await)?;
        let known = self.read(|db| db.file(path))?.and_then(|record| record.version);
        if known != sighting.file.as_ref().map(|file| file.version) || workspace.buffers.was_saved(path) {
            self.record_all(&mut Batch::default(), std::slice::from_ref(&sighting), Occasion::Ordinary)?;
        }
        let (disk, mode) = match sighting.file {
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
        let buffer = workspace.buffers.unsaved(path, disk.as_ref());
        if workspace.buffers.take_discarded(path) {
            self.discard_unsaved(path, disk.as_ref())?;
        }
        let content = buffer.as_ref().map(|buffer| buffer.with_disk.clone()).or_else(|| disk.clone());
        Ok(Present { path: path.into(), content, disk, mode, buffer })
    }

    /// Stores what was seen, as changes where it is new, and keeps any work that it overwrote.
    pub fn record_all(&self, batch: &mut Batch, sightings: &[Sighting], occasion: Occasion) -> Result<()> {
        // Only the events tell whether a claimed path had a second writer, and one that came after
        // the next claim would pass for that.
        if self.workspace.commands.any_is_supervised() {
            self.workspace.hear_earlier_writes();
        }
        self.write(|db| sightings.iter().try_for_each(|sighting| self.record(db, batch, sighting, occasion)))
    }

    fn record(&self, db: &Db, batch: &mut Batch, sighting: &Sighting, occasion: Occasion) -> Result<()> {
        let Sighting { path, file, packed } = sighting;
        let workspace = self.workspace;
        if let Some(packed) = packed {
            db.put_packed(packed)?;
        }
        let known = db.file(path)?;
        let old = known.unwrap_or_default();
        let (after, blob) =
            (file.as_ref().map(|file| file.version), file.as_ref().and_then(|file| file.blob.as_ref()));
        let changed_at = file.as_ref().map(|file| file.changed_at);
        let saved = workspace.buffers.saw_disk(path, blob, changed_at.filter(|_| old.version != after));
        let unsaved = match old.unsaved.filter(|_| saved.is_none()) {
            Some(unsaved) if old.version != after => still_unsaved(db, old.version, unsaved, blob)?,
            unsaved => unsaved,
        };
        let (mode, stamp) = file.as_ref().map_or((old.mode, 0), |file| (file.mode, file.stamp));
        db.set_file(path, &FileRecord { version: after, mode, stamp, unsaved })?;

        let before = old.unsaved.filter(|&unsaved| saved.is_some() || Some(unsaved) == after).or(old.version);
        // A buffer that agents wrote into has had everything up to `before`.
        let view = saved
            .map(|Saved { had }| if old.unsaved.is_some() { db.content(before) } else { Ok(had) })
            .transpose()?;
        if before == after {
            return view.map_or(Ok(()), |view| claim_for_user(db, path, changed_at, view));
        }
        let Some(cause) = self.cause(db, sighting, known.is_some(), occasion)? else { return Ok(()) };
        let (authors, cause) = if view.is_some() {
            (vec![Author::User], cause)
        } else {
            self.suspects(db, path, cause, occasion)?
        };
        let at = self.time_of(sighting, occasion);
        let mode = known.map_or(mode, |old| old.mode);
        let change = batch
            .record(db, NewChange { batch: None, path, before, after, mode, authors: &authors, cause, at })?;
        let may_be_outside =
            cause == Cause::Write || (cause == Cause::Command && authors.contains(&Author::External));
        match view {
            _ if !may_be_outside => Ok(()),
            Some(view) => settle_save(db, &change, view.as_ref()),
            None => self.keep_running_work(db, &change),
        }
    }

    /// Who may have made a write that was no save: running commands, or else an outside program.
    fn suspects(
        &self,
        db: &Db,
        path: &str,
        cause: Cause,
        occasion: Occasion,
    ) -> Result<(Vec<Author>, Cause)> {
        let commands = if occasion == Occasion::Start {
            Vec::new()
        } else {
            self.workspace.commands.suspects(db, &self.workspace.root, path)?
        };
        Ok(match cause {
            _ if commands.is_empty() => (vec![Author::External], cause),
            Cause::BranchSwitch => (commands, cause),
            _ => (commands, Cause::Command),
        })
    }

    /// `None` when the file only joins the ledger, which is no change.
    fn cause(
        &self,
        db: &Db,
        sighting: &Sighting,
        is_known: bool,
        occasion: Occasion,
    ) -> Result<Option<Cause>> {
        let changed_at = sighting.file.as_ref().map(|file| file.changed_at);
        Ok(match occasion {
            Occasion::BranchSwitch => Some(Cause::BranchSwitch),
            _ if is_known => Some(Cause::Write),
            Occasion::NewRules => None,
            _ if self.workspace.is_ignored(&sighting.path, false) => None,
            _ if db.has_baseline()? => Some(Cause::Write),
            _ => (changed_at >= Some(self.workspace.opened_at)).then_some(Cause::FirstSeen),
        })
    }

    /// The latest moment at which the write can have happened.
    fn time_of(&self, sighting: &Sighting, occasion: Occasion) -> Timestamp {
        match &sighting.file {
            Some(file) => Timestamp(file.changed_at.0 + disk::CLOCK_LAG).min(Timestamp::now()),
            None if occasion == Occasion::Start => self.workspace.opened_at,
            None => Timestamp::now(),
        }
    }

    /// Nobody knows what an outside program had seen, so it is taken to have missed running turns.
    fn keep_running_work(&self, db: &Db, change: &Change) -> Result<()> {
        let (mut turns, mut first) = (Vec::new(), change.id);
        for (thread, turn, id) in db.recent_turns(&change.path)? {
            if self.workspace.turns.contains_key(&turn) || db.is_turn_running(thread, turn)? {
                turns.push(turn);
                first = first.min(id);
            }
        }
        if turns.is_empty() {
            return Ok(());
        }
        let mut work = db.changes(ChangeFilter::Since(&change.path, ChangeId(first.0 - 1)))?;
        work.retain(|stored| matches!(stored.change.authors[..], [Author::Agent { turn_id, .. }] if turns.contains(&turn_id)));
        // A version that was too large to keep has no lines to lose.
        let view = db.content(change.before).and_then(|before| undo::missing(db, before, &work));
        let Ok(view) = view else { return Ok(()) };
        conflict::keep_overwritten(db, change, view.as_ref())
    }
}

/// The disk went from `old` to `disk` under work that only a buffer holds. This is `disk` with that work,
/// unless it has it already.
fn still_unsaved(
    db: &Db,
    old: Option<Version>,
    unsaved: Version,
    disk: Option<&Blob>,
) -> Result<Option<Version>> {
    let (old, buffer) = (db.content(old).unwrap_or_default(), db.blob(unsaved)?);
    let Some([old, buffer, disk]) = texts([old.as_ref(), Some(&buffer), disk]) else {
        return Ok(Some(unsaved));
    };
    let restored = Losses::find(&old.body, &buffer.body, &disk.body).restored;
    if restored == disk.body {
        return Ok(None);
    }
    let restored = as_base(&disk, restored);
    db.put_blob(&restored).map(|()| Some(restored.version))
}

/// The editor saved what the ledger already has, because a watcher got there first. If the file was
/// written again since that change, the save was a later one that changed nothing.
fn claim_for_user(db: &Db, path: &str, changed_at: Option<Timestamp>, view: Option<Blob>) -> Result<()> {
    let Some(change) = db.latest_change(path)?.map(|stored| stored.change) else { return Ok(()) };
    if change.authors != [Author::External] || change.cause != Cause::Write || changed_at > Some(change.at) {
        return Ok(());
    }
    db.credit_user(change.id)?;
    settle_save(db, &Change { authors: vec![Author::User], ..change }, view.as_ref())
}

/// `view` is what the saved buffer had started from.
fn settle_save(db: &Db, change: &Change, view: Option<&Blob>) -> Result<()> {
    conflict::close_saved(db, change)?;
    conflict::keep_overwritten(db, change, view)
}
