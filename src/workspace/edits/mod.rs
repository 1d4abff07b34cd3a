//! An agent's reads and writes through its tools. The checked write decides what its edits do to files that may
//! have moved on.

mod draft;
mod refuse;
mod report;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use self::draft::{Clash, Draft, no_such_file};
use super::actor::Actor;
use super::commands::{Commands, on_replacements};
use super::files::Files;
use super::ledger::{Miss, Present, Write, conflict, retry};
use super::seen::{Seen, View, unread_lines};
use super::text::{self, Edit, Text};
use super::versions::{Content, text_of};
use crate::protocol::{Cause, Error, ErrorKind, LineRange, Result};
use crate::store::{Base, Blob, Source, UnreadLines};

pub struct FileEdit {
    pub path: String,
    pub edit: Edit,
    pub move_to: Option<String>,
}

pub struct Edits {
    pub(super) files: Arc<Files>,
    pub(super) seen: Arc<Seen>,
    pub(super) commands: Arc<Commands>,
}

impl Edits {
    /// `show` picks the lines that the agent gets to see.
    pub fn read<T>(
        &self,
        actor: &Actor,
        path: &str,
        show: impl FnOnce(&Text) -> Result<(T, Range<usize>)>,
    ) -> Result<T> {
        let path = &self.files.ledger.folder.resolve(path)?;
        self.commands.check_own(actor, std::slice::from_ref(path))?;
        let _held = self.files.hold([path.clone()]);
        let present = self.files.present(path)?;
        let (view, current) = (self.seen.view(actor, &present)?, text_of(path, present.content.as_ref())?);
        // Having seen that it is gone, the agent may create it again.
        let (output, shown) = match present.content {
            Some(_) => show(&current).map(|(output, shown)| (Ok(output), shown))?,
            None if view.base.is_some() => (Err(no_such_file(path)), 0..0),
            None => return Err(no_such_file(path)),
        };
        self.seen.note_read(actor, path, view, (present.content, &current), shown)?;
        output
    }

    /// Applies all the edits or none. Both the result and the error are written for the model.
    pub fn write(&self, actor: &Actor, edits: &[FileEdit]) -> Result<String> {
        let named = edits.iter().flat_map(|edit| [&edit.path].into_iter().chain(&edit.move_to));
        let paths = Vec::from_iter(named.filter_map(|path| self.files.ledger.folder.resolve(path).ok()));
        self.commands.check_own(actor, &paths)?;
        let _held = self.files.hold(paths);
        retry(|| {
            let mut drafts = self.draft(actor, edits)?;
            if drafts.values().all(|draft| draft.clash.is_none()) {
                match self.land(actor, &drafts) {
                    Err(Miss::Declined(path)) => {
                        drafts.entry(path).and_modify(|draft| draft.clash = Some(Clash::Declined))
                    }
                    outcome => return outcome,
                };
            }
            Err(ErrorKind::Conflict.because(refuse::refuse(&self.files, actor, &drafts)?).into())
        })
    }

    fn draft(&self, actor: &Actor, edits: &[FileEdit]) -> Result<BTreeMap<String, Draft>> {
        let (folder, mut drafts) = (&self.files.ledger.folder, BTreeMap::new());
        for FileEdit { path, edit, move_to } in edits {
            if (matches!(edit, Edit::Delete) || move_to.is_some()) && folder.root.join(path).is_symlink() {
                return Err(Error::file(path, "is a symlink: delete or move it with a command"));
            }
            let mut source = self.take_draft(actor, &mut drafts, path)?;
            if let Edit::Whole { text, .. } = edit {
                self.check_unread(&source, text)?;
                source.unread = None;
            }
            source.apply(edit)?;
            if let Some(target) = move_to
                && source.clash.is_none()
                && folder.resolve(target)? != source.present.path
            {
                let mut target = self.take_draft(actor, &mut drafts, target)?;
                if target.content.is_some() {
                    return Err(Error::file(
                        &target.present.path,
                        "already exists: delete it first, or move to another path",
                    ));
                }
                target.take_from(&mut source);
                drafts.insert(target.present.path.clone(), target);
            }
            drafts.insert(source.present.path.clone(), source);
        }
        Ok(drafts)
    }

    fn take_draft(&self, actor: &Actor, drafts: &mut BTreeMap<String, Draft>, path: &str) -> Result<Draft> {
        let (path, store) = (self.files.ledger.folder.resolve_for_write(path)?, &self.files.ledger.store);
        if let Some(draft) = drafts.remove(&path) {
            return Ok(draft);
        }
        actor.scope.check(&path)?;
        let present = self.files.present(&path)?;
        let last = store.read(|db| db.latest_change(&path))?;
        let last = last
            .filter(|last| last.change.authors.iter().any(|author| author.thread() == Some(actor.thread)));
        let mut start = self.seen.view(actor, &present)?;
        if let Some(last) = last.as_ref().filter(|_| start.base.is_none())
            && self.is_all_own(actor, &present)?
        {
            let base = Base {
                version: present.content.as_ref().map(|blob| blob.version),
                caught_up: last.change.id,
                unread: None,
            };
            start = View { content: present.content.clone(), caught_up: base.caught_up, base: Some(base) };
        }
        let (deleted, mode) = match last.filter(|_| present.content.is_none()) {
            Some(last) => (store.content(last.change.before).unwrap_or_default(), last.mode),
            None => (None, present.mode),
        };
        let all_lines =
            |of| UnreadLines { of, lines: vec![LineRange { start: 0, end: text::MAX_TEXT_BYTES }] };
        let unread = match &start.base {
            Some(base) => base.unread.clone(),
            None => present.content.as_ref().map(|blob| all_lines(blob.version)),
        };
        let is_known = start.base.is_some() || self.seen.is_reading(actor, &path);
        let (content, view) = (present.content.clone(), start.content.clone());
        Ok(Draft {
            present,
            start,
            content,
            view,
            is_known,
            mode,
            deleted,
            moved_from: None,
            unread,
            clash: None,
        })
    }

    /// Whether the file holds nothing but what the agent's own commands made, which it need not read.
    fn is_all_own(&self, actor: &Actor, present: &Present) -> Result<bool> {
        let (file, authors) = (Content::of(present.content.clone()), [actor.author()]);
        let weave = self.files.judge.weaves().current(&present.path, &file)?.weave;
        Ok(weave.live().all(|line| weave.is_only_by(line, &authors)))
    }

    /// Refuses a whole new `text` that lacks lines which the agent was never shown, or has forgotten.
    fn check_unread(&self, draft: &Draft, text: &str) -> Result<()> {
        let (path, Some(unread)) = (&draft.present.path, draft.unread.as_ref().filter(|_| draft.is_known))
        else {
            return Ok(());
        };
        let Some(file) = draft.content.as_ref().or(draft.present.content.as_ref()) else { return Ok(()) };
        if unread.lines == UnreadLines::FORGOTTEN {
            return Err(Error::file(
                path,
                "was read before your context was compacted: read it again first, or edit just your part",
            ));
        }
        let (file, new) = (Content::of(Some(file.clone())), Content::of(Some(Blob::new(text.to_owned()))));
        let is_unread = unread_lines(&self.files.ledger.store, Some(unread), &file)?;
        let mut dropped = text::hunks(&file.lines(), &new.lines()).into_iter().flat_map(|hunk| hunk.old);
        let Some(first) =
            is_unread.iter().position(|&is_unread| is_unread).filter(|_| dropped.any(|line| is_unread[line]))
        else {
            return Ok(());
        };
        let advice = format!("read it from line {} first, or edit just your part", first + 1);
        Err(Error::file(
            path,
            format!("has lines that you have not read, and this would drop them: {advice}"),
        ))
    }

    fn land(&self, actor: &Actor, drafts: &BTreeMap<String, Draft>) -> Result<String, Miss> {
        let (store, mut writes, mut answered) = (&self.files.ledger.store, Vec::new(), Vec::new());
        for (path, Draft { present, start, content, mode, moved_from, .. }) in drafts {
            let base = moved_from
                .as_ref()
                .and_then(|source| drafts.get(source))
                .map_or(start, |source| &source.start)
                .base
                .clone();
            let source = Source::Tool { base, moved_from: moved_from.clone() };
            writes.push(Write { present: present.clone(), after: content.clone(), mode: *mode, source });
            let files = [&present.content, content].map(Option::as_ref);
            answered.extend(conflict::retried(
                store,
                actor.thread,
                path,
                files,
                start.content == present.content,
            )?);
        }
        let landed = self.files.commit(writes, &actor.author(), Cause::Tool, |db, _| {
            answered.iter().try_for_each(|&id| db.delete_conflict(id))?;
            let now = db.last_change()?;
            drafts.iter().try_for_each(|(path, Draft { start, content, view, unread, .. })| {
                view.iter().try_for_each(|blob| db.put_blob(blob))?;
                let caught_up = if view == content { now } else { start.caught_up };
                let unread = unread.clone().filter(|_| view.is_some());
                db.set_base(
                    actor.thread,
                    path,
                    &Base { version: view.as_ref().map(|blob| blob.version), caught_up, unread },
                    now,
                )
            })
        })?;
        let mut lines = Vec::new();
        for draft in drafts.values() {
            lines.push(report::written(store, &self.seen, actor, draft)?);
        }
        if let Some(first) = landed.changes.first() {
            let mut replacements = store.read(|db| db.replacements_by(actor.thread, first.id))?;
            replacements
                .retain(|replacement| !replacement.was_seen && replacement.writers == [actor.author()]);
            lines.extend(on_replacements(&replacements));
        }
        let unsaved = landed.unsaved.iter();
        lines.extend(unsaved.map(|path| {
            format!(
                "{path} is changed in the user's editor but not saved, so commands still see the old text."
            )
        }));
        Ok(lines.join("\n"))
    }
}
