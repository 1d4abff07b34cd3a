//! Settles a conflict by a checked write. The choice decides the clashing lines, and the rest is merged.

use super::Workspace;
use super::commit::retry;
use super::text::{Merge, Side, to_lf};
use super::versions::{changed_lines, merge_files, overlap, rewritten, text_of, texts};
use crate::protocol::{Author, Cause, Change, Choice, Conflict, ConflictId, Error, ErrorKind, Result};
use crate::store::{Blob, Db};

/// A conflict with the bytes of its three versions.
struct Sides {
    conflict: Conflict,
    base: Option<Blob>,
    current: Option<Blob>,
    proposed: Option<Blob>,
}

impl Workspace {
    pub fn resolve_conflict(
        &self,
        id: ConflictId,
        choice: Choice,
        custom: Option<&str>,
    ) -> Result<Vec<Change>> {
        if (choice == Choice::Custom) != custom.is_some() {
            return Err(Error::invalid("`text` goes with the choice `custom`, and only with it"));
        }
        let ledger = self.lock()?;
        retry(|| {
            let sides = ledger.read(|db| Sides::load(db, id))?;
            let present =
                match self.resolve_for_write(&sides.conflict.path).and_then(|path| ledger.present(&path)) {
                    // What has taken the file's place, such as a folder, can only be kept.
                    Err(cause) if cause.kind == ErrorKind::File && choice == Choice::Current => {
                        return Ok(ledger.write(|db| db.delete_conflict(id)).map(|()| Vec::new())?);
                    }
                    present => present?,
                };
            let path = &present.path;
            let wanted = custom.map_or_else(|| sides.chosen(choice), |text| sides.custom(text).map(Some))?;
            let now = present.content.as_ref();
            let Some(merged) = sides.rebase(wanted.as_ref(), now)? else {
                ledger.write(|db| sides.refresh(db, now))?;
                let message = format!(
                    "{path} changed again on the clashing lines, so conflict {id} was refreshed: look at it and choose again"
                );
                return Err(ErrorKind::Conflict.because(message).into());
            };
            let write = ledger.write_back(present, merged)?;
            Ok(ledger
                .commit(&[write], &Author::User, Cause::Resolve, |db, _| db.delete_conflict(id))?
                .changes)
        })
    }
}

impl Sides {
    fn load(db: &Db, id: ConflictId) -> Result<Self> {
        let conflict = db
            .conflict(id)?
            .ok_or_else(|| ErrorKind::NotFound.because(format!("no conflict {id} is open")))?;
        Ok(Self {
            base: db.content(conflict.base)?,
            current: db.content(conflict.current)?,
            proposed: db.content(conflict.proposed)?,
            conflict,
        })
    }

    fn is_whole_file(&self) -> bool {
        self.conflict.ranges.is_empty()
    }

    /// `file` with the proposal merged in, and `side` winning each clash.
    fn merged_into(&self, file: Option<&Blob>, side: Side) -> Result<Option<Blob>> {
        let versions = [self.base.as_ref(), file, self.proposed.as_ref()];
        Ok(merge_files(&self.conflict.path, versions, Some(side))?.flatten())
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
        merge_files(&self.conflict.path, [current, now, wanted], None)
    }

    /// Sets the conflict against the file as it is now.
    fn refresh(&self, db: &Db, now: Option<&Blob>) -> Result<()> {
        let (old, proposed) = (&self.conflict, self.proposed.as_ref());
        let ranges = match texts([self.base.as_ref(), now, proposed]) {
            Some([base, now, proposed]) if self.base != self.current => {
                Merge::new(&base.body, &now.body, &proposed.body).clashes()
            }
            _ => Vec::new(),
        };
        let mut fresh = Conflict { ranges, current: now.map(|blob| blob.version), ..old.clone() };
        if fresh.ranges.is_empty() || now.is_none() || proposed.is_none() {
            let rebased = self.merged_into(now, Side::Proposed)?;
            rebased.as_ref().map_or(Ok(()), |blob| db.put_blob(blob))?;
            (fresh.base, fresh.ranges) = (fresh.current, changed_lines(now, rebased.as_ref()));
            fresh.proposed = rebased.map(|blob| blob.version);
        }
        let latest = db.latest_change(&old.path)?.into_iter().flat_map(|stored| stored.change.authors);
        fresh.authors.extend(latest.filter(|author| !old.authors.contains(author)));
        now.map_or(Ok(()), |blob| db.put_blob(blob))?;
        db.put_conflict(fresh).map(drop)
    }
}
