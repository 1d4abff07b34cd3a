//! Judges a list of writes in order: moves each file's weave on, finds the replacements, and decides their remedy.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::additions::Additions;
use super::bases::is_agents_own;
use super::outcome::Outcome;
use super::source::{Call, Class, Facts, Sight, moment};
use super::spans::{Group, Role, Span};
use super::weaves::{FileWeave, Weaves};
use crate::protocol::{Author, Cause, Change, ChangeId, ItemId, Result, ThreadId};
use crate::store::{Base, Db, Repair, RepairTerms, Source, Store};
use crate::workspace::folder::disk::CLOCK_LAG;
use crate::workspace::folder::git::Moment;
use crate::workspace::ledger::Ledger;
use crate::workspace::ledger::conflict::{self, NewConflict};
use crate::workspace::lines::{
    Carried, Case, Knowledge, Mark, Origin, Remedy, Replaced, Reversed, Rule, Step, Writer, replaced,
};
use crate::workspace::seen::{Seen, seen_lines};
use crate::workspace::text::{Merge, hunks, is_typed};
use crate::workspace::versions::Content;

/// Among more writes than this, a file that held nobody's work gets its weave only when that is first needed.
const MAX_EAGER_WRITES: usize = 64;
const FILES_PER_TRANSACTION: usize = 512;

pub(super) struct Session<'a> {
    ledger: &'a Ledger,
    store: &'a Store,
    seen: &'a Seen,
    weaves: Weaves<'a>,
    calls: HashMap<ItemId, Option<Rc<Call>>>,
    running: RefCell<HashMap<ThreadId, bool>>,
    outcomes: BTreeMap<String, Outcome>,
    /// By deletion, what a renamed file takes along, from when one half of the rename is judged until the other is.
    departures: HashMap<ChangeId, Departure>,
    carried: HashMap<Group, Carried>,
}

struct Departure {
    weave: String,
    base: Option<Base>,
}

/// One write, with all that its judgement goes by.
struct Hearing<'a> {
    span: &'a Span,
    before: Content,
    after: Content,
    calls: Vec<Rc<Call>>,
    since: Moment,
    class: Class,
}

impl Hearing<'_> {
    /// The command that is to make its repair.
    fn held_by(&self) -> Option<ItemId> {
        self.calls.iter().map(|call| call.record.item).find(|&item| self.span.group == Group::Command(item))
    }
}

/// The agent whose command alone made a write.
fn sole_agent(span: &Span) -> Option<ThreadId> {
    span.change.authors[0]
        .thread()
        .filter(|_| span.change.authors.len() == 1 && matches!(span.group, Group::Command(_)))
}

impl<'a> Session<'a> {
    pub fn new(ledger: &'a Ledger, seen: &'a Seen) -> Self {
        let (calls, running, outcomes, departures, carried) = Default::default();
        Self {
            ledger,
            store: &ledger.store,
            seen,
            weaves: Weaves::new(ledger),
            calls,
            running,
            outcomes,
            departures,
            carried,
        }
    }

    /// Returns whether every outcome was stored.
    pub fn judge(mut self, spans: &[Span]) -> Result<bool> {
        let additions = Additions::new(self.store, spans);
        for span in spans {
            if self.needs_judging(span, spans.len() > MAX_EAGER_WRITES)? {
                self.judge_span(span, &additions)?;
            }
            self.outcome(&span.change.path).judged.extend(span.parts.iter().cloned());
        }
        self.adopt_carried_lines(spans)?;
        let mut is_whole = true;
        for part in Vec::from_iter(&self.outcomes).chunks(FILES_PER_TRANSACTION) {
            let store = |db: &Db| {
                part.iter().try_fold(true, |all, (path, outcome)| Ok(outcome.store(db, path)? && all))
            };
            is_whole &= self.ledger.lock()?.write(store)?;
        }
        Ok(is_whole)
    }

    fn outcome(&mut self, path: &str) -> &mut Outcome {
        self.outcomes.entry(path.into()).or_default()
    }

    fn calls(&mut self, change: &Change) -> Result<Vec<Rc<Call>>> {
        let mut calls = Vec::new();
        for item in
            change.authors.iter().filter_map(Author::item).filter(|_| change.cause != Cause::MergeBack)
        {
            if !self.calls.contains_key(&item) {
                let found = self.store.read(|db| Ok(db.command(item)?.zip(db.script(item)?)))?;
                self.calls
                    .insert(item, found.map(|(record, (text, git))| Rc::new(Call { record, text, git })));
            }
            calls.extend(self.calls[&item].clone());
        }
        Ok(calls)
    }

    fn is_running(&self, author: &Author) -> bool {
        let ask = |thread| self.seen.is_running(thread).unwrap_or(true);
        author
            .thread()
            .is_some_and(|thread| *self.running.borrow_mut().entry(thread).or_insert_with(|| ask(thread)))
    }

    /// False for a write that can have replaced nobody's work, in a file that no agent has a part in: the user's
    /// own, and with `is_bulk` a program's over a committed version or of a new file.
    fn needs_judging(&mut self, span: &Span, is_bulk: bool) -> Result<bool> {
        let Change { path, before, authors, .. } = &span.change;
        let is_users = authors.iter().all(|author| author.thread().is_none());
        let may_be_plain = match &span.source {
            Source::Outside => is_users,
            Source::Editor { had } => had == before,
            Source::Read { version, .. } => is_bulk && Some(*version) == *before && span.role == Role::Plain,
            _ => is_bulk && matches!(span.group, Group::Command(_)) && span.role == Role::Plain,
        };
        let has_history = |db: &Db, path: &str| {
            let base = authors[0].thread().map(|thread| db.base(thread, path)).transpose()?.flatten();
            let is_unsaved = is_users && db.file(path)?.is_some_and(|file| file.unsaved.is_some());
            Ok(base.is_some()
                || is_unsaved
                || db.has_agents_work(path, span.parts[0].0)?
                || !db.conflicts_in(path)?.is_empty())
        };
        let former_path =
            if let Role::MovedFrom(deletion) = &span.role { Some(&deletion.path) } else { None };
        for path in [path].into_iter().chain(former_path) {
            let is_woven = self.outcomes.get(path).is_some_and(|outcome| outcome.weave.is_some());
            if !may_be_plain || is_woven || self.store.read(|db| has_history(db, path))? {
                return Ok(true);
            }
        }
        if is_users {
            return Ok(false);
        }
        let (file, calls) = (Content { version: *before, ..Content::default() }, self.calls(&span.change)?);
        let since = moment(span, calls.first().map(Rc::as_ref));
        let is_new = before.is_none()
            && !matches!(span.source, Source::GitDiscard | Source::Unknown { may_discard: true });
        Ok(!is_new
            && self
                .weaves
                .committed(path, None, &file, &since)?
                .iter()
                .all(|commit| commit.version != *before))
    }

    /// The file's weave just before the change `until`.
    fn weave(&mut self, path: &str, file: &Content, until: ChangeId, since: &Moment) -> Result<FileWeave> {
        let stored = self.stored_weave(path)?;
        self.weaves.load(path, stored.as_deref(), file, until, since)
    }

    fn stored_weave(&self, path: &str) -> Result<Option<String>> {
        match self.outcomes.get(path).and_then(|outcome| outcome.weave.clone()) {
            None => self.store.read(|db| db.weave(path)),
            judged => Ok(judged),
        }
    }

    /// What a file had just before `deletion` took it from its path.
    fn depart(&mut self, deletion: &Change, agent: Option<ThreadId>, since: &Moment) -> Result<Departure> {
        let (path, file, store) = (&deletion.path, Content::load(self.store, deletion.before)?, self.store);
        let mut weave = self.weave(path, &file, deletion.id, since)?;
        self.weaves.compare_with_commit(&mut weave, path, &file, deletion.id, since)?;
        weave.former_path.get_or_insert_with(|| path.clone());
        let base = agent.map(|thread| self.outcome(path).base(store, thread, path)).transpose()?.flatten();
        Ok(Departure { weave: weave.encode()?, base })
    }

    /// The weave and the version that a write starts from. A file that is new by a rename goes on with its old ones.
    fn start(&mut self, span: &Span, since: &Moment) -> Result<(FileWeave, Content)> {
        let (Span { change, role, .. }, agent, store) = (span, sole_agent(span), self.store);
        let (path, first) = (&change.path, span.parts[0].0);
        let deletion = match role {
            Role::Plain => None,
            Role::MovedAway => Some(change),
            Role::MovedFrom(deletion) => Some(&**deletion),
        };
        if let Some(deletion) = deletion.filter(|deletion| !self.departures.contains_key(&deletion.id)) {
            let departure = self.depart(deletion, agent, since)?;
            self.departures.insert(deletion.id, departure);
        }
        if let Role::MovedFrom(deletion) = role
            && change.before.is_none()
            && let Some(Departure { weave, base }) = self.departures.get(&deletion.id)
        {
            let (weave, base, file) = (weave.clone(), base.clone(), Content::load(store, deletion.before)?);
            if let Some((thread, base)) = agent.zip(base) {
                self.outcome(path).move_base(store, thread, path, base)?;
            }
            return Ok((self.weaves.load(path, Some(&weave), &file, first, since)?, file));
        }
        let file = Content::load(store, change.before)?;
        Ok((self.weave(path, &file, first, since)?, file))
    }

    fn judge_span(&mut self, span: &Span, additions: &Additions) -> Result<()> {
        let (Span { change, source, .. }, store) = (span, self.store);
        let (path, calls) = (&change.path, self.calls(change)?);
        let since = moment(span, calls.first().map(Rc::as_ref));
        let ((mut file, before), after) = (self.start(span, &since)?, Content::load(store, change.after)?);
        let is_as_committed = matches!(source, Source::Unknown { .. })
            && self
                .weaves
                .committed(path, None, &before, &since)?
                .last()
                .is_some_and(|commit| commit.is_same(&after));
        let facts = Facts {
            store,
            span,
            after: &after,
            calls: &calls,
            was_generated: file.was_generated,
            is_as_committed,
        };
        let outcome = self.outcome(path);
        let class = facts.class(|thread| outcome.base(store, thread, path))?;
        tracing::debug!(path, change = %change.id, ?source, rule = ?class.rule, "judging a write");
        let hearing = Hearing { span, before, after, calls, since, class };
        self.apply(&hearing, &mut file, additions)?;
        file.version = change.after;
        self.outcome(path).weave = Some(file.encode()?);

        let Hearing { before, after, .. } = &hearing;
        let merged_back = self.outcome(path).merged_back.take_if(|(of, _)| *of == change.id);
        let mut closed = conflict::restored(
            store,
            path,
            merged_back.as_ref().map_or(&after.blob, |(_, file)| file).as_ref(),
        )?;
        if let Some(thread) = sole_agent(span) {
            closed.extend(conflict::retried(
                store,
                thread,
                path,
                [&before.blob, &after.blob].map(Option::as_ref),
                false,
            )?);
        }
        self.outcome(path).closed.extend(closed);
        if matches!(change.cause, Cause::Command | Cause::Write | Cause::BranchSwitch)
            && !matches!(source, Source::Editor { .. })
        {
            self.outcome(path).carry_unsaved(store, path, [before, after])?;
        }
        Ok(())
    }

    fn apply(&mut self, hearing: &Hearing, file: &mut FileWeave, additions: &Additions) -> Result<()> {
        let Hearing { span, before, after, calls, since, class } = hearing;
        let (change, path, old, new) = (&span.change, &span.change.path, before.lines(), after.lines());
        let made_from = class.made_from.filter(|version| *version != before.version);
        let made_from = made_from.map(|version| Content::load(self.store, version)).transpose()?;
        let merge = made_from.as_ref().map(|base| Merge::new(&base.body, &after.body, &before.body));
        let edit = file.weave.align(
            &old,
            &new,
            merge.as_ref().map_or_else(|| hunks(&old, &new), Merge::differences),
        );

        let added = edit.hunks.iter().flat_map(|hunk| &new[hunk.new.clone()]).copied();
        let is_in_command =
            class.origin == Origin::Generated && calls.iter().any(|call| is_typed(added.clone(), &call.text));
        let origin = if is_in_command { Origin::Typed } else { class.origin };
        let authors =
            if let Source::MergeBack { authors } = &span.source { authors } else { &change.authors };
        let touched = file.weave.touched_by(&edit);
        let is_own = |line: &&_| {
            file.weave.is_only_by(line, authors) && file.weave.mark(line.placed_by).is_by(authors)
        };
        let (concerns_others, placers) =
            (!touched.iter().all(is_own), HashSet::from_iter(touched.iter().map(|line| line.placed_by)));
        if concerns_others {
            self.weaves.compare_with_commit(file, path, before, span.parts[0].0, since)?;
        }
        let step = file.weave.apply(edit, change.id, Mark { authors: authors.clone(), origin });
        // New lines may be those of a commit, unless an agent has just typed them.
        if !step.revived.is_empty()
            || (step.added().next().is_some() && !matches!(span.source, Source::Tool { .. }))
        {
            file.commit_stamp = None;
        }
        file.was_generated |= origin == Origin::Generated
            && span.role == Role::Plain
            && after.version.is_some()
            && (before.version.is_none()
                || matches!(class.rule, Rule::Blind { .. })
                || (class.rule == Rule::Unknown && step.has_grown()));
        let open = self.settle(path, &step, placers)?;

        let (seen, caught_up) = match &class.sight {
            Sight::Everything => (vec![true; old.len()], change.id),
            Sight::Nothing => (vec![false; old.len()], ChangeId(-1)),
            Sight::Base(base) => (seen_lines(self.store, Some(base), before)?, base.caught_up),
        };
        self.move_base(hearing, is_agents_own(&file.weave, &step, origin, &seen, authors))?;
        self.note_carried(span, file, &step);
        if span.role == Role::MovedAway {
            file.weave.clean_at = change.id;
        } else if !matches!(span.source, Source::MergeBack { .. }) {
            let made_from = merge.as_ref().map(|merge| &merge.base[..]);
            let writer = Writer { authors, seen, caught_up, made_from, began: class.began };
            let lines = replaced(&file.weave, &step, &writer, &open, &|author| self.is_running(author));
            self.record(hearing, &step, lines, merge.as_ref(), additions)?;
        }
        Ok(())
    }

    /// Closes what a step has reversed of the replacements of these changes.
    fn settle(&mut self, path: &str, step: &Step, changes: HashSet<ChangeId>) -> Result<Reversed> {
        let touched: HashSet<u64> = step
            .removed()
            .map(|old| step.old[old].id)
            .chain(step.revived.values().map(|line| line.id))
            .collect();
        let (store, outcome, mut reversed) = (self.store, self.outcome(path), Reversed::default());
        for change in changes {
            let (stored, repair) =
                store.read(|db| Ok((db.replacements_of(change)?, db.repair_of(change)?)))?;
            let judged = outcome.replacements.iter().filter(|(of, ..)| *of == change).map(|(.., body)| body);
            let lines: HashSet<u64> = stored
                .iter()
                .chain(judged)
                .flat_map(|body| body.line_ids())
                .filter(|id| touched.contains(id))
                .collect();
            let repairs =
                repair.iter().chain(outcome.repairs.iter().filter(|repair| repair.change == change));
            reversed
                .held
                .extend(repairs.flat_map(|repair| &repair.terms.lines).filter(|id| lines.contains(id)));
            reversed.all.extend(&lines);
            outcome.settled.extend((!lines.is_empty()).then_some((change, lines)));
        }
        Ok(reversed)
    }

    /// What a command typed, or made of lines that its agent had seen, becomes part of that agent's base.
    fn move_base(
        &mut self,
        Hearing { span, before, after, class, .. }: &Hearing,
        is_agents_own: bool,
    ) -> Result<()> {
        let (Some(thread), change, store) = (sole_agent(span), &span.change, self.store) else {
            return Ok(());
        };
        let outcome = self.outcome(&change.path);
        let base = outcome.base(store, thread, &change.path)?;
        let moved = match base {
            _ if matches!(span.role, Role::MovedFrom(_)) && change.before.is_none() => return Ok(()),
            _ if class.rule == Rule::Typed => {
                Base { version: change.after, caught_up: change.id, unread: None }
            }
            Some(base) if is_agents_own || change.after.is_none() => {
                outcome.base_with_edit(store, base, change, [before, after])?
            }
            _ => return Ok(()),
        };
        outcome.move_base(store, thread, &change.path, moved)
    }

    /// Stores the replaced `lines`, and what is owed for them.
    fn record(
        &mut self,
        hearing: &Hearing,
        step: &Step,
        mut lines: Vec<Replaced>,
        merge: Option<&Merge>,
        additions: &Additions,
    ) -> Result<()> {
        let Hearing { span, before, after, class, .. } = hearing;
        let (change, path, is_text) = (&span.change, &span.change.path, before.is_text && after.is_text);
        // Tools rewrite their caches and logs all the time, and none of that is anyone's work.
        let is_ignored =
            !lines.is_empty() && class.rule != Rule::Save && self.ledger.folder.is_ignored(path, false);
        lines.retain(|line| !is_ignored || (is_text && line.mark.origin == Origin::Typed));
        self.outcome(path).add_replacements(change, hearing.held_by(), step, &lines, is_text);
        let elsewhere = |line: &str| additions.has_line(span, line);
        let has_name = |name: &str| additions.has_name(span, name);
        let is_running = |author: &Author| self.is_running(author);
        let case = Case {
            path,
            step,
            replaced: &lines,
            is_deletion: change.after.is_none(),
            merge,
            is_added_elsewhere: &elsewhere,
            is_named_elsewhere: &has_name,
            is_running: &is_running,
        };
        let Some(Remedy { text, is_clean, authors, lines: due, dropped }) =
            case.remedy(class.rule).filter(|_| !is_ignored)
        else {
            return Ok(());
        };
        let merged = (is_text && text != before.body).then(|| after.rewritten(path, &text).ok()).flatten();
        let is_exact = merged.is_some() || text == before.body && (is_text || class.rule == Rule::Discard);
        let wanted = merged.or(before.blob.clone());
        if wanted == after.blob || (wanted.is_none() && before.version.is_some()) {
            return Ok(());
        }
        let Some(item) = hearing.held_by() else {
            let conflict =
                NewConflict::overwritten(path, &authors[0], &change.authors, after.blob.clone(), wanted);
            self.outcome(path).opened.push((change.id, conflict));
            return Ok(());
        };
        let is_clean = is_clean
            && is_exact
            && change.authors.len() == 1
            && !self.may_have_read_later(span, step, &lines)?;
        let terms = RepairTerms {
            authors,
            writers: change.authors.clone(),
            lines: due,
            is_clean,
            is_discard: class.rule == Rule::Discard,
        };
        let version = wanted.as_ref().map(|blob| blob.version);
        let outcome = self.outcome(path);
        if is_clean {
            // What the write brought back, and the merge-back takes out again, is still owed.
            outcome.settled.iter_mut().for_each(|(_, lines)| lines.retain(|line| !dropped.contains(line)));
            outcome.merged_back = Some((change.id, wanted.clone()));
        }
        outcome.blobs.extend(wanted);
        outcome.repairs.push(Repair {
            change: change.id,
            item,
            path: path.clone(),
            written: change.after,
            wanted: version,
            terms,
        });
        Ok(())
    }

    /// A read is noted just before it is made, so a write in that instant may have been read after all. If the
    /// program then changed those lines, to put them back would double them.
    fn may_have_read_later(&self, span: &Span, step: &Step, lines: &[Replaced]) -> Result<bool> {
        let Source::Read { version, at } = span.source else { return Ok(false) };
        let changed: HashSet<usize> = step.descents.iter().map(|&(old, _)| old).collect();
        let earlier = self
            .store
            .read(|db| db.changes_before(Some(span.change.id), Some(&span.change.path), None, 16))?;
        Ok(lines.iter().any(|line| {
            line.knowledge == Knowledge::Missed && !line.is_brought_back && changed.contains(&line.index)
        }) && earlier
            .iter()
            .find(|change| change.before == Some(version))
            .is_some_and(|next| next.at.0 <= at.0 + if next.cause == Cause::Tool { 1 } else { CLOCK_LAG }))
    }

    /// Remembers the uncommitted lines that left the file, in case another file of the group has them now.
    fn note_carried(&mut self, span: &Span, file: &FileWeave, step: &Step) {
        let stayed: HashSet<usize> = step.descents.iter().map(|&(old, _)| old).collect();
        for old in step.removed().filter(|old| !stayed.contains(old)) {
            let line = &step.old[old];
            if !line.is_committed && !file.weave.is_only_by(line, &span.change.authors) {
                self.carried.entry(span.group).or_default().add(step.before[old], file.weave.marks_of(line));
            }
        }
    }

    /// Gives lines that moved between files their authors again.
    fn adopt_carried_lines(&mut self, spans: &[Span]) -> Result<()> {
        let carried = std::mem::take(&mut self.carried);
        let latest: HashMap<&str, &Change> =
            spans.iter().map(|span| (span.change.path.as_str(), &span.change)).collect();
        for span in spans.iter().filter(|_| latest.len() > 1) {
            let (Some(carried), path) = (carried.get(&span.group), &span.change.path) else { continue };
            let file = Content::load(self.store, latest[path.as_str()].after)?;
            if carried.has_any(&file.body) {
                let mut found =
                    self.weave(path, &file, ChangeId(latest[path.as_str()].id.0 + 1), &moment(span, None))?;
                if found.weave.adopt(&file.lines(), span.change.id, carried) {
                    let outcome = self.outcome(path);
                    outcome.weave = Some(found.encode()?);
                    // A program moved them, so its agent has not seen them here.
                    outcome.bases.clear();
                }
            }
        }
        Ok(())
    }
}
