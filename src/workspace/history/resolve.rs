//! Settles a conflict by a checked write. The choice decides the clashing lines, and the rest is merged.

use super::History;
use crate::protocol::{Author, Cause, Change, Choice, Conflict, ConflictId, Error, ErrorKind, Result};
use crate::store::{Blob, Source, Store};
use crate::workspace::ledger::{Ledger, retry};
use crate::workspace::text::{Merge, Side, to_lf};
use crate::workspace::versions::{Merging, changed_lines, merge_files, overlap, rewritten, text_of, texts};

/// A conflict with the bytes of its three versions.
struct Sides {
    conflict: Conflict,
    base: Option<Blob>,
    current: Option<Blob>,
    proposed: Option<Blob>,
}

impl History {
    pub fn resolve_conflict(
        &self,
        id: ConflictId,
        choice: Choice,
        custom: Option<&str>,
    ) -> Result<Vec<Change>> {
        if (choice == Choice::Custom) != custom.is_some() {
            return Err(Error::invalid("`text` goes with the choice `custom`, and only with it"));
        }
        let (files, ledger) = (&self.files, &self.files.ledger);
        let _held = files.hold([Sides::load(&ledger.store, id)?.conflict.path]);
        retry(|| {
            let sides = Sides::load(&ledger.store, id)?;
            let present = match ledger
                .folder
                .resolve_for_write(&sides.conflict.path)
                .and_then(|path| files.present(&path))
            {
                // What has taken the file's place, such as a folder, can only be kept.
                Err(cause) if cause.kind == ErrorKind::File && choice == Choice::Current => {
                    return Ok(ledger.lock()?.write(|db| db.delete_conflict(id)).map(|()| Vec::new())?);
                }
                present => present?,
            };
            let path = &present.path;
            let wanted = custom.map_or_else(|| sides.chosen(choice), |text| sides.custom(text).map(Some))?;
            let now = present.content.as_ref();
            let Some(merged) = sides.rebase(wanted.as_ref(), now)? else {
                sides.refresh(ledger, now)?;
                let message = format!(
                    "{path} changed again on the clashing lines, so conflict {id} was refreshed: look at it and choose again"
                );
                return Err(ErrorKind::Conflict.because(message).into());
            };
            let write = files.write_back(present, merged, Source::Request)?;
            Ok(files
                .commit(vec![write], &Author::User, Cause::Resolve, |db, _| db.delete_conflict(id))?
                .changes)
        })
    }
}

impl Sides {
    fn load(store: &Store, id: ConflictId) -> Result<Self> {
        let conflict = store
            .read(|db| db.conflict(id))?
            .ok_or_else(|| ErrorKind::NotFound.because(format!("no conflict {id} is open")))?;
        Ok(Self {
            base: store.content(conflict.base)?,
            current: store.content(conflict.current)?,
            proposed: store.content(conflict.proposed)?,
            conflict,
        })
    }

    fn is_whole_file(&self) -> bool {
        self.conflict.ranges.is_empty()
    }

    /// `file` with the proposal merged in, and `side` winning each clash.
    fn merged_into(&self, file: Option<&Blob>, side: Side) -> Result<Option<Blob>> {
        let versions = [self.base.as_ref(), file, self.proposed.as_ref()];
        Ok(merge_files(&self.conflict.path, versions, Merging::Preferring(side))?.flatten())
    }

    /// What `current` becomes under a choice.
    fn chosen(&self, choice: Choice) -> Result<Option<Blob>> {
        match choice {
            Choice::Proposed if self.is_whole_file() => Ok(self.proposed.clone()),
            Choice::Proposed => self.merged_into(self.current.as_ref(), Side::Proposed),
            _ if self.is_whole_file() || self.base == self.current => Ok(self.current.clone()),
            _ => self.merged_into(self.current.as_ref(), Side::Current),
        }
    }

    fn custom(&self, text: &str) -> Result<Blob> {
        let path = &self.conflict.path;
        let like = text_of(path, self.current.as_ref().or(self.proposed.as_ref())).unwrap_or_default();
        rewritten(path, &like, &to_lf(text.trim_start_matches('\u{FEFF}')))
    }

    /// `wanted` with what the file has gained since `current`, unless that touches the clashing lines.
    fn rebase(&self, wanted: Option<&Blob>, now: Option<&Blob>) -> Result<Option<Option<Blob>>> {
        let current = self.current.as_ref();
        let has_moved_on = now != current
            && (self.is_whole_file() || overlap(&self.conflict.ranges, &changed_lines(current, now)));
        if has_moved_on && now != wanted {
            return Ok(None);
        }
        merge_files(&self.conflict.path, [current, now, wanted], Merging::Lenient)
    }

    /// Sets the conflict against the file as it is now.
    fn refresh(&self, ledger: &Ledger, now: Option<&Blob>) -> Result<()> {
        let (old, proposed) = (&self.conflict, self.proposed.as_ref());
        let ranges = match texts([self.base.as_ref(), now, proposed]) {
            Some([base, now, proposed]) if self.base != self.current => {
                Merge::new(&base.body, &now.body, &proposed.body).clashes()
            }
            _ => Vec::new(),
        };
        let mut fresh = Conflict { ranges, current: now.map(|blob| blob.version), ..old.clone() };
        let mut rebased = None;
        if fresh.ranges.is_empty() || now.is_none() || proposed.is_none() {
            rebased = self.merged_into(now, Side::Proposed)?;
            (fresh.base, fresh.ranges) = (fresh.current, changed_lines(now, rebased.as_ref()));
            fresh.proposed = rebased.as_ref().map(|blob| blob.version);
        }
        let latest = ledger
            .store
            .read(|db| db.latest_change(&old.path))?
            .into_iter()
            .flat_map(|stored| stored.change.authors);
        fresh.authors.extend(latest.filter(|author| !old.authors.contains(author)));
        ledger.lock()?.write(|db| {
            now.into_iter().chain(&rebased).try_for_each(|blob| db.put_blob(blob))?;
            // Another process may have settled it meanwhile.
            db.conflict(old.id)?.map_or(Ok(()), |_| db.put_conflict(fresh).map(drop))
        })
    }
}
