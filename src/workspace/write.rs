//! The checked write: decides what an agent's edits do to files that may have moved on.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::commit::{Miss, Write, retry};
use super::ledger::Ledger;
use super::observe::Present;
use super::read::{View, as_base, rewritten, text_of};
use super::text::{self, Edit, Merge, Text};
use super::{Actor, Workspace, conflict};
use crate::protocol::{Author, Cause, Conflict, ConflictKind, Error, ErrorKind, LineRange, Result};
use crate::store::{Blob, Db};

/// How many lines of another author's work a result shows.
const MAX_SHOWN_LINES: usize = 60;

pub struct FileEdit {
    pub path: String,
    pub edit: Edit,
    pub move_to: Option<String>,
}

/// One file as the edits so far leave it.
struct Draft {
    present: Present,
    /// The agent's base before these edits.
    start: View,
    content: Option<Blob>,
    /// The agent's base after them, which is also what it proposes.
    view: Option<Blob>,
    is_known: bool,
    mode: u32,
    /// What the agent itself last deleted here: creating the file again is a rewrite of that.
    deleted: Option<Blob>,
    /// Set once an edit cannot be merged. Empty when the whole file clashes.
    clash: Option<Vec<LineRange>>,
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
                (target.content, target.view, target.mode, target.is_known) =
                    (source.content.take(), source.view.take(), source.mode, true);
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
        let present = self.present(&path)?;
        let start = self.view(actor, &present)?;
        let (mut deleted, mut mode) = (None, present.mode);
        if present.content.is_none()
            && let Some(last) = self.read(|db| db.latest_change(&path))?
            && last.change.authors.iter().any(|author| author.thread() == Some(actor.thread))
        {
            (deleted, mode) = (self.read(|db| db.content(last.change.before)).unwrap_or_default(), last.mode);
        }
        let (content, view, is_known) = (present.content.clone(), start.content.clone(), start.is_known);
        Ok(Draft { present, start, content, view, is_known, mode, deleted, clash: None })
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
                    report += &draft.describe(db, actor)?;
                    let was_informed = draft.start.content == draft.present.content;
                    conflict::close_retried(
                        db,
                        actor.thread,
                        &draft.present,
                        draft.content.as_ref(),
                        was_informed,
                    )?;
                    draft.start.move_to(db, actor, path, draft.view.as_ref(), draft.content.as_ref())?;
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

impl Draft {
    /// The rows of the write table, in order.
    fn apply(&mut self, edit: &Edit) -> Result<()> {
        let path = &self.present.path.clone();
        let is_whole = matches!(edit, Edit::Whole { .. });
        if is_whole && !self.is_known {
            if let Some(existing) = self.content.as_ref().or(self.present.content.as_ref()) {
                text_of(path, Some(existing))?;
                return Err(Error::file(
                    path,
                    "already exists, and you have not read it: read it first, then write it",
                ));
            }
            self.view = None;
        }
        if !is_whole && self.content.is_none() && self.view.is_none() {
            return Err(Error::file(path, "does not exist; list_files shows what does"));
        }
        if matches!(edit, Edit::Delete) {
            if self.content.is_none() || self.content == self.view {
                self.deleted = self.content.take();
            } else {
                self.clash = Some(Vec::new());
            }
            self.view = None;
            return Ok(());
        }
        self.is_known = true;
        let applied =
            |to: &Text, strict| edit.apply(&to.body, strict).map_err(|cause| Error::file(path, cause));
        if self.content == self.view {
            self.content = Some(
                match (
                    edit,
                    self.content.as_ref().or(self.deleted.as_ref()).map(|file| text_of(path, Some(file))),
                ) {
                    (Edit::Whole { text, .. }, None | Some(Err(_))) => {
                        rewritten(path, &Text::default(), text)?
                    }
                    (_, like) => like
                        .unwrap_or_else(|| Ok(Text::default()))
                        .and_then(|like| rewritten(path, &like, &applied(&like, false)?))?,
                },
            );
            self.view = self.content.clone();
            return Ok(());
        }
        let current = text_of(path, self.content.as_ref())?;
        let known = text_of(path, self.view.as_ref()).unwrap_or_default();
        let direct =
            (!is_whole && self.content.is_some() && self.clash.is_none()).then(|| applied(&current, true));
        if let Some(Ok(edited)) = &direct {
            self.content = Some(rewritten(path, &current, edited)?);
            self.view = Some(as_base(&current, text::after_edit(&known.body, &current.body, edited)));
            return Ok(());
        }
        let proposed =
            applied(&known, false).map_err(|error| direct.and_then(Result::err).unwrap_or(error))?;
        let merge = Merge::new(&known.body, &current.body, &proposed);
        let both_exist = self.content.is_some() && (self.view.is_some() || current.body == proposed);
        match merge.clean().filter(|_| both_exist && self.clash.is_none()) {
            Some(merged) => self.content = Some(rewritten(path, &current, &merged)?),
            None => self.clash = Some(if both_exist { merge.clashes() } else { Vec::new() }),
        }
        self.view = Some(as_base(if self.content.is_some() { &current } else { &known }, proposed));
        Ok(())
    }

    /// Turns a write that the editor declined into a clash with the buffer as it is.
    fn set_aside(&mut self) {
        self.clash = Some(conflict::changed_lines(self.present.content.as_ref(), self.content.as_ref()));
        (self.start.content, self.view) = (self.present.content.clone(), self.content.clone());
    }

    fn describe(&self, db: &Db, actor: &Actor) -> Result<String> {
        let Present { path, content: before, .. } = &self.present;
        let mut report = match (before, &self.content) {
            (before, after) if before == after => format!("{path} already was as you wanted it.\n"),
            (None, _) => format!("Created {path}.\n"),
            (_, None) => format!("Deleted {path}.\n"),
            _ => format!("Updated {path}.\n"),
        };
        if self.start.content != *before
            && before.is_some()
            && let (Ok(known), Ok(current)) =
                (text_of(path, self.start.content.as_ref()), text_of(path, before.as_ref()))
            && known.body != current.body
        {
            let others = Author::names(&self.start.others(db, actor, &self.present)?, " and ");
            let diff = excerpt(text::unified_diff(&known.body, &current.body).lines().map(String::from));
            let _ = write!(
                report,
                "It also has changes by {others} that you have not read. They were kept:\n{diff}"
            );
        }
        Ok(report)
    }
}

/// Stores a conflict for each file that clashes, and tells the model what is in its way.
fn refuse(db: &Db, actor: &Actor, drafts: &BTreeMap<String, Draft>) -> Result<String> {
    let mut report = String::from("nothing was written.\n");
    for (path, Draft { present, start, view, clash, .. }) in drafts {
        let Some(ranges) = clash else { continue };
        let others = start.others(db, actor, present)?;
        let names = Author::names(&others, " and ");
        let sides = [start.content.as_ref(), present.content.as_ref(), view.as_ref()];
        let authors = [actor.author()].into_iter().chain(others).collect();
        let Conflict { id, .. } =
            conflict::open(db, path, ConflictKind::Refused, authors, ranges.clone(), sides)?;
        let _ = match (&start.content, &present.content, view) {
            (known, current, _) if known == current => writeln!(
                report,
                "{path} has unsaved changes in the user's editor, which did not take your edit."
            ),
            (_, None, _) => writeln!(report, "{path} was deleted by {names}."),
            (None, ..) => writeln!(report, "{path} was created by {names}."),
            (_, _, None) => {
                writeln!(report, "{path} was changed by {names} since you saw it, so it was not deleted.")
            }
            _ => {
                let current = text_of(path, present.content.as_ref())?;
                let lines: Vec<&str> = current.body.lines().collect();
                let around = ranges
                    .iter()
                    .flat_map(|range| range.start.saturating_sub(1)..lines.len().min(range.end + 1));
                let shown = excerpt(around.map(|line| format!("{}\t{}", line + 1, lines[line])));
                write!(report, "{path} was changed by {names} on the same lines. They now read:\n{shown}")
            }
        };
        let _ = writeln!(report, "Your version is kept as conflict {id}.");
    }
    Ok(report
        + "Read the file again and redo your edit on top of the other work, or leave the conflict to the user.")
}

fn excerpt(mut lines: impl Iterator<Item = String>) -> String {
    let shown: String = lines.by_ref().take(MAX_SHOWN_LINES).map(|line| format!("{line:.400}\n")).collect();
    if lines.next().is_some() { shown + "[more not shown]\n" } else { shown }
}
