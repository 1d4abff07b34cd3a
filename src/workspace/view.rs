//! An agent's base for a file: what it last read, plus its own edits.

use super::ledger::Ledger;
use super::observe::Present;
use super::{Actor, blame};
use crate::protocol::{Author, Change, ChangeId, LineRange, Result};
use crate::store::{Base, Blob, ChangeFilter, Db};

#[derive(Clone)]
pub(super) struct View {
    pub content: Option<Blob>,
    /// Whether the agent ever read or wrote the file.
    pub is_known: bool,
    pub caught_up: ChangeId,
}

impl View {
    /// The authors of what `present` has and this view lacks: of these `lines` of it, or with none, of all.
    pub fn others(
        &self,
        db: &Db,
        actor: &Actor,
        present: &Present,
        lines: &[LineRange],
    ) -> Result<Vec<Author>> {
        let is_other = |author: &Author| author.thread() != Some(actor.thread);
        let changes = db.changes(ChangeFilter::Since(&present.path, self.caught_up))?.into_iter().rev();
        let changes: Vec<Change> = changes
            .map(|stored| stored.change)
            .filter(|change| change.authors.iter().any(is_other))
            .collect();
        let (disk, file) = (present.disk.as_ref(), present.content.as_ref());
        let has_typed =
            present.buffer.is_some() && (lines.is_empty() || blame::touches([disk, file, file], lines));
        let recorded = match lines {
            [] => changes.into_iter().flat_map(|change| change.authors).collect(),
            _ if has_typed => blame::authors_of(db, &changes, file, lines),
            _ => blame::likely_authors(db, &changes, file, lines),
        };
        let typist = has_typed.then_some(&Author::User);
        let authors = Author::distinct(typist.into_iter().chain(&recorded).filter(|author| is_other(author)));
        Ok(if authors.is_empty() { vec![Author::External] } else { authors })
    }

    /// Stores `content` as the base. `file` is what the file holds now.
    pub fn move_to(
        &self,
        db: &Db,
        actor: &Actor,
        path: &str,
        content: Option<&Blob>,
        file: Option<&Blob>,
    ) -> Result<()> {
        content.map_or(Ok(()), |blob| db.put_blob(blob))?;
        let now = db.last_change()?;
        let caught_up = if content == file { now } else { self.caught_up };
        db.set_base(actor.thread, path, Base { version: content.map(|blob| blob.version), caught_up }, now)
    }
}

impl Ledger<'_> {
    /// The stored base, or else the file as it was when the turn started.
    pub fn view(&self, actor: &Actor, present: &Present) -> Result<View> {
        self.read(|db| {
            let load = |version| match &present.content {
                Some(blob) if Some(blob.version) == version => Ok(Some(blob.clone())),
                _ => db.content(version),
            };
            if let Some(Base { version, caught_up }) = db.base(actor.thread, &present.path)? {
                return Ok(View { content: load(version)?, is_known: true, caught_up });
            }
            let (content, caught_up) = match db.first_change_since(&present.path, actor.turn_started)? {
                Some(change) => (load(change.before).unwrap_or_default(), ChangeId(change.id.0 - 1)),
                None => (present.disk.clone(), db.last_change()?),
            };
            Ok(View { content, is_known: false, caught_up })
        })
    }
}
