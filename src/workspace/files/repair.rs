//! Puts back the work that a command's write lacks, or keeps it in a conflict, and carries a command's write
//! into an unsaved buffer.

use std::collections::HashSet;

use super::Files;
use crate::protocol::{Author, Cause, ConflictId, ErrorKind, Result};
use crate::store::{Blob, ChangeFilter, Db, Repair, Source, StoredChange};
use crate::workspace::folder::disk::NEW_FILE;
use crate::workspace::ledger::conflict::NewConflict;
use crate::workspace::ledger::{Miss, Write, retry};
use crate::workspace::text::Side;
use crate::workspace::versions::{Merging, has_changes, merge_files};

pub enum Repaired {
    /// The work had come back by itself.
    Needless,
    PutBack,
    Kept(ConflictId),
}

/// `None` if the file was in the way. Only a failure of the store, which could keep no conflict either, is an error.
fn unless_obstructed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind == ErrorKind::Storage => Err(cause),
        outcome => Ok(outcome.inspect_err(|cause| tracing::info!(%cause, "work was not merged back")).ok()),
    }
}

/// A command that replaces a file, as `mv` does, gives it a default mode. The ledger cannot tell that from
/// a later `chmod`, so the file is executable if it is in either mode, and as private as in both.
pub(in crate::workspace) fn mode_without(
    mode: u32,
    StoredChange { change, mode: was, .. }: &StoredChange,
) -> u32 {
    if change.cause != Cause::Command || change.before.is_none() || [mode, *was].contains(&NEW_FILE) {
        return mode;
    }
    let private = mode & (was | !0o077);
    let readers = private & 0o444;
    private | ((mode | was) & (readers >> 2))
}

/// Ends a repair whose work is in the file again.
fn finish(db: &Db, repair: &Repair) -> Result<()> {
    db.settle_replaced_lines(repair.change, &repair.terms.lines.iter().copied().collect())?;
    db.delete_repair(repair.change)
}

impl Files {
    pub(in crate::workspace) fn repair(&self, repair: &Repair) -> Result<Repaired> {
        let (Repair { change, path, terms, .. }, ledger) = (repair, &self.ledger);
        let _held = self.hold([path.clone()]);
        let (written, wanted) =
            (ledger.store.content(repair.written).unwrap_or_default(), ledger.store.content(repair.wanted)?);
        let now = unless_obstructed(self.present(path))?;
        let (present, disk) = now.map_or((written.clone(), written.clone()), |now| (now.content, now.disk));
        let open = ledger.store.read(|db| db.replacements_of(*change))?;
        let open: HashSet<u64> = open.iter().flat_map(|replacement| replacement.line_ids()).collect();
        let has_work = |file: &Option<Blob>| has_changes([&written, file, &wanted].map(Option::as_ref));
        if !terms.lines.iter().any(|line| open.contains(line)) || has_work(&disk) {
            return ledger.lock()?.write(|db| finish(db, repair)).map(|()| Repaired::Needless);
        }
        // An unsaved buffer still has the work. The replacement stays open until that is saved.
        if has_work(&present) {
            return ledger.lock()?.write(|db| db.delete_repair(*change)).map(|()| Repaired::Needless);
        }
        if terms.is_clean
            && unless_obstructed(self.merge_back(repair, written.as_ref(), wanted.as_ref()))? == Some(true)
        {
            return Ok(Repaired::PutBack);
        }
        let merged = merge_files(
            path,
            [&written, &present, &wanted].map(Option::as_ref),
            Merging::Preferring(Side::Proposed),
        );
        let proposal = merged.map_or(wanted, Option::flatten);
        let conflict = NewConflict::overwritten(path, &terms.authors[0], &terms.writers, present, proposal);
        let kept = ledger.lock()?.write(|db| db.delete_repair(*change).and_then(|()| conflict.open(db)))?;
        Ok(Repaired::Kept(kept.id))
    }

    /// Returns whether it could.
    fn merge_back(&self, repair: &Repair, written: Option<&Blob>, wanted: Option<&Blob>) -> Result<bool> {
        let Repair { path, terms, .. } = repair;
        if self.ledger.folder.resolve_for_write(path)? != *path {
            return Ok(false);
        }
        retry(|| {
            let present = self.present(path)?;
            let Some(merged) =
                merge_files(path, [written, present.content.as_ref(), wanted], Merging::Unasked)?
            else {
                return Ok(false);
            };
            let mut write =
                self.write_back(present, merged, Source::MergeBack { authors: terms.authors.clone() })?;
            if terms.is_discard {
                let discard = self.ledger.store.read(|db| db.changes(ChangeFilter::Id(repair.change)))?;
                write.mode = discard.iter().fold(write.mode, mode_without);
            }
            match self.commit(vec![write], &terms.writers[0], Cause::MergeBack, |db, _| finish(db, repair)) {
                Err(Miss::Declined(_)) => Ok(false),
                landed => landed.map(|_| true),
            }
        })
    }

    /// Merges a command's write into the file's buffer, if the user has unsaved typing there. Returns the
    /// conflict that keeps the write if that fails.
    pub(in crate::workspace) fn catch_up_buffer(
        &self,
        path: &str,
        writer: &Author,
    ) -> Result<Option<ConflictId>> {
        let _held = self.hold([path.into()]);
        let caught_up = retry(|| {
            let present = self.present(path)?;
            let Some(buffer) = &present.buffer else { return Ok(None) };
            if buffer.includes == present.disk {
                let write = Write::new(present.clone(), present.content.clone(), Source::Request);
                match self.commit(vec![write], writer, Cause::Command, |_, _| Ok(())) {
                    Err(Miss::Declined(_)) => {}
                    landed => return landed.map(|_| None),
                }
            }
            let versions = [&buffer.includes, &present.content, &present.disk].map(Option::as_ref);
            let Some(wanted) = merge_files(path, versions, Merging::Preferring(Side::Proposed))?.flatten()
            else {
                return Ok(None);
            };
            let conflict = NewConflict::overwritten(
                path,
                writer,
                &[Author::User],
                Some(Blob::new(buffer.text.clone())),
                Some(wanted),
            );
            Ok(Some(self.ledger.lock()?.write(|db| conflict.open(db))?.id))
        });
        Ok(unless_obstructed(caught_up)?.flatten())
    }
}
