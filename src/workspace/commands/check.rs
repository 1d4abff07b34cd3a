//! Checks a command's writes against the work of others that its agent had not seen.
//! This file finds what the command changed and what its agent knew; `repair` deals with the losses.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::RunningCommand;
use super::git::Commits;
use crate::protocol::{Author, Cause, Change, ChangeId, Event, Result, Version};
use crate::store::{Base, Blob, ChangeFilter, Db};
use crate::workspace::ledger::Ledger;
use crate::workspace::versions::{as_base, texts};
use crate::workspace::{conflict, disk, text};

const MAX_NOTES: usize = 20;
/// How many new files a deleted one is compared with, to see whether it was renamed and edited.
const MAX_RENAME_CANDIDATES: usize = 200;
const BASES_PER_TRANSACTION: usize = 512;

/// Changes of one file by the command, with nobody else's in between, as one change.
#[derive(Clone)]
pub(super) struct Span {
    pub change: Change,
    last: ChangeId,
    /// The path that `before` had, which differs after a rename.
    pub source: String,
    /// After a rename onto a file: what the agent knew of the content that it now has.
    carried: Option<Base>,
}

pub(super) struct Check<'a> {
    pub ledger: &'a Ledger<'a>,
    pub command: &'a RunningCommand,
    pub commits: Commits,
    /// The agent's new bases, which are stored together at the end.
    bases: HashMap<String, Base>,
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
    /// Returns notes for the command's agent.
    pub(super) fn check(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let mut checked = command.checked.lock();
        let mut changes = self.read(|db| db.changes_after(checked.all, usize::MAX >> 1))?;
        let up_to = changes.last().map_or(checked.all, |last| last.id);
        let Checked { early, mut notes, .. } = std::mem::replace(&mut *checked, Checked::up_to(up_to));
        changes.retain(|change| early.get(&change.path).is_none_or(|&done| change.id > done));
        // Writes that the user may have made are left to the rule for outside writes, unless it claimed the path.
        changes.retain(|change| {
            !change.authors.contains(&Author::External) || command.claimed.lock().contains_key(&change.path)
        });
        notes.extend(self.check_changes(command, changes)?);
        let more = notes.split_off(notes.len().min(MAX_NOTES)).len();
        notes.extend((more > 0).then(|| format!("The like holds for {more} more files.")));
        Ok(notes)
    }

    /// Checks one file now, and keeps the notes for the next full check.
    pub(super) fn check_early(&self, command: &RunningCommand, path: &str) -> Result<()> {
        let mut checked = command.checked.lock();
        let done = checked.early.get(path).copied().unwrap_or(checked.all);
        let changes = self.read(|db| db.changes(ChangeFilter::Since(path, done)))?;
        // A new file has dropped nothing, and may be one half of a rename.
        if changes.first().is_some_and(|first| first.change.before.is_none())
            || disk::is_being_written(&self.workspace.root.join(path))
        {
            return Ok(());
        }
        checked.early.extend(changes.last().map(|last| (path.into(), last.change.id)));
        let notes = self.check_changes(command, changes.into_iter().map(|stored| stored.change).collect())?;
        checked.notes.extend(notes);
        Ok(())
    }

    pub(super) fn check_changes(
        &self,
        command: &RunningCommand,
        changes: Vec<Change>,
    ) -> Result<Vec<String>> {
        let actor = &command.plan.actor;
        let mut spans = spans(changes, &actor.author());
        let mut check = Check {
            ledger: self,
            command,
            commits: Commits::since(&command.git),
            bases: HashMap::new(),
            notes: Vec::new(),
        };
        let is_stray =
            |path: &&str| actor.scope.check(path).is_err() && !self.workspace.is_ignored(path, false);
        let strays: Vec<&str> = spans
            .iter()
            .filter(|span| span.change.authors.len() == 1)
            .map(|span| span.change.path.as_str())
            .filter(is_stray)
            .take(MAX_NOTES)
            .collect();
        check.tell_both("wrote outside its write scope", &strays, "Take that back, or tell your parent.");
        let is_shared = |span: &&Span| command.plan.is_supervised && span.change.authors.len() > 1;
        let shared: Vec<&str> =
            spans.iter().filter(is_shared).map(|span| span.change.path.as_str()).take(MAX_NOTES).collect();
        let clash = "and another program may have written over each other in";
        check.tell_both(clash, &shared, "Read that again.");
        check.follow_renames(&mut spans)?;
        for span in &spans {
            if let Err(cause) = check.span(span).and_then(|()| check.catch_up_buffer(&span.change)) {
                check
                    .notes
                    .push(format!("{} could not be checked against others' work: {cause}", span.change.path));
            }
        }
        let Check { bases, notes, .. } = check;
        for part in Vec::from_iter(bases).chunks(BASES_PER_TRANSACTION) {
            self.write(|db| {
                let told = db.last_change()?;
                part.iter().try_for_each(|(path, base)| db.set_base(actor.thread, path, *base, told))
            })?;
        }
        Ok(notes)
    }
}

fn spans(changes: Vec<Change>, author: &Author) -> Vec<Span> {
    let mut files: BTreeMap<String, Vec<Span>> = BTreeMap::new();
    let is_own = |change: &Change| change.cause != Cause::MergeBack && change.authors.contains(author);
    for change in changes.into_iter().filter(is_own) {
        let spans = files.entry(change.path.clone()).or_default();
        match spans.last_mut() {
            Some(span) if span.change.after == change.before && span.change.authors == change.authors => {
                (span.change.after, span.last) = (change.after, change.id)
            }
            _ => spans.push(Span { last: change.id, source: change.path.clone(), carried: None, change }),
        }
    }
    files.into_values().flatten().filter(|span| span.change.before != span.change.after).collect()
}

impl Check<'_> {
    pub fn content(&self, version: Option<Version>) -> Result<Option<Blob>> {
        self.ledger.read(|db| db.content(version))
    }

    /// Tells the user and the agent what the command did to these files, if there are any.
    fn tell_both(&mut self, what: &str, paths: &[&str], advice: &str) {
        if !paths.is_empty() {
            let note = format!("A command of {} {what}: {}.", self.command.plan.actor.path, paths.join(", "));
            self.ledger.workspace.outbox.emit(Event::warning(&note));
            self.notes.push(format!("{note} {advice}"));
        }
    }

    /// The agent's base when the command wrote.
    fn base(&self, path: &str, span: &Span) -> Result<Base> {
        let actor = &self.command.plan.actor;
        let at_turn_start = |db: &Db| {
            let first =
                db.first_change_since(path, actor.turn_started)?.filter(|first| first.id < span.change.id);
            let first = first.as_ref().unwrap_or(&span.change);
            Ok(Base { version: first.before, caught_up: ChangeId(first.id.0 - 1) })
        };
        let stored =
            || self.ledger.read(|db| db.base(actor.thread, path)?.map_or_else(|| at_turn_start(db), Ok));
        self.bases.get(path).copied().map_or_else(stored, Ok)
    }

    /// Joins each deletion to the span that gave its content a new path.
    fn follow_renames(&mut self, spans: &mut Vec<Span>) -> Result<()> {
        let mut targets: HashMap<Version, Vec<usize>> = HashMap::new();
        for (index, span) in spans.iter().enumerate() {
            span.change.after.into_iter().for_each(|after| targets.entry(after).or_default().push(index));
        }
        let mut renamed = HashSet::new();
        for from in 0..spans.len() {
            let (gone, Some(before), None) =
                (spans[from].clone(), spans[from].change.before, spans[from].change.after)
            else {
                continue;
            };
            let base = self.base(&gone.source, &gone)?;
            let may_lose_work = base.version != Some(before) || self.command.was_written_by_git(&gone.source);
            let exact = targets.get_mut(&before).and_then(Vec::pop);
            let Some(to) = exact.or_else(|| may_lose_work.then(|| self.most_alike(before, spans)).flatten())
            else {
                continue;
            };
            renamed.insert(from);
            // A rename onto a file replaces that file, which is checked as any overwrite is.
            if spans[to].change.before.is_none() {
                spans[to] = Span {
                    change: Change { before: Some(before), id: gone.change.id, ..spans[to].change.clone() },
                    source: gone.source,
                    ..spans[to]
                };
            } else {
                spans[to].carried = Some(base).filter(|base| base.version != Some(before));
                self.bases.insert(gone.source, Base { version: None, caught_up: gone.last });
            }
        }
        *spans = std::mem::take(spans)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !renamed.contains(index))
            .map(|(_, span)| span)
            .collect();
        Ok(())
    }

    /// The new file that has the most lines of `version`, if that is over half of them.
    fn most_alike(&self, version: Version, spans: &[Span]) -> Option<usize> {
        let [old] = texts([self.content(Some(version)).ok()?.as_ref()])?;
        let lines: HashSet<&str> = old.body.lines().collect();
        let shared = |(index, span): (usize, &Span)| {
            let [new] = texts([self.content(span.change.after).ok()?.as_ref()])?;
            Some((new.body.lines().collect::<HashSet<_>>().intersection(&lines).count(), index))
        };
        let created = spans.iter().enumerate().filter(|(_, span)| span.change.before.is_none());
        created
            .take(MAX_RENAME_CANDIDATES)
            .filter_map(shared)
            .max()
            .filter(|(shared, _)| shared * 2 > lines.len())
            .map(|(_, index)| index)
    }

    fn span(&mut self, span: &Span) -> Result<()> {
        let Change { path, before, after, authors, .. } = &span.change;
        let is_kept = |version: &Option<Version>| {
            version.map_or(Ok(true), |version| self.ledger.read(|db| db.has_blob(version)))
        };
        let base = self.base(&span.source, span)?;
        // The agent has read the file since, or it is too large to follow.
        if base.caught_up >= span.last || !is_kept(before)? || !is_kept(after)? {
            return Ok(());
        }
        let repair = if before.is_some() { self.repair(span, base)? } else { None };
        if authors.len() == 1 {
            self.move_base(span, base)?;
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
        match repair.filter(|_| !is_exempt()) {
            Some(repair) => self.mend(span, repair),
            None if authors.len() == 1 => self.close_answered(&span.change),
            None => Ok(()),
        }
    }

    /// What the command wrote becomes part of its agent's view.
    fn move_base(&mut self, span: &Span, base: Base) -> Result<()> {
        let Change { path, before, after, .. } = &span.change;
        let mut moved = Base {
            version: *after,
            caught_up: if base.version == *before { span.last } else { base.caught_up },
        };
        if base.version != *before && before.is_some() && after.is_some() {
            let [view, before, after] = [
                self.content(base.version).unwrap_or_default(),
                self.content(*before)?,
                self.content(*after)?,
            ];
            if let Some([view, before, after]) = texts([view.as_ref(), before.as_ref(), after.as_ref()]) {
                let view = as_base(
                    &after,
                    text::after_command(&view.body, &before.body, &after.body, &self.command.plan.text),
                );
                self.ledger.write(|db| db.put_blob(&view))?;
                moved.version = Some(view.version);
            }
        }
        self.bases.insert(span.source.clone(), Base { version: None, caught_up: span.last });
        self.bases.insert(path.clone(), span.carried.unwrap_or(moved));
        Ok(())
    }

    /// Only a write that stands answers a conflict: a merge-back could take its lines out again.
    fn close_answered(&self, Change { path, before, after, .. }: &Change) -> Result<()> {
        if self.ledger.read(|db| db.conflicts_in(path))?.is_empty() {
            return Ok(());
        }
        let (thread, files) =
            (self.command.plan.actor.thread, [self.content(*before)?, self.content(*after)?]);
        self.ledger.write(|db| {
            conflict::close_taken(db, path, *after)?;
            conflict::close_retried(db, thread, path, files.each_ref().map(Option::as_ref), false)
        })
    }
}
