//! Commands write first and are checked afterwards.
//!
//! Each write is judged by itself, and what is still missing is repaired when the command ends. A job's writes
//! are repaired as they settle.

mod at_risk;
mod notes;
mod pause;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::at_risk::AtRisk;
pub(super) use self::notes::on_replacements;
pub use self::pause::Pauses;
use super::actor::Actor;
use super::files::Files;
use super::folder::git::Moment;
use super::writers::{CommandPlan, RunningCommand, Stage};
use crate::protocol::{Cause, Change, ItemId, Replacement, Result};
use crate::store::{CommandRecord, Repair};

pub struct Commands {
    files: Arc<Files>,
    /// Held while waiting for a claim, so that its holder cannot renew it for ever.
    turnstile: Mutex<()>,
}

impl Commands {
    pub(super) fn new(files: Arc<Files>) -> Self {
        Self { files, turnstile: Mutex::default() }
    }

    /// Records every earlier write first.
    pub fn begin(&self, plan: CommandPlan) -> Result<Arc<RunningCommand>> {
        let ledger = &self.files.ledger;
        self.check_overdue()?;
        self.files.sync()?;
        let (item, began) = (plan.actor.item, ledger.store.read(|db| db.last_change())?);
        // A job may run for hours beside the user, and only this process can tell a supervised command's writes.
        let (is_sole, is_job) = (!plan.is_background && !plan.is_supervised, plan.is_background);
        let record = CommandRecord {
            item,
            author: plan.actor.author(),
            is_sole,
            is_job,
            began,
            discardable: plan.discardable.clone(),
        };
        let command = Arc::new(RunningCommand::new(plan, began, Moment::now(&ledger.folder.root)));
        ledger.writers.running.insert(item, command.clone());
        let stored = ledger.store.write(|db| db.begin_command(&record, &command.plan.text, &command.git));
        stored.inspect_err(|_| drop(ledger.writers.running.remove(&item)))?;
        Ok(command)
    }

    pub fn pauses(self: &Arc<Self>, command: Arc<RunningCommand>) -> Pauses {
        Pauses::new(self.clone(), command)
    }

    /// Checks what a command that is still running has written so far. Returns notes for its agent.
    pub fn check(&self, command: &RunningCommand) -> Result<Vec<String>> {
        self.files.sync()?;
        self.settle(command, |_| true)?;
        self.report(command)
    }

    /// If this fails the command is overdue, and is checked once that works again.
    pub fn end(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let put_off = |stage| {
            *command.stage.lock() = stage;
            self.files.ledger.signals.stir();
        };
        let synced = self.files.sync().inspect_err(|_| put_off(Stage::Unrecorded));
        self.files.ledger.writers.claims.release(command.plan.actor.item);
        synced?;
        self.finish(command).inspect_err(|_| put_off(Stage::Unchecked))
    }

    fn finish(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let (item, mut notes) = (command.plan.actor.item, Vec::new());
        loop {
            self.settle(command, |_| true)?;
            notes.extend(self.report(command)?);
            if self.forget(item)? {
                self.files.ledger.writers.running.remove(&item);
                return Ok(notes);
            }
        }
    }

    /// Returns false, and keeps the command, if another of its writes has been recorded since its last check.
    fn forget(&self, item: ItemId) -> Result<bool> {
        self.files.ledger.lock()?.write(|db| {
            let is_done =
                !db.has_unjudged(item)? && !db.has_held_replacements(item)? && db.repairs(item)?.is_empty();
            if is_done { db.end_command(item).map(|()| true) } else { Ok(false) }
        })
    }

    /// Judges a command's recorded writes, makes the repairs that are due, and keeps what its agent is to hear.
    fn settle(&self, command: &RunningCommand, is_due: impl Fn(&Repair) -> bool) -> Result<()> {
        let mut untold = command.untold.lock();
        let (notes, replacements) = self.repair(command.plan.actor.item, is_due)?;
        untold.notes.extend(notes);
        untold.replacements.extend(replacements.into_iter().filter(|replacement| !replacement.was_seen));
        // A job that nobody looks at must not grow without end. The ledger keeps them all.
        let (extra_notes, extra_replacements) = (
            untold.notes.len().saturating_sub(notes::MAX_NOTES),
            untold.replacements.len().saturating_sub(10_000),
        );
        untold.notes.drain(..extra_notes);
        untold.replacements.drain(..extra_replacements);
        Ok(())
    }

    /// Returns notes on the repairs, and the replacements that stand.
    fn repair(
        &self,
        item: ItemId,
        is_due: impl Fn(&Repair) -> bool,
    ) -> Result<(Vec<String>, Vec<Replacement>)> {
        let ledger = &self.files.ledger;
        self.files.judge.command(item)?;
        let mut done = Vec::new();
        for repair in ledger.store.read(|db| db.repairs(item))?.into_iter().filter(is_due) {
            done.push((self.files.repair(&repair)?, repair));
        }
        let released = match ledger.store.read(|db| db.has_held_replacements(item))? {
            true => ledger.lock()?.write(|db| db.release_replacements(item))?,
            false => Vec::new(),
        };
        Ok((notes::on_repairs(&done, &ledger.outbox), released))
    }

    /// Carries a command's writes since its last report into unsaved buffers, and returns all notes for its agent.
    fn report(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let (ledger, author, mut untold) =
            (&self.files.ledger, command.plan.actor.author(), command.untold.lock());
        let mut changes = ledger.store.read(|db| db.changes_after(untold.since, usize::MAX >> 1))?;
        let last = changes.last().map_or(untold.since, |last| last.id);
        changes.retain(|change| change.cause != Cause::MergeBack && change.authors.contains(&author));
        let is_surely_own = |change: &&Change| {
            command.plan.is_supervised || change.authors.iter().all(|author| author.thread().is_some())
        };
        for path in BTreeSet::from_iter(changes.iter().filter(is_surely_own).map(|change| &change.path)) {
            if ledger.buffers.shown(path).is_some()
                && let Some(id) = self.files.catch_up_buffer(path, &author)?
            {
                untold.notes.push(notes::on_unmerged_buffer(path, id));
            }
        }
        untold.since = last;
        let mut notes = notes::on_changes(command, &changes, ledger);
        notes.append(&mut untold.notes);
        notes.extend(notes::on_replacements(&std::mem::take(&mut untold.replacements)));
        Ok(notes)
    }

    /// Repairs what an agent's own jobs and overdue commands did to these files, so that it does not take that
    /// for their true state.
    pub(super) fn check_own(&self, actor: &Actor, paths: &[String]) -> Result<()> {
        for command in self.files.ledger.writers.those(|command| command.plan.actor.thread == actor.thread) {
            paths.iter().for_each(|path| drop(self.files.present(path)));
            self.settle(&command, |repair| paths.contains(&repair.path))?;
        }
        Ok(())
    }

    /// Checks the commands that no agent is waiting for: jobs, and those that a failure or a crash left unchecked.
    pub(super) fn check_unattended(&self) -> Result<()> {
        self.check_orphans()?;
        self.check_overdue()?;
        // A hook may set work aside with git, and bring it back a moment later.
        let jobs = self.files.ledger.writers.those(|command| command.plan.is_background);
        jobs.iter().try_for_each(|job| self.settle(job, |repair| !repair.terms.is_discard))
    }

    /// Checks the commands of this process whose check failed when they ended, as on a full disk.
    fn check_overdue(&self) -> Result<()> {
        let overdue = self.files.ledger.writers.those(RunningCommand::is_overdue);
        if !overdue.is_empty() {
            self.files.sync()?;
        }
        overdue.iter().for_each(|command| *command.stage.lock() = Stage::Unchecked);
        for command in overdue {
            let notes = self.finish(&command)?;
            tracing::info!(author = %command.plan.actor.path, ?notes, "checked an overdue command");
        }
        Ok(())
    }

    pub(super) fn has_orphans(&self) -> Result<bool> {
        Ok(!self.files.ledger.store.read(|db| db.commands(false))?.is_empty())
    }

    /// Checks the commands of a process that died before it could.
    pub(super) fn check_orphans(&self) -> Result<()> {
        for CommandRecord { item, author, .. } in self.files.ledger.store.read(|db| db.commands(false))? {
            let (notes, _) = self.repair(item, |_| true)?;
            tracing::info!(%author, ?notes, "checked a command that a crash cut short");
            self.forget(item)?;
        }
        Ok(())
    }
}
