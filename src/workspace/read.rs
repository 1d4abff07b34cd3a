//! What an agent knows of files: reading moves its base, and notices tell it when one went stale.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use super::ledger::Ledger;
use super::observe::Present;
use super::text::{self, Text};
use super::versions::{as_base, text_of};
use super::{Actor, Workspace, blame};
use crate::protocol::{Author, Cause, Change, ChangeId, Error, LineRange, Result, ThreadId};
use crate::store::{Base, Blob, ChangeFilter, Db};

const MAX_FILES_IN_NOTICE: usize = 20;

/// An agent's base for a file.
#[derive(Clone)]
pub(super) struct View {
    pub content: Option<Blob>,
    /// Whether the agent ever read or wrote the file.
    pub is_known: bool,
    pub caught_up: ChangeId,
    /// The lines that it was never shown, if it has read the file only in part.
    pub unread: Vec<LineRange>,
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
        let mut authors: Vec<Author> = Vec::new();
        for author in has_typed.then_some(Author::User).into_iter().chain(recorded).filter(is_other) {
            if authors.iter().all(|other| other.to_string() != author.to_string()) {
                authors.push(author);
            }
        }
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
        let caught_up = if content == file { db.last_change()? } else { self.caught_up };
        db.set_base(actor.thread, path, Base { version: content.map(|blob| blob.version), caught_up })?;
        db.set_unread_lines(actor.thread, path, if content.is_some() { &self.unread } else { &[] })
    }
}

pub(super) fn no_such_file(path: &str) -> Error {
    Error::file(path, "does not exist; list_files shows what does")
}

/// `unread` without the lines `shown`, in a file of `count` lines.
fn still_unread(unread: &[LineRange], shown: &Range<usize>, count: usize) -> Vec<LineRange> {
    let sides = unread.iter().flat_map(|&LineRange { start, end }| {
        [(start, end.min(shown.start)), (start.max(shown.end), end.min(count))]
    });
    sides.filter(|(start, end)| start < end).map(|(start, end)| LineRange { start, end }).collect()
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
                let unread = db.unread_lines(actor.thread, &present.path)?;
                return Ok(View { content: load(version)?, is_known: true, caught_up, unread });
            }
            let (content, caught_up) = match db.first_change_since(&present.path, actor.turn_started)? {
                Some(change) => (load(change.before).unwrap_or_default(), ChangeId(change.id.0 - 1)),
                None => (present.disk.clone(), db.last_change()?),
            };
            Ok(View { content, is_known: false, caught_up, unread: Vec::new() })
        })
    }
}

impl Workspace {
    /// Lets `show` pick the lines that the agent gets to see, and moves its base by just those.
    /// It stays put if the agent `has_queued_write` to the file, which it made without seeing them.
    pub fn read<T>(
        &self,
        actor: &Actor,
        path: &str,
        has_queued_write: bool,
        show: impl FnOnce(&Text) -> Result<(T, Range<usize>)>,
    ) -> Result<T> {
        let path = &self.resolve(path)?;
        let ledger = self.lock()?;
        let present = ledger.present_to(actor, path)?;
        let mut view = ledger.view(actor, &present)?;
        let Some(file) = &present.content else {
            // Having seen that it is gone, the agent may create it again.
            if view.is_known && !has_queued_write {
                ledger.write(|db| view.move_to(db, actor, path, None, None))?;
            }
            return Err(no_such_file(path));
        };
        let current = text_of(path, Some(file))?;
        let (output, shown) = show(&current)?;
        if has_queued_write && view.is_known {
            return Ok(output);
        }
        let (shown, count) = (if has_queued_write { 0..0 } else { shown }, current.body.lines().count());
        if !view.is_known {
            view.unread = vec![LineRange { start: 0, end: count }];
        }
        view.unread = still_unread(&view.unread, &shown, count);
        let base = if view.content.as_ref() == Some(file) || shown == (0..count) {
            file.clone()
        } else {
            let known = text_of(path, view.content.as_ref()).unwrap_or_default();
            as_base(&current, text::vouch(&known.body, &current.body, &[shown]))
        };
        let prior =
            Base { version: view.content.as_ref().map(|blob| blob.version), caught_up: view.caught_up };
        ledger.write(|db| {
            view.move_to(db, actor, path, Some(&base), Some(file))?;
            db.note_read(actor.thread, path, actor.item, prior)
        })?;
        Ok(output)
    }

    /// One short message on the files that a thread knew and others have changed, if there are any.
    /// Once it is stored, pass the id to [`Db::set_told`].
    pub fn notice(&self, thread: ThreadId) -> Result<Option<(String, ChangeId)>> {
        self.store.read(|db| {
            let up_to = db.last_change()?;
            let mut files: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (path, authors, cause) in db.untold(thread)? {
                let (names, mut name) = (files.entry(path).or_default(), Author::names(&authors, " or "));
                if cause == Cause::MergeBack {
                    name = format!("warpweft, which put back work that a command of {name} dropped");
                }
                if !names.contains(&name) {
                    names.push(name);
                }
            }
            if files.is_empty() {
                return Ok(None);
            }
            let mut notice =
                String::from("[Files that you read have changed. Read one again before you rely on it.]");
            for (path, names) in files.iter().take(MAX_FILES_IN_NOTICE) {
                let _ = write!(notice, "\n{path}: by {}", names.join(" and "));
                let is_own = |authors: &[Author]| authors.first().and_then(Author::thread) == Some(thread);
                if let Some(conflict) =
                    db.conflicts_in(path)?.iter().find(|conflict| is_own(&conflict.authors))
                {
                    let _ = write!(
                        notice,
                        "; lines of yours are not in the file, and conflict {} keeps them",
                        conflict.id
                    );
                }
            }
            if files.len() > MAX_FILES_IN_NOTICE {
                let _ = write!(notice, "\nand {} more", files.len() - MAX_FILES_IN_NOTICE);
            }
            Ok(Some((notice, up_to)))
        })
    }
}
