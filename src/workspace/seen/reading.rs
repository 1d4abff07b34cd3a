//! A read moves an agent's base by the lines that it is shown.
//!
//! The base moves only once all calls of the response are over and stored. The model wrote those calls
//! without seeing the lines, and after a crash it never will.

use std::ops::Range;

use super::Seen;
use super::view::{View, unread_lines};
use crate::protocol::{Cause, ChangeId, LineRange, Result};
use crate::store::{Base, Blob, ChangeFilter, Store, StoredChange, UnreadLines};
use crate::workspace::actor::Actor;
use crate::workspace::text::{self, Text};
use crate::workspace::versions::{Content, Merging, as_base, merge_files, text_of};

/// A read that has yet to move a base.
pub(super) struct Reading {
    path: String,
    /// The base at the time, and what the read makes of it.
    view: View,
    vouched: Option<Blob>,
    file: Option<Blob>,
    shown: Range<usize>,
    /// The ledger's last change before the file was read.
    at: ChangeId,
}

impl Seen {
    /// Notes that an agent is shown these lines of `file`, which has the text `current`.
    pub(in crate::workspace) fn note_read(
        &self,
        actor: &Actor,
        path: &str,
        view: View,
        (file, current): (Option<Blob>, &Text),
        shown: Range<usize>,
    ) -> Result<()> {
        let vouched = if view.content == file || shown == (0..current.body.lines().count()) {
            file.clone()
        } else {
            let known = text_of(path, view.content.as_ref()).unwrap_or_default();
            Some(as_base(current, text::vouch(&known.body, &current.body, std::slice::from_ref(&shown))))
        };
        let at = self.store.read(|db| db.last_change_to(path, file.as_ref().map(|blob| blob.version)))?;
        let reading = Reading { path: path.into(), view, vouched, file, shown, at };
        self.turns.entry(actor.turn).and_modify(|response| response.readings.push(reading));
        Ok(())
    }

    /// Whether the response under way has read the file.
    pub(in crate::workspace) fn is_reading(&self, actor: &Actor, path: &str) -> bool {
        self.turns
            .get(&actor.turn)
            .is_some_and(|response| response.readings.iter().any(|reading| reading.path == path))
    }

    /// Moves the agent's bases by what the calls of its last response have shown it.
    pub fn take_in_readings(&self, actor: &Actor) -> Result<()> {
        let readings =
            self.turns.get_mut(&actor.turn).map(|mut response| std::mem::take(&mut response.readings));
        readings.unwrap_or_default().iter().try_for_each(|reading| reading.take_in(&self.store, actor))
    }
}

impl Reading {
    fn take_in(&self, store: &Store, actor: &Actor) -> Result<()> {
        let stored = store.read(|db| db.base(actor.thread, &self.path))?;
        let Some((content, caught_up)) = self.moved_base(store, actor, stored.as_ref())? else {
            return Ok(());
        };
        let unread = self.still_unread(store, stored.as_ref())?;
        let base = Base { version: content.as_ref().map(|blob| blob.version), caught_up, unread };
        store.write(|db| {
            content
                .iter()
                .chain(self.file.iter().filter(|_| base.unread.is_some()))
                .try_for_each(|blob| db.put_blob(blob))?;
            db.set_base(actor.thread, &self.path, &base, self.at.max(caught_up))
        })
    }

    /// Later calls of the response may have moved the base meanwhile. `None` if that clashes with the read.
    fn moved_base(
        &self,
        store: &Store,
        actor: &Actor,
        stored: Option<&Base>,
    ) -> Result<Option<(Option<Blob>, ChangeId)>> {
        let Self { path, view, vouched, .. } = self;
        let since = store.read(|db| db.changes(ChangeFilter::Since(path, self.at)))?;
        let is_own_edit = |StoredChange { change, .. }: &StoredChange| {
            change.cause == Cause::Tool && change.authors[0].thread() == Some(actor.thread)
        };
        if let Some(last) = since.last().filter(|_| *vouched == self.file && since.iter().all(is_own_edit)) {
            return Ok(Some((store.content(last.change.after)?, last.change.id)));
        }
        let (latest, caught_up) = match stored {
            Some(base) if base.version != view.content.as_ref().map(|blob| blob.version) => {
                (store.content(base.version)?, base.caught_up)
            }
            _ => (view.content.clone(), view.caught_up),
        };
        let merged =
            merge_files(path, [&view.content, &latest, vouched].map(Option::as_ref), Merging::Lenient);
        let caught_up = if *vouched == self.file { caught_up.max(self.at) } else { caught_up };
        Ok(merged.ok().flatten().map(|content| (content, caught_up)))
    }

    fn still_unread(&self, store: &Store, stored: Option<&Base>) -> Result<Option<UnreadLines>> {
        let Some(blob) = &self.file else { return Ok(None) };
        let file = Content::of(self.file.clone());
        let was_unread = match stored {
            Some(base) => unread_lines(store, base.unread.as_ref(), &file)?,
            None => vec![true; file.lines().len()],
        };
        // A line too long to show whole can never be shown better.
        let shown = self.shown.start..self.shown.end.max(self.shown.start + 1);
        let unread =
            Vec::from_iter((0..was_unread.len()).filter(|line| was_unread[*line] && !shown.contains(line)));
        let runs = unread.chunk_by(|a, b| a + 1 == *b);
        let lines = Vec::from_iter(runs.map(|run| LineRange { start: run[0], end: run[0] + run.len() }));
        Ok((!lines.is_empty()).then_some(UnreadLines { of: blob.version, lines }))
    }
}
