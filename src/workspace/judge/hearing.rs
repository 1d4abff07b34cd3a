//! Judges one write: moves its file's weave on, and finds what it replaced and what it put back.

use std::collections::HashSet;
use std::rc::Rc;

use super::bases::is_agents_own;
use super::docket::Docket;
use super::lineless::keep_lineless_work;
use super::moves::Moves;
use super::outcome::Outcome;
use super::source::{Call, Class, Sight};
use super::spans::{Group, Role, Span};
use super::verdict::{Surroundings, Verdict};
use super::weaves::FileWeave;
use crate::protocol::{Author, Cause, ChangeId, Result};
use crate::store::{Base, Blob, Source, Store};
use crate::workspace::folder::git::Moment;
use crate::workspace::ledger::conflict;
use crate::workspace::lines::{Mark, Origin, Reversed, Rule, Step, Writer, replaced};
use crate::workspace::seen::seen_lines;
use crate::workspace::text::{Hunk, Merge, hunks, is_typed};
use crate::workspace::versions::Content;

pub(super) struct Hearing<'a> {
    pub span: &'a Span,
    pub before: Content,
    pub after: Content,
    /// The commands among its authors.
    pub calls: Vec<Rc<Call>>,
    /// From when on the commits that HEAD has left count.
    pub since: Moment,
    pub class: Class,
}

impl Hearing<'_> {
    /// `file` is the weave of the version that the write replaced.
    pub fn judge(
        &self,
        mut file: FileWeave,
        docket: &mut Docket,
        moves: &mut Moves,
        around: &Surroundings,
    ) -> Result<()> {
        let (Self { span, before, after, class, .. }, store) = (self, docket.store);
        let (change, old, new) = (&span.change, before.lines(), after.lines());
        let made_from = class.made_from.filter(|version| *version != before.version);
        let made_from = made_from.map(|version| Content::load(store, version)).transpose()?;
        let merge = made_from.as_ref().map(|base| Merge::new(&base.body, &after.body, &before.body));
        let hunks = merge.as_ref().map_or_else(|| hunks(&old, &new), Merge::differences);
        let step = self.apply(&mut file, docket, [&old, &new], hunks)?;
        moves.note_carried(span, &file.weave, &step);

        let outcome = docket.outcome(&change.path);
        let reversed = settle(outcome, store, &step)?;
        let (seen, caught_up) = match &class.sight {
            Sight::Everything => (vec![true; old.len()], change.id),
            Sight::Nothing => (vec![false; old.len()], ChangeId(-1)),
            Sight::Base(base) => (seen_lines(store, Some(base), before)?, base.caught_up),
        };
        let is_own =
            !file.weave.mark(change.id).is_presumed && is_agents_own(&file.weave, &step, change.id, &seen);
        self.move_base(outcome, store, is_own)?;
        let mut result = after.blob.clone();
        if span.role == Role::MovedAway {
            file.weave.clean_at = change.id;
        } else if !matches!(span.source, Source::MergeBack { .. }) {
            let made_from = merge.as_ref().map(|merge| &merge.base[..]);
            let writer = Writer {
                authors: &change.authors,
                seen,
                caught_up,
                made_from,
                began: class.began,
                is_discard: class.rule == Rule::Discard,
            };
            let lines = replaced(&file.weave, &step, &writer, &reversed, around.is_running);
            let held_by = self
                .calls
                .iter()
                .map(|call| call.record.item)
                .find(|&item| span.group == Group::Command(item));
            let verdict = Verdict {
                span,
                before,
                after,
                rule: class.rule,
                held_by,
                has_held_lines: !reversed.held.is_empty(),
                step: &step,
                merge: merge.as_ref(),
                around,
            };
            let is_lineless = lines.is_empty() && class.rule == Rule::Discard && span.role == Role::Plain;
            result = verdict.record(lines, outcome)?;
            if let Some(item) =
                held_by.filter(|_| is_lineless && !around.ledger.folder.is_ignored(&change.path, false))
            {
                keep_lineless_work(docket, span, [before, after], &self.since, item)?;
            }
        }
        let outcome = docket.outcome(&change.path);
        if moves.adopt_renamed(span, &mut file.weave, &new) {
            outcome.bases.clear();
        }
        outcome.weave = Some(file.encode()?);
        self.follow_up(outcome, store, result.as_ref())
    }

    fn apply<'a>(
        &self,
        file: &mut FileWeave,
        docket: &mut Docket,
        [old, new]: [&'a [&'a str]; 2],
        hunks: Vec<Hunk>,
    ) -> Result<Step<'a>> {
        let Self { span, before, after, calls, since, class } = self;
        let added = hunks.iter().flat_map(|hunk| &new[hunk.new.clone()]).copied();
        let is_in_command =
            class.origin == Origin::Generated && calls.iter().any(|call| is_typed(added.clone(), &call.text));
        let origin = if is_in_command { Origin::Typed } else { class.origin };
        let authors: &[Author] =
            if let Source::MergeBack { authors } = &span.source { authors } else { &span.change.authors };
        let edit = file.weave.align(old, new, hunks);
        if !file.weave.touches_only(&edit, authors) {
            docket.weaves.compare_with_commit(file, &span.change.path, before, span.first(), since)?;
        }
        let is_presumed =
            span.change.cause == Cause::MergeBack || (class.rule == Rule::Unknown && !is_in_command);
        let mark = Mark { authors: authors.into(), origin, is_presumed };
        let step = file.weave.apply(edit, span.change.id, mark);
        file.version = after.version;
        // New lines may be those of a commit, unless an agent has just typed them.
        if !step.revived.is_empty()
            || (step.added().next().is_some() && !matches!(span.source, Source::Tool { .. }))
        {
            file.commit_stamp = None;
        }
        let is_from_nothing = match class.rule {
            Rule::Blind { .. } => true,
            Rule::Unknown => step.has_grown(),
            _ => before.version.is_none(),
        };
        file.was_generated |= origin == Origin::Generated
            && span.role == Role::Plain
            && after.version.is_some()
            && is_from_nothing;
        Ok(step)
    }

    /// What a command typed, or made of lines that its agent had seen, becomes part of that agent's base.
    fn move_base(&self, outcome: &mut Outcome, store: &Store, is_agents_own: bool) -> Result<()> {
        let Self { span: span @ Span { change, .. }, before, after, class, .. } = self;
        let Some(thread) = span.sole_agent().filter(|_| !span.is_new_by_rename()) else { return Ok(()) };
        let moved = match outcome.base(store, thread, &change.path)? {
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

    /// Closes the conflicts that the write answers, and keeps unsaved work on top of it. `result` is what the
    /// file will hold after any merge-back.
    fn follow_up(&self, outcome: &mut Outcome, store: &Store, result: Option<&Blob>) -> Result<()> {
        let Self { span: span @ Span { change, source, .. }, before, after, .. } = self;
        outcome.closed.extend(conflict::restored(store, &change.path, result)?);
        if let Some(thread) = span.sole_agent() {
            outcome.closed.extend(conflict::retried(
                store,
                thread,
                &change.path,
                [before.blob.as_ref(), result],
                false,
            )?);
        }
        let is_on_disk = matches!(change.cause, Cause::Command | Cause::Write | Cause::BranchSwitch);
        if is_on_disk && !matches!(source, Source::Editor { .. }) {
            outcome.carry_unsaved(store, &change.path, [before, after])?;
        }
        Ok(())
    }
}

/// Closes what a step has reversed of earlier replacements.
fn settle(outcome: &mut Outcome, store: &Store, step: &Step) -> Result<Reversed> {
    let lines = || step.removed().map(|old| &step.old[old]).chain(step.revived.values());
    let (touched, changes): (HashSet<u64>, HashSet<ChangeId>) =
        lines().map(|line| (line.id, line.placed_by)).unzip();
    let mut reversed = Reversed::default();
    for change in changes {
        let (stored, repair) = store.read(|db| Ok((db.replacements_of(change)?, db.repair_of(change)?)))?;
        let judged = outcome.replacements.iter().filter(|(of, ..)| *of == change).map(|(.., body)| body);
        let replaced = stored.iter().chain(judged).flat_map(|body| body.line_ids());
        let lines: HashSet<u64> = replaced.filter(|id| touched.contains(id)).collect();
        let repairs = repair.iter().chain(outcome.repairs.iter().filter(|repair| repair.change == change));
        reversed.held.extend(repairs.flat_map(|repair| &repair.terms.lines).filter(|id| lines.contains(id)));
        reversed.all.extend(&lines);
        outcome.settled.extend((!lines.is_empty()).then_some((change, lines)));
    }
    Ok(reversed)
}
