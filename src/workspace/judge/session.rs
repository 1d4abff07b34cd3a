//! Judges a list of writes in order, and passes over those that can have replaced nobody's work.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::additions::Additions;
use super::docket::Docket;
use super::hearing::Hearing;
use super::moves::Moves;
use super::source::{Call, Facts, moment};
use super::spans::{Group, Role, Span};
use super::verdict::Surroundings;
use crate::protocol::{Author, Cause, Change, ItemId, Result};
use crate::store::{Db, Source};
use crate::workspace::ledger::Ledger;
use crate::workspace::seen::Seen;
use crate::workspace::versions::Content;

/// Among more writes than this, a file that held nobody's work gets its weave only when that is first needed.
const MAX_EAGER_WRITES: usize = 64;

/// Returns whether every outcome was stored.
pub(super) fn judge(ledger: &Ledger, seen: &Seen, spans: &[Span]) -> Result<bool> {
    let running = RefCell::new(HashMap::new());
    let is_running = |author: &Author| {
        let ask = |thread| {
            *running.borrow_mut().entry(thread).or_insert_with(|| seen.is_running(thread).unwrap_or(true))
        };
        author.thread().is_some_and(ask)
    };
    let around =
        Surroundings { ledger, additions: Additions::new(&ledger.store, spans), is_running: &is_running };
    let mut session = Session { docket: Docket::new(ledger), moves: Moves::default(), calls: HashMap::new() };
    for span in spans {
        if session.needs_judging(span, spans.len() > MAX_EAGER_WRITES)? {
            session.judge(span, &around)?;
        }
        session.docket.outcome(&span.change.path).judged.extend(span.parts.iter().cloned());
    }
    session.moves.adopt_carried(&mut session.docket, spans)?;
    session.docket.store(ledger)
}

struct Session<'a> {
    docket: Docket<'a>,
    moves: Moves,
    /// By tool call: `None` for one that is no running command.
    calls: HashMap<ItemId, Option<Rc<Call>>>,
}

impl Session<'_> {
    fn calls(&mut self, change: &Change) -> Result<Vec<Rc<Call>>> {
        let mut calls = Vec::new();
        for item in
            change.authors.iter().filter_map(Author::item).filter(|_| change.cause != Cause::MergeBack)
        {
            if !self.calls.contains_key(&item) {
                let found = self.docket.store.read(|db| Ok(db.command(item)?.zip(db.script(item)?)))?;
                self.calls
                    .insert(item, found.map(|(record, (text, git))| Rc::new(Call { record, text, git })));
            }
            calls.extend(self.calls[&item].clone());
        }
        Ok(calls)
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
                || db.has_agents_work(path, span.first())?
                || !db.conflicts_in(path)?.is_empty())
        };
        let former_path =
            if let Role::MovedFrom(deletion) = &span.role { Some(&deletion.path) } else { None };
        for path in [path].into_iter().chain(former_path) {
            let is_woven = self.docket.outcomes.get(path).is_some_and(|outcome| outcome.weave.is_some());
            if !may_be_plain || is_woven || self.docket.store.read(|db| has_history(db, path))? {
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
                .docket
                .weaves
                .committed(path, None, &file, &since)?
                .iter()
                .all(|commit| commit.version != *before))
    }

    fn judge(&mut self, span: &Span, around: &Surroundings) -> Result<()> {
        let (Span { change, source, .. }, store) = (span, self.docket.store);
        let (path, calls) = (&change.path, self.calls(change)?);
        let since = moment(span, calls.first().map(Rc::as_ref));
        let (file, before) = self.moves.start(&mut self.docket, span, &since)?;
        let after = Content::load(store, change.after)?;
        let is_as_committed = matches!(source, Source::Unknown { .. })
            && self
                .docket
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
        let outcome = self.docket.outcome(path);
        let class = facts.class(|thread| outcome.base(store, thread, path))?;
        tracing::debug!(path, change = %change.id, ?source, rule = ?class.rule, "judging a write");
        Hearing { span, before, after, calls, since, class }.judge(
            file,
            &mut self.docket,
            &mut self.moves,
            around,
        )
    }
}
