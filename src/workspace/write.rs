//! The checked write: decides what an agent's edits do to files that may have moved on.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::commit::{Miss, Write, retry};
use super::draft::Draft;
use super::ledger::Ledger;
use super::refuse::refuse;
use super::text::Edit;
use super::{Actor, Workspace, conflict, report};
use crate::protocol::{Cause, Error, ErrorKind, Result};

pub struct FileEdit {
    pub path: String,
    pub edit: Edit,
    pub move_to: Option<String>,
}

impl Workspace {
    /// Applies all the edits or none. Both the result and the error are written for the model.
    pub fn write(&self, actor: &Actor, edits: &[FileEdit]) -> Result<String> {
        let ledger = self.lock()?;
        retry(|| {
            let mut drafts = ledger.draft(actor, edits)?;
            if drafts.values().all(|draft| draft.clash.is_none()) {
                match ledger.land(actor, &drafts) {
                    Err(Miss::Declined(path)) => drafts.entry(path).and_modify(Draft::set_aside),
                    outcome => return outcome,
                };
            }
            Err(ErrorKind::Conflict.because(ledger.write(|db| refuse(db, actor, &drafts))?).into())
        })
    }
}

impl Ledger<'_> {
    fn draft(&self, actor: &Actor, edits: &[FileEdit]) -> Result<BTreeMap<String, Draft>> {
        let mut drafts = BTreeMap::new();
        for FileEdit { path, edit, move_to } in edits {
            if (matches!(edit, Edit::Delete) || move_to.is_some())
                && self.workspace.root.join(path).is_symlink()
            {
                return Err(Error::file(path, "is a symlink: delete or move it with a command"));
            }
            let mut source = self.take_draft(actor, &mut drafts, path)?;
            if let Edit::Whole { text, .. } = edit {
                self.check_unread(actor, &source, text)?;
            }
            source.apply(edit)?;
            if let Some(target) = move_to
                && source.clash.is_none()
                && self.workspace.resolve(target)? != source.present.path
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
        let path = self.workspace.resolve_for_write(path)?;
        if let Some(draft) = drafts.remove(&path) {
            return Ok(draft);
        }
        actor.scope.check(&path)?;
        let present = self.present_to(actor, &path)?;
        let start = self.view(actor, &present)?;
        let (mut deleted, mut mode) = (None, present.mode);
        if present.content.is_none()
            && let Some(last) = self.read(|db| db.latest_change(&path))?
            && last.change.authors.iter().any(|author| author.thread() == Some(actor.thread))
        {
            (deleted, mode) = (self.content(last.change.before).unwrap_or_default(), last.mode);
        }
        let is_known = start.is_known || self.is_reading(actor, &path);
        let (content, view) = (present.content.clone(), start.content.clone());
        Ok(Draft { present, start, content, view, is_known, mode, deleted, moved_from: None, clash: None })
    }

    fn land(&self, actor: &Actor, drafts: &BTreeMap<String, Draft>) -> Result<String, Miss> {
        let write = |draft: &Draft| Write {
            present: draft.present.clone(),
            after: draft.content.clone(),
            mode: draft.mode,
        };
        let mut report = String::new();
        let landed = self.commit(
            &drafts.values().map(write).collect::<Vec<_>>(),
            &actor.author(),
            Cause::Tool,
            |db, _| {
                for (path, draft) in drafts {
                    report += &report::written(db, actor, draft)?;
                    let was_informed = draft.start.content == draft.present.content;
                    conflict::close_retried(
                        db,
                        actor.thread,
                        path,
                        [&draft.present.content, &draft.content].map(Option::as_ref),
                        was_informed,
                    )?;
                    draft.start.move_to(db, actor, path, draft.view.as_ref(), draft.content.as_ref())?;
                    if let Some(source) = &draft.moved_from {
                        let unread = db.unread_lines(actor.thread, source)?;
                        db.set_unread_lines(actor.thread, path, unread.as_ref())?;
                    }
                }
                Ok(())
            },
        )?;
        for path in landed.unsaved {
            let _ = writeln!(
                report,
                "{path} is changed in the user's editor but not saved, so commands still see the old text."
            );
        }
        Ok(report.trim_end().into())
    }
}
