//! Work that a command merely dropped is merged back. A conflict keeps work that it wrote over, and work
//! that cannot be merged back.

use super::check::Check;
use super::loss::Loss;
use super::spans::Span;
use crate::protocol::{Author, Cause, Change, ErrorKind, Event, Result};
use crate::store::Blob;
use crate::workspace::commit::{Miss, Write, retry};
use crate::workspace::conflict;
use crate::workspace::text::Side;
use crate::workspace::versions::merge_files;

/// `None` if the file was in the way. Only a failure of the store, which could keep no conflict either, is an error.
fn unless_obstructed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind == ErrorKind::Storage => Err(cause),
        outcome => Ok(outcome.inspect_err(|cause| tracing::info!(%cause, "work was not merged back")).ok()),
    }
}

impl Check<'_> {
    pub fn mend(&mut self, span: &Span, Loss { merged_back, restored, victims }: Loss) -> Result<()> {
        let (ledger, Change { path, authors, .. }) = (self.ledger, &span.change);
        let (written, names) = (self.ledger.content(span.change.after)?, Author::names(&victims, " and "));
        // With several candidates, nothing is written on a guess.
        if merged_back != written
            && authors.len() == 1
            && unless_obstructed(self.merge_back(path, written.as_ref(), merged_back.as_ref()))? == Some(true)
        {
            let advice = match self.command.plan.is_background {
                true => {
                    "A job counts as knowing what you knew when it began, so remove later work in another way."
                }
                false => "Read the file again.",
            };
            self.notes.push(format!(
                "The command dropped work by {names} in {path}, and it was put back. {advice}"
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
        let present = unless_obstructed(ledger.present(path))?.map_or(written.clone(), |now| now.content);
        let versions = [written.as_ref(), present.as_ref(), restored.as_ref()];
        let wanted = merge_files(path, versions, Some(Side::Proposed)).map_or(restored, Option::flatten);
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
                let write = Write::new(present.clone(), present.content.clone());
                match ledger.commit(&[write], &authors[0], Cause::Command, |_, _| Ok(())) {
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
            let (victim, writers) = (authors[0].clone(), [Author::User]);
            let kept =
                ledger.write(|db| conflict::set_aside(db, path, victim, &writers, Some(&typed), &wanted))?;
            Ok(Some(kept.id))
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
            let (write, author) = (ledger.write_back(present, merged)?, self.command.plan.actor.author());
            match ledger.commit(&[write], &author, Cause::MergeBack, |_, _| Ok(())) {
                Err(Miss::Declined(_)) => Ok(false),
                landed => landed.map(|_| true),
            }
        })
    }
}
