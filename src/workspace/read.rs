//! Reading a file, which moves an agent's base by the lines that it is shown.
//!
//! The base moves only once all calls of the response are over and stored. The model wrote those calls
//! without seeing the lines, and after a crash it never will.

use std::collections::HashSet;
use std::ops::Range;

use super::draft::Draft;
use super::ledger::Ledger;
use super::text::{self, Text};
use super::versions::{as_base, merge_files, moved_ranges, text_of};
use super::view::View;
use super::{Actor, Workspace};
use crate::protocol::{Cause, ChangeId, Error, LineRange, Result, TurnId};
use crate::store::{Base, Blob, ChangeFilter, Db, StoredChange, UnreadLines};

/// A read that has yet to move a base.
pub(super) struct Reading {
    path: String,
    /// The base at the time, and what the read makes of it.
    view: View,
    vouched: Option<Blob>,
    file: Option<Blob>,
    shown: Range<usize>,
    line_count: usize,
    /// The ledger's last change at the time.
    at: ChangeId,
}

pub(super) fn no_such_file(path: &str) -> Error {
    Error::file(path, "does not exist; list_files shows what does")
}

impl Workspace {
    /// `show` picks the lines that the agent gets to see.
    pub fn read<T>(
        &self,
        actor: &Actor,
        path: &str,
        show: impl FnOnce(&Text) -> Result<(T, Range<usize>)>,
    ) -> Result<T> {
        let path = &self.resolve(path)?;
        let ledger = self.lock()?;
        let present = ledger.present_to(actor, path)?;
        let (view, at) = (ledger.view(actor, &present)?, ledger.read(|db| db.last_change())?);
        let (file, current) = (present.content.clone(), text_of(path, present.content.as_ref())?);
        // Having seen that it is gone, the agent may create it again.
        let (output, shown) = match file {
            Some(_) => show(&current).map(|(output, shown)| (Ok(output), shown))?,
            None if view.is_known => (Err(no_such_file(path)), 0..0),
            None => return Err(no_such_file(path)),
        };
        let line_count = current.body.lines().count();
        let vouched = if view.content == file || shown == (0..line_count) {
            file.clone()
        } else {
            let known = text_of(path, view.content.as_ref()).unwrap_or_default();
            Some(as_base(&current, text::vouch(&known.body, &current.body, std::slice::from_ref(&shown))))
        };
        let reading = Reading { path: path.clone(), view, vouched, file, shown, line_count, at };
        self.turns.entry(actor.turn).and_modify(|readings| readings.push(reading));
        output
    }

    pub fn has_readings(&self, turn: TurnId) -> bool {
        self.turns.get(&turn).is_some_and(|readings| !readings.is_empty())
    }

    /// Moves the agent's bases by what the calls of its last response have shown it.
    pub fn take_in_readings(&self, actor: &Actor) -> Result<()> {
        let readings = self.turns.get_mut(&actor.turn).map(|mut readings| std::mem::take(&mut *readings));
        let mut paths = HashSet::new();
        self.lock()?.write(|db| {
            for reading in readings.unwrap_or_default() {
                let is_first = paths.insert(reading.path.clone()) && !reading.view.is_known;
                reading.move_base(db, actor)?;
                reading.mark_read(db, actor, is_first)?;
            }
            Ok(())
        })
    }
}

impl Reading {
    /// Later calls of the response may have moved the base meanwhile.
    fn move_base(&self, db: &Db, actor: &Actor) -> Result<()> {
        let Self { path, view, vouched, .. } = self;
        let since = db.changes(ChangeFilter::Since(path, self.at))?;
        let is_own_edit = |StoredChange { change, .. }: &StoredChange| {
            change.cause == Cause::Tool && change.authors[0].thread() == Some(actor.thread)
        };
        if let Some(last) = since.last().filter(|_| *vouched == self.file && since.iter().all(is_own_edit)) {
            let base = Base { version: last.change.after, caught_up: last.change.id };
            return db.set_base(actor.thread, path, base, last.change.id);
        }
        let (latest, caught_up) = match db.base(actor.thread, path)? {
            Some(base) if base.version != view.content.as_ref().map(|blob| blob.version) => {
                (db.content(base.version)?, base.caught_up)
            }
            _ => (view.content.clone(), view.caught_up),
        };
        let merged = merge_files(path, [&view.content, &latest, vouched].map(Option::as_ref), None);
        let Ok(Some(content)) = merged else { return Ok(()) };
        content.as_ref().map_or(Ok(()), |blob| db.put_blob(blob))?;
        let caught_up = if *vouched == self.file { caught_up.max(self.at) } else { caught_up };
        db.set_base(
            actor.thread,
            path,
            Base { version: content.map(|blob| blob.version), caught_up },
            self.at,
        )
    }

    fn mark_read(&self, db: &Db, actor: &Actor, is_first: bool) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let unread = match db.unread_lines(actor.thread, &self.path)? {
            _ if is_first => vec![LineRange { start: 0, end: self.line_count }],
            Some(UnreadLines { of, lines }) if of == file.version => lines,
            Some(UnreadLines { of, lines }) => moved_ranges(&lines, Some(&db.blob(of)?), Some(file)),
            None => return Ok(()),
        };
        // A line too long to show whole can never be shown better.
        let shown_end = self.shown.end.max(self.shown.start + 1);
        let sides = unread.into_iter().flat_map(|LineRange { start, end }| {
            [(start, end.min(self.shown.start)), (start.max(shown_end), end.min(self.line_count))]
        });
        let lines: Vec<_> =
            sides.filter(|(start, end)| start < end).map(|(start, end)| LineRange { start, end }).collect();
        let unread = (!lines.is_empty()).then_some(UnreadLines { of: file.version, lines });
        unread.as_ref().map_or(Ok(()), |_| db.put_blob(file))?;
        db.set_unread_lines(actor.thread, &self.path, unread.as_ref())
    }
}

impl Ledger<'_> {
    /// Whether the response under way has read the file.
    pub fn is_reading(&self, actor: &Actor, path: &str) -> bool {
        let readings = self.workspace.turns.get(&actor.turn);
        readings.is_some_and(|readings| readings.iter().any(|reading| reading.path == path))
    }

    /// Refuses a whole new `text` that lacks most of the lines which partial reads have left out.
    pub fn check_unread(&self, actor: &Actor, draft: &Draft, text: &str) -> Result<()> {
        let (path, Some(file)) = (&draft.present.path, &draft.content) else { return Ok(()) };
        let (of, unread) = match self.read(|db| db.unread_lines(actor.thread, path))? {
            Some(UnreadLines { of, lines }) => (self.read(|db| db.blob(of))?, lines),
            None if draft.start.is_known || !self.is_reading(actor, path) => return Ok(()),
            None => (file.clone(), vec![LineRange { start: 0, end: usize::MAX }]),
        };
        let (then, now) = (text_of(path, Some(&of))?.body, text_of(path, Some(file))?.body);
        let [now, new] = [&now, text].map(|text| HashSet::<&str>::from_iter(text.lines()));
        let then = Vec::from_iter(then.lines());
        let lines = unread.iter().flat_map(|range| then.iter().take(range.end).skip(range.start));
        let (kept, dropped): (Vec<&str>, Vec<&str>) = lines
            .filter(|line| line.contains(char::is_alphanumeric) && now.contains(*line))
            .partition(|line| new.contains(*line));
        if dropped.len() <= kept.len() {
            return Ok(());
        }
        let first = moved_ranges(&unread, Some(&of), Some(file)).first().map_or(1, |range| range.start + 1);
        let advice = format!("read it from line {first} first, or edit just your part");
        Err(Error::file(
            path,
            format!("has lines that you have not read, and this would drop them: {advice}"),
        ))
    }
}
