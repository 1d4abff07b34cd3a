//! Checks a command's writes against the work of others that it had not seen.

use std::collections::HashMap;

use super::RunningCommand;
use super::bases::Bases;
use super::git::Commits;
use super::renames::follow_renames;
use super::spans::{Span, spans};
use super::uncommitted::Survey;
use crate::protocol::{Author, Change, ChangeId, ErrorKind, Event, Result};
use crate::store::ChangeFilter;
use crate::workspace::ledger::Ledger;
use crate::workspace::{conflict, disk};

const MAX_NOTES: usize = 20;

pub(super) struct Check<'a> {
    pub ledger: &'a Ledger<'a>,
    pub command: &'a RunningCommand,
    pub survey: Survey<'a>,
    pub notes: Vec<String>,
}

/// How far a command's changes have been checked.
pub(super) struct Checked {
    all: ChangeId,
    /// The files that were checked further, and what that found.
    early: HashMap<String, ChangeId>,
    notes: Vec<String>,
}

impl Checked {
    pub fn up_to(all: ChangeId) -> Self {
        Self { all, early: HashMap::new(), notes: Vec::new() }
    }
}

impl Ledger<'_> {
    /// Returns notes for the command's agent. What a failure leaves unchecked is checked by the next call.
    pub(super) fn check(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let mut checked = command.checked.lock();
        let mut changes = self.read(|db| db.changes_after(checked.all, usize::MAX >> 1))?;
        let up_to = changes.last().map_or(checked.all, |last| last.id);
        changes.retain(|change| checked.early.get(&change.path).is_none_or(|&done| change.id > done));
        // Writes that the user may have made are left to the rule for outside writes, unless it claimed the path
        // or they were recorded late.
        if !command.is_overdue() {
            let claimed = command.claimed.lock();
            changes.retain(|change| {
                !change.authors.contains(&Author::External) || claimed.contains_key(&change.path)
            });
        }
        let found = self.check_changes(command, changes, |path| _ = checked.early.insert(path, up_to))?;
        let mut notes = std::mem::replace(&mut *checked, Checked::up_to(up_to)).notes;
        notes.extend(found);
        let more = notes.split_off(notes.len().min(MAX_NOTES)).len();
        notes.extend((more > 0).then(|| format!("The like holds for {more} more files.")));
        Ok(notes)
    }

    /// Checks one file now, and keeps the notes for the next full check. Returns whether there was a write to check.
    pub(super) fn check_early(&self, command: &RunningCommand, path: &str) -> Result<bool> {
        let mut checked = command.checked.lock();
        let done = checked.early.get(path).copied().unwrap_or(checked.all);
        let changes = self.read(|db| db.changes(ChangeFilter::Since(path, done)))?;
        // A new file has dropped nothing, and may be one half of a rename.
        if changes.first().is_some_and(|first| first.change.before.is_none())
            || disk::is_being_written(&self.workspace.root.join(path))
        {
            return Ok(false);
        }
        let Some(last) = changes.last().map(|last| last.change.id) else { return Ok(false) };
        let (author, changes) =
            (command.plan.actor.author(), changes.into_iter().map(|stored| stored.change));
        let own = Vec::from_iter(changes.filter(|change| change.authors.contains(&author)));
        let has_written = !own.is_empty();
        let notes = self.check_changes(command, own, drop)?;
        checked.early.insert(path.into(), last);
        checked.notes.extend(notes);
        Ok(has_written)
    }

    /// A file may be checked again until its base has moved, which `on_moved` is told of.
    pub(super) fn check_changes(
        &self,
        command: &RunningCommand,
        changes: Vec<Change>,
        on_moved: impl FnMut(String),
    ) -> Result<Vec<String>> {
        let (actor, spans) = (&command.plan.actor, spans(changes, &command.plan.actor.author()));
        let survey = Survey::new(self.workspace, actor.thread, Commits::since(&command.git));
        let mut check = Check { ledger: self, command, survey, notes: Vec::new() };
        check.warn(&spans);
        // A job is checked against its own bases, and its agent's follow along.
        if command.plan.is_background {
            let mut bases = Bases::new(self, command, actor.thread);
            for span in &follow_renames(spans.clone(), &mut bases)? {
                bases.behind(span)?.map_or(Ok(()), |base| bases.take_in(span, base))?;
            }
            bases.store(drop)?;
        }
        let mut bases = Bases::new(self, command, command.plan.bases());
        for span in &follow_renames(spans, &mut bases)? {
            if let Err(cause) =
                check.span(span, &mut bases).and_then(|()| check.catch_up_buffer(&span.change))
            {
                if cause.kind == ErrorKind::Storage {
                    return Err(cause);
                }
                let path = &span.change.path;
                check.notes.push(format!("{path} could not be checked against others' work: {cause}"));
            }
        }
        bases.store(on_moved).map(|()| check.notes)
    }
}

impl Check<'_> {
    fn warn(&mut self, spans: &[Span]) {
        let (plan, workspace) = (&self.command.plan, self.ledger.workspace);
        let is_stray = |Change { path, authors, .. }: &Change| {
            authors.len() == 1 && plan.actor.scope.check(path).is_err() && !workspace.is_ignored(path, false)
        };
        self.tell_both(
            spans,
            is_stray,
            "wrote outside its write scope",
            "Take that back, or tell your parent.",
        );
        let is_shared = |change: &Change| plan.is_supervised && change.authors.len() > 1;
        self.tell_both(
            spans,
            is_shared,
            "and another program may have written over each other in",
            "Read that again.",
        );
    }

    /// Tells the user and the agent what the command did to the files that are `picked`, if there are any.
    fn tell_both(&mut self, spans: &[Span], picked: impl Fn(&Change) -> bool, what: &str, advice: &str) {
        let changes = spans.iter().map(|span| &span.change).filter(|change| picked(change));
        let paths: Vec<&str> = changes.map(|change| change.path.as_str()).take(MAX_NOTES).collect();
        if !paths.is_empty() {
            let note = format!("A command of {} {what}: {}.", self.command.plan.actor.path, paths.join(", "));
            self.ledger.workspace.outbox.emit(Event::warning(&note));
            self.notes.push(format!("{note} {advice}"));
        }
    }

    fn span(&mut self, span: &Span, bases: &mut Bases) -> Result<()> {
        let Change { path, before, authors, .. } = &span.change;
        let Some(base) = bases.behind(span)? else { return Ok(()) };
        let loss = if before.is_some() { self.loss(span, base)? } else { None };
        bases.take_in(span, base)?;
        if loss.is_some() && authors.len() == 1 && self.command.plan.is_background {
            bases.start_over(span, base);
        }
        if before.is_none() && base.version.is_some() && span.source == *path {
            self.notes.push(format!(
                "{path} had been deleted or moved since you read it, and the command made it again."
            ));
        }
        let is_exempt = || {
            before.is_some_and(|before| self.command.plan.discardable.get(&span.source) == Some(&before))
                || self.ledger.workspace.is_ignored(path, false)
        };
        match loss.filter(|_| !is_exempt()) {
            Some(loss) => self.mend(span, loss),
            None if authors.len() == 1 => self.close_answered(&span.change),
            None => Ok(()),
        }
    }

    /// Only a write that stands answers a conflict: a merge-back could take its lines out again.
    fn close_answered(&self, Change { path, before, after, .. }: &Change) -> Result<()> {
        if self.ledger.read(|db| db.conflicts_in(path))?.is_empty() {
            return Ok(());
        }
        let (thread, files) =
            (self.command.plan.actor.thread, [self.ledger.content(*before)?, self.ledger.content(*after)?]);
        self.ledger.write(|db| {
            conflict::close_taken(db, path, *after)?;
            conflict::close_retried(db, thread, path, files.each_ref().map(Option::as_ref), false)
        })
    }
}
