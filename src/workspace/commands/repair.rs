//! Work that a command merely dropped is merged back. Work that it wrote over stays overwritten, and
//! a conflict keeps it.

use super::check::{Check, Span};
use super::{RunningCommand, git};
use crate::protocol::{Author, Cause, Change, Event, Result};
use crate::store::{Base, Blob, ChangeFilter, StoredChange};
use crate::workspace::commit::{Miss, Write, retry};
use crate::workspace::text::{self, Losses, Side, before_mend};
use crate::workspace::versions::{as_base, changed_lines, merge_files, texts};
use crate::workspace::{blame, conflict};

/// The written file with lost work put back.
pub(super) struct Repair {
    /// With what was dropped.
    merged_back: Option<Blob>,
    /// With what was overwritten too.
    restored: Option<Blob>,
    victims: Vec<Author>,
}

/// The sign that a command worked from a file that a rival had emptied and not yet filled again: what
/// it wrote is shorter and lacks the last line that its agent knew the file to have. It may lack any other by accident too.
fn is_cut_short(view: &str, file: &str, written: &str) -> bool {
    let has = |text: &str, line| text.lines().any(|other| other == line);
    let last = view.lines().rfind(|line| line.contains(char::is_alphanumeric));
    written.lines().count() < view.lines().count()
        && last.is_some_and(|last| has(file, last) && !has(written, last))
}

impl Check<'_> {
    /// `None` if the command lost nobody's work.
    pub fn repair(&mut self, span: &Span, base: Base) -> Result<Option<Repair>> {
        let (change, thread) = (&span.change, self.command.plan.actor.thread);
        let is_other = |author: &Author| author.thread() != Some(thread);
        let (view, unseen) = match self.committed_versions(span)? {
            // Every uncommitted line counts when git does the discarding, and no committed one does.
            Some(committed) => {
                let before = self.content(change.before)?;
                if committed.iter().any(|version| git::is_same(version.as_ref(), before.as_ref())) {
                    return Ok(None);
                }
                let committed = committed.into_iter().next().flatten();
                self.ledger.read(|db| {
                    let mut changes = git::uncommitted(db, &span.source, committed.as_ref())?;
                    changes.retain(|stored| stored.change.id < change.id);
                    Ok((git::with_own_work(db, thread, committed, &changes)?, changes))
                })?
            }
            None => {
                let mut changes =
                    self.ledger.read(|db| db.changes(ChangeFilter::Since(&span.source, base.caught_up)))?;
                changes.retain(|stored| stored.change.id < change.id);
                let is_unchecked = |author: &Author| matches!(author, Author::Agent { item_id, .. } if self.ledger.workspace.commands.running.contains_key(item_id));
                let by_own_job = changes.iter().flat_map(|stored| &stored.change.authors).any(is_unchecked);
                changes.retain(|stored| stored.change.authors.iter().any(is_other));
                // The base may lack work whose changes were pruned, or were made under another name.
                if changes.is_empty() && (by_own_job || base.version == change.before) {
                    return Ok(None);
                }
                let mut view = self.content(base.version).unwrap_or_default();
                // The command may have read the file while work was missing from it that has since been put back.
                for StoredChange { change: mend, .. } in changes.iter().rev() {
                    if mend.cause == Cause::MergeBack && mend.id > self.command.began {
                        let (mended, raw) = (self.content(mend.after)?, self.content(mend.before)?);
                        view = match texts([view.as_ref(), raw.as_ref(), mended.as_ref()]) {
                            Some([known, raw, mended]) if view.is_some() => {
                                Some(as_base(&known, before_mend(&known.body, &raw.body, &mended.body)))
                            }
                            _ => view,
                        };
                    }
                }
                (view, changes)
            }
        };
        let (before, after) = (self.content(change.before)?, self.content(change.after)?);
        let had_rival = unseen.iter().any(|StoredChange { change, .. }| {
            change.id > self.command.began && matches!(change.cause, Cause::Command | Cause::Write)
        });
        let (merged_back, restored) = match texts([view.as_ref(), before.as_ref(), after.as_ref()]) {
            _ if git::is_same(view.as_ref(), before.as_ref()) || before == after => return Ok(None),
            _ if after.is_none() || after == view => (before.clone(), before),
            Some([view, whole, written]) => {
                let is_typed = text::is_typed(written.body.lines(), &self.command.plan.text);
                let Losses { merged_back, restored } = match is_typed {
                    true => Losses::of_typed(&view.body, &whole.body, &written.body),
                    false if had_rival && is_cut_short(&view.body, &whole.body, &written.body) => {
                        Losses { merged_back: written.body.clone(), restored: whole.body }
                    }
                    false => Losses::find(&view.body, &whole.body, &written.body),
                };
                let file =
                    |body| if body == written.body { after.clone() } else { Some(as_base(&written, body)) };
                (file(merged_back), file(restored))
            }
            None => (after.clone(), before),
        };
        if restored == after {
            return Ok(None);
        }
        let mut unseen: Vec<Change> = unseen.into_iter().rev().map(|stored| stored.change).collect();
        unseen.iter_mut().for_each(|change| change.authors.retain(is_other));
        unseen.retain(|change| !change.authors.is_empty());
        let lost = changed_lines(restored.as_ref(), after.as_ref());
        let mut victims =
            self.ledger.read(|db| Ok(blame::likely_authors(db, &unseen, restored.as_ref(), &lost)))?;
        victims.extend(victims.is_empty().then_some(Author::User));
        Ok(Some(Repair { merged_back, restored, victims }))
    }

    /// The file's committed versions, oldest first, if it was git that wrote it.
    fn committed_versions(&mut self, span: &Span) -> Result<Option<Vec<Option<Blob>>>> {
        let RunningCommand { plan, git: start, .. } = self.command;
        let root = &self.ledger.workspace.root;
        let may_be_git = if plan.is_supervised {
            self.command.was_written_by_git(&span.source)
        } else {
            plan.runs_git_discard || start.has_index_changed(root)
        };
        if !may_be_git {
            return Ok(None);
        }
        // Unsupervised, the sign of git is a file that ends up as it is committed.
        if !plan.is_supervised {
            let (latest, written) = (
                self.commits.versions(&root.join(&span.change.path)).pop(),
                self.content(span.change.after)?,
            );
            if !latest.is_some_and(|latest| git::is_same(latest.as_ref(), written.as_ref())) {
                return Ok(None);
            }
        }
        Ok(Some(self.commits.versions(&root.join(&span.source))).filter(|committed| !committed.is_empty()))
    }

    pub fn mend(&mut self, span: &Span, Repair { merged_back, restored, victims }: Repair) -> Result<()> {
        let (ledger, Change { path, authors, .. }) = (self.ledger, &span.change);
        let (written, names) = (self.content(span.change.after)?, Author::names(&victims, " and "));
        // With several candidates, nothing is written on a guess.
        if merged_back != written
            && authors.len() == 1
            && self.merge_back(path, written.as_ref(), merged_back.as_ref())?
        {
            self.notes.push(format!(
                "The command dropped work by {names} in {path}, and it was put back. Read the file again."
            ));
            if victims.iter().any(|victim| victim.thread().is_none()) {
                ledger.workspace.outbox.emit(Event::warning(format!(
                    "A command of {} dropped your work in {path}. It was put back.",
                    authors[0]
                )));
            }
            if restored == merged_back {
                return Ok(());
            }
        }
        let present = ledger.present(path)?.content;
        let wanted =
            merge_files(path, [written.as_ref(), present.as_ref(), restored.as_ref()], Some(Side::Proposed))?
                .flatten();
        let Some(wanted) = wanted.filter(|wanted| Some(wanted) != present.as_ref()) else { return Ok(()) };
        let conflict = ledger.write(|db| {
            conflict::set_aside(db, path, victims[0].clone(), authors, present.as_ref(), &wanted)
        })?;
        self.notes.push(format!("Work by {names} in {path} was overwritten during the command. Conflict {} keeps it: put it back unless replacing it was the task.", conflict.id));
        Ok(())
    }

    /// Merges the command's write into the file's buffer, if the user has unsaved typing there.
    pub fn catch_up_buffer(&mut self, Change { path, authors, .. }: &Change) -> Result<()> {
        let ledger = self.ledger;
        if ledger.workspace.buffer(path).is_none() {
            return Ok(());
        }
        let conflict = retry(|| {
            let present = ledger.present(path)?;
            let Some(buffer) = &present.buffer else { return Ok(None) };
            if buffer.includes == present.disk {
                match ledger.commit(
                    &[Write::new(present.clone(), present.content.clone())],
                    &authors[0],
                    Cause::Command,
                    |_, _| Ok(()),
                ) {
                    Err(Miss::Declined(_)) => {}
                    landed => return landed.map(|_| None),
                }
            }
            let typed = Blob::new(buffer.text.clone());
            let wanted = merge_files(
                path,
                [buffer.includes.as_ref(), present.content.as_ref(), present.disk.as_ref()],
                Some(Side::Proposed),
            )?;
            let Some(wanted) = wanted.flatten() else { return Ok(None) };
            Ok(Some(
                ledger
                    .write(|db| {
                        conflict::set_aside(
                            db,
                            path,
                            authors[0].clone(),
                            &[Author::User],
                            Some(&typed),
                            &wanted,
                        )
                    })?
                    .id,
            ))
        })?;
        self.notes.extend(conflict.map(|id| format!("{path} has unsaved changes in the user's editor, and what the command wrote could not be merged into them. Conflict {id} keeps it.")));
        Ok(())
    }

    /// Returns whether it could.
    fn merge_back(&self, path: &str, written: Option<&Blob>, wanted: Option<&Blob>) -> Result<bool> {
        let ledger = self.ledger;
        if ledger.workspace.resolve_for_write(path)? != path {
            return Ok(false);
        }
        retry(|| {
            let present = ledger.present(path)?;
            let Some(merged) = merge_files(path, [written, present.content.as_ref(), wanted], None)? else {
                return Ok(false);
            };
            match ledger.commit(
                &[ledger.write_back(present, merged)?],
                &self.command.plan.actor.author(),
                Cause::MergeBack,
                |_, _| Ok(()),
            ) {
                Err(Miss::Declined(_)) => Ok(false),
                landed => landed.map(|_| true),
            }
        })
    }
}
