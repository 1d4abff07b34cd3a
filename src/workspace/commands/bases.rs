//! What was known of each file when a command wrote it, and how that write moves it.

use std::collections::HashMap;

use super::RunningCommand;
use super::spans::Span;
use crate::protocol::{Change, ChangeId, Result, ThreadId, Version};
use crate::store::Base;
use crate::workspace::ledger::Ledger;
use crate::workspace::text;
use crate::workspace::versions::{as_base, texts};

const BASES_PER_TRANSACTION: usize = 512;

/// The bases of a command's agent, or those of a job.
pub(super) struct Bases<'a> {
    pub ledger: &'a Ledger<'a>,
    pub command: &'a RunningCommand,
    owner: ThreadId,
    /// Stored together at the end.
    moved: HashMap<String, Base>,
}

impl<'a> Bases<'a> {
    pub fn new(ledger: &'a Ledger<'a>, command: &'a RunningCommand, owner: ThreadId) -> Self {
        Self { ledger, command, owner, moved: HashMap::new() }
    }

    /// The base when the command wrote: the stored one, or else the file at the start of the turn.
    pub fn at(&self, Span { change, source, .. }: &Span) -> Result<Base> {
        if let Some(base) = self.moved.get(source) {
            return Ok(*base);
        }
        self.ledger.read(|db| {
            if let Some(base) = db.base(self.owner, source)? {
                return Ok(base);
            }
            let first = db.first_change_since(source, self.command.plan.actor.turn_started)?;
            let first = first.as_ref().filter(|first| first.id < change.id).unwrap_or(change);
            Ok(Base { version: first.before, caught_up: ChangeId(first.id.0 - 1) })
        })
    }

    /// [`Self::at`], unless the file was read since, or is too large to follow.
    pub fn behind(&self, span: &Span) -> Result<Option<Base>> {
        let is_kept = |version: Option<Version>| {
            version.map_or(Ok(true), |version| self.ledger.read(|db| db.has_blob(version)))
        };
        let base = self.at(span)?;
        let is_behind =
            base.caught_up < span.last && is_kept(span.change.before)? && is_kept(span.change.after)?;
        Ok(is_behind.then_some(base))
    }

    /// Notes that the file is no longer at its old path.
    pub fn forget(&mut self, span: &Span) {
        self.moved.insert(span.source.clone(), Base { version: None, caught_up: span.last });
    }

    /// What the command wrote becomes part of the base, if nobody else may have written it.
    pub fn take_in(&mut self, span: &Span, base: Base) -> Result<()> {
        let (ledger, Change { path, before, after, authors, .. }) = (self.ledger, &span.change);
        if authors.len() > 1 {
            return Ok(());
        }
        let caught_up = if base.version == *before { span.last } else { base.caught_up };
        let mut moved = Base { version: *after, caught_up };
        if base.version != *before && before.is_some() && after.is_some() {
            let files = [
                ledger.content(base.version).unwrap_or_default(),
                ledger.content(*before)?,
                ledger.content(*after)?,
            ];
            if let Some([view, before, after]) = texts(files.each_ref().map(Option::as_ref)) {
                let view =
                    text::after_command(&view.body, &before.body, &after.body, &self.command.plan.text);
                let view = as_base(&after, view);
                ledger.write(|db| db.put_blob(&view))?;
                moved.version = Some(view.version);
            }
        }
        self.forget(span);
        self.moved.insert(path.clone(), span.carried.unwrap_or(moved));
        Ok(())
    }

    /// A job that lost work wrote from a copy of its own, so what it wrote is what it knows. Otherwise
    /// each later write would lose the same work again.
    pub fn start_over(&mut self, span: &Span, base: Base) {
        self.moved.insert(span.change.path.clone(), Base { version: span.change.after, ..base });
    }

    /// Also marks the files as checked up to now.
    pub fn store(self, mut on_stored: impl FnMut(String)) -> Result<()> {
        for part in Vec::from_iter(self.moved).chunks(BASES_PER_TRANSACTION) {
            self.ledger.write(|db| {
                let told = db.last_change()?;
                part.iter().try_for_each(|(path, base)| db.set_base(self.owner, path, *base, told))
            })?;
            part.iter().for_each(|(path, _)| on_stored(path.clone()));
        }
        Ok(())
    }
}
