//! Undo and restore. Both are ordinary writes, so both can be undone.

use std::collections::BTreeMap;

use super::History;
use crate::protocol::{Author, Cause, Change, ErrorKind, Result, Version};
use crate::store::{Blob, ChangeFilter, Db, Source, Store, StoredChange};
use crate::workspace::files::mode_without;
use crate::workspace::ledger::{Write, retry};
use crate::workspace::versions::{Merging, merge_files};

/// The first and last change of each unbroken run, newest run first. `changes` are of one file, oldest first.
fn runs(changes: &[StoredChange]) -> impl Iterator<Item = (&Change, &Change)> {
    let runs = changes.chunk_by(|a, b| a.change.after == b.change.before).rev();
    runs.map(|run| (&run[0].change, &run[run.len() - 1].change))
}

/// `file` without `changes`. It is an error if later work overlaps them.
fn revert(store: &Store, mut file: Option<Blob>, changes: &[StoredChange]) -> Result<Option<Blob>> {
    for (first, last) in runs(changes) {
        let (before, after) = (store.content(first.before)?, store.content(last.after)?);
        let Some(reverted) =
            merge_files(&first.path, [after.as_ref(), file.as_ref(), before.as_ref()], Merging::Lenient)?
        else {
            let later = store.read(|db| db.changes(ChangeFilter::Since(&first.path, last.id)))?;
            let others =
                later.iter().filter(|later| changes.iter().all(|own| own.change.id != later.change.id));
            let names = Some(Author::names(others.flat_map(|later| &later.change.authors), " and "))
                .filter(|names| !names.is_empty());
            return Err(ErrorKind::Conflict.because(format!(
                "nothing was undone: in {}, later work by {} overlaps change {}. Undo that first, or restore a whole version",
                first.path,
                names.as_deref().unwrap_or("the user"),
                last.id
            )));
        };
        file = reverted;
    }
    Ok(file)
}

/// Whether an undo that itself still stands has removed the change.
fn is_undone(db: &Db, change: &StoredChange) -> Result<bool> {
    let (mut undone, mut next) = (false, change.undone_by);
    while let Some(id) = next {
        undone = !undone;
        next = db.changes(ChangeFilter::Id(id))?.pop().and_then(|undo| undo.undone_by);
    }
    Ok(undone)
}

fn standing_by_file(db: &Db, filter: ChangeFilter) -> Result<BTreeMap<String, Vec<StoredChange>>> {
    let changes = db.changes(filter)?;
    if changes.is_empty() {
        return Err(ErrorKind::NotFound.because("no recorded change matches"));
    }
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for stored in changes {
        if stored.change.cause == Cause::FirstSeen {
            let Change { id, path, .. } = stored.change;
            return Err(ErrorKind::NotFound.because(format!(
                "change {id} came before the baseline reached {path}, so what it replaced is unknown"
            )));
        }
        if !is_undone(db, &stored)? {
            files.entry(stored.change.path.clone()).or_default().push(stored);
        }
    }
    if files.is_empty() { Err(ErrorKind::WrongState.because("that is already undone")) } else { Ok(files) }
}

impl History {
    pub fn undo(&self, filter: ChangeFilter) -> Result<Vec<Change>> {
        let (ledger, store) = (&self.files.ledger, &self.files.ledger.store);
        let _held = self.files.hold(store.read(|db| standing_by_file(db, filter))?.into_keys());
        retry(|| {
            let files = store.read(|db| standing_by_file(db, filter))?;
            let mut writes = Vec::new();
            for (path, changes) in &files {
                if ledger.folder.resolve_for_write(path)? != *path {
                    let message =
                        format!("nothing was undone: {path} now leads through a symlink. Remove that first");
                    return Err(ErrorKind::Conflict.because(message).into());
                }
                let present = self.files.present(path)?;
                let after = revert(store, present.content.clone(), changes)?;
                let write = self.files.write_back(present, after, Source::Request)?;
                writes.push(Write { mode: changes.iter().fold(write.mode, mode_without), ..write });
            }
            let mark = |db: &Db, undos: &[Change]| {
                for undo in undos {
                    let mut undone = files.get(&undo.path).into_iter().flatten();
                    undone.try_for_each(|stored| db.set_undone(stored.change.id, undo.id))?;
                }
                Ok(())
            };
            Ok(self.files.commit(writes, &Author::User, Cause::Undo, mark)?.changes)
        })
    }

    pub fn restore(&self, path: &str, version: Version) -> Result<Vec<Change>> {
        let path = &self.files.ledger.folder.resolve_for_write(path)?;
        let (_held, content) = (self.files.hold([path.clone()]), self.files.ledger.store.blob(version)?);
        retry(|| {
            let write =
                self.files.write_back(self.files.present(path)?, Some(content.clone()), Source::Request)?;
            Ok(self.files.commit(vec![write], &Author::User, Cause::Restore, |_, _| Ok(()))?.changes)
        })
    }
}
