//! How a write moves the other versions that hang on a file: its agent's base, and what only a buffer holds.

use super::outcome::{MovedBase, MovedUnsaved, Outcome};
use crate::protocol::{Change, ChangeId, Result, ThreadId};
use crate::store::{Base, Store};
use crate::workspace::lines::{Mark, Origin, Step, Weave};
use crate::workspace::text::{self, Side};
use crate::workspace::versions::{Content, Merging, has_changes, merge_files};

/// Whether a program only changed lines that its agent had seen, and brought in nobody else's. Only then does
/// its agent know the result as well as it knew the file.
pub(super) fn is_agents_own(weave: &Weave, step: &Step, change: ChangeId, seen: &[bool]) -> bool {
    let Mark { authors, origin, .. } = weave.mark(change);
    let is_known = |new: usize| match step.revived.get(&new) {
        Some(line) => weave.mark(line.placed_by).is_by(authors) && !weave.is_others_work(line, authors),
        None => *origin != Origin::Git,
    };
    step.removed().all(|old| seen[old] || weave.is_only_by(&step.old[old], authors))
        && step.added().all(is_known)
}

impl Outcome {
    /// A thread's base for the file, as the changes judged so far leave it.
    pub fn base(&self, store: &Store, thread: ThreadId, path: &str) -> Result<Option<Base>> {
        match self.bases.get(&thread) {
            Some(moved) => Ok(Some(moved.to.clone())),
            None => store.read(|db| db.base(thread, path)),
        }
    }

    pub fn move_base(&mut self, store: &Store, thread: ThreadId, path: &str, to: Base) -> Result<()> {
        let from = match self.bases.remove(&thread) {
            Some(moved) => moved.from,
            None => store.read(|db| db.base(thread, path))?,
        };
        self.bases.insert(thread, MovedBase { from, to });
        Ok(())
    }

    /// `base` with what its agent's own program changed.
    pub fn base_with_edit(
        &mut self,
        store: &Store,
        base: Base,
        change: &Change,
        [before, after]: [&Content; 2],
    ) -> Result<Base> {
        if base.version == before.version || after.version.is_none() || before.version.is_none() {
            let caught_up = if base.version == before.version { change.id } else { base.caught_up };
            let version =
                if after.version.is_some() && after.blob.is_none() { base.version } else { after.version };
            return Ok(Base { version, caught_up, unread: base.unread.filter(|_| after.version.is_some()) });
        }
        let known = Content::load(store, base.version)?;
        let edited = after.rewritten(&change.path, &text::after_edit(&known.body, &before.body, &after.body));
        let Some(edited) = edited.ok().filter(|_| known.is_text && before.is_text && after.is_text) else {
            return Ok(base);
        };
        let version = Some(edited.version);
        self.blobs.push(edited);
        Ok(Base { version, ..base })
    }

    /// The disk has changed under work that only a buffer holds. That work goes on top of the new version,
    /// unless the disk has it by now.
    pub fn carry_unsaved(&mut self, store: &Store, path: &str, [before, after]: [&Content; 2]) -> Result<()> {
        let Some(stored) = store.read(|db| db.file(path))?.and_then(|file| file.unsaved) else {
            return Ok(());
        };
        let Some(version) = self.unsaved.as_ref().map_or(Some(stored), |moved| moved.to) else {
            return Ok(());
        };
        let unsaved = self
            .blobs
            .iter()
            .find(|blob| blob.version == version)
            .cloned()
            .map_or_else(|| store.blob(version), Ok);
        let Ok(unsaved) = unsaved else { return Ok(()) };
        let versions = [before.blob.as_ref(), after.blob.as_ref(), Some(&unsaved)];
        let carried =
            merge_files(path, versions, Merging::Preferring(Side::Proposed)).ok().flatten().flatten();
        let carried = Some(carried.unwrap_or_else(|| unsaved.clone())).filter(|_| !has_changes(versions));
        self.unsaved = Some(MovedUnsaved { from: stored, to: carried.as_ref().map(|blob| blob.version) });
        self.blobs.extend(carried);
        Ok(())
    }
}
