//! The end of a turn. Its status and its one result are stored together.

use std::sync::Arc;
use std::time::Instant;

use super::mail::{MAX_FILES_IN_RESULT, Work, interruption, result};
use super::registry::{ActiveTurn, Node, Residency, Wake};
use super::stop::Stop;
use super::tree::{State, Tree};
use crate::agent::{History, Outcome};
use crate::protocol::{Event, Item, Result, Status, ThreadId, Turn};
use crate::store::{Db, ThreadRecord, ThreadState};

/// The end of one turn, as it is stored.
pub(super) struct TurnEnd {
    thread: ThreadId,
    state: ThreadState,
    report: Option<Report>,
}

/// What a parent and the client are told of a child's turn.
struct Report {
    parent: ThreadId,
    mail: Item,
    wake: Option<Wake>,
    event: Option<Event>,
}

impl TurnEnd {
    pub fn store(&self, db: &Db) -> Result<()> {
        db.set_state(self.thread, &self.state)?;
        self.report.as_ref().map_or(Ok(()), |report| db.post(report.parent, &report.mail))
    }

    pub fn wakes_parent(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.wake.is_some())
    }

    /// Keeps it from waking an agent that was stopped meanwhile.
    pub fn let_rest(&mut self, stopped: &[ThreadId]) {
        if let Some(report) = self.report.as_mut().filter(|report| stopped.contains(&report.parent)) {
            report.wake = None;
        }
    }
}

/// The status of a turn, and the reason for it.
fn conclude(outcome: Outcome, stop: Option<&Stop>) -> (Status, Option<String>) {
    match (outcome, stop) {
        (_, Some(stop)) if stop.closes => (Status::Shutdown, Some(stop.reason.clone())),
        (Outcome::Completed, _) => (Status::Completed, None),
        (_, Some(stop)) => (Status::Interrupted, Some(stop.reason.clone())),
        (Outcome::Errored(cause), None) => (Status::Errored, Some(cause)),
        (Outcome::Interrupted(reason), None) => (Status::Interrupted, reason),
    }
}

impl Node {
    /// Takes the history back from a turn. One that failed, or never got its slot, has none to give.
    fn take_back(&mut self, history: Option<History>) {
        self.residency = match (history, std::mem::replace(&mut self.residency, Residency::Unloaded)) {
            _ if self.record.state.status == Status::Shutdown => Residency::Unloaded,
            (Some(history), _) => Residency::Idle(history, Instant::now()),
            (None, Residency::InTurn) => Residency::Unloaded,
            (None, untouched) => untouched,
        };
    }
}

impl Tree {
    pub(super) fn finish(
        self: &Arc<Self>,
        state: &mut State,
        id: ThreadId,
        outcome: Outcome,
        history: Option<History>,
    ) -> Result<()> {
        let last_items = self.store_unfinished(state, id, &outcome)?;
        let (turn, stored) = self.store_end(state, id, outcome)?;
        let node = state.registry.get_mut(id)?;
        let parent = node.record.parent;
        node.turn = None;
        node.take_back(history);
        node.extend_history(last_items);
        if !node.is_loaded() {
            self.entries.sweep();
        }
        self.announce(node);
        self.services.outbox.emit(Event::TurnCompleted { thread_id: id, turn });

        if let Some(end) = stored {
            self.reported(state, end)?;
        }
        parent.into_iter().chain([id]).for_each(|id| self.wake_if_asked(state, id));
        self.make_room(state);
        self.settle_waits(state);
        self.announce_quiet(state);
        self.retry_later(state);
        Ok(())
    }

    /// Gives a thread its new status, and says how its turn ended. If the store fails, the end is `None`
    /// and waits for the next commit.
    fn store_end(
        &self,
        state: &mut State,
        id: ThreadId,
        outcome: Outcome,
    ) -> Result<(Turn, Option<TurnEnd>)> {
        let node = state.registry.get_mut(id)?;
        let stop = node.turn.as_mut().and_then(|turn| turn.stop.take());
        let answer = node.turn.as_ref().map(|turn| turn.answers.join("\n\n")).unwrap_or_default();
        let (status, reason) = conclude(outcome, stop.as_ref());
        (node.record.state.status, node.record.state.reason) = (status, reason);
        let mut turn = node.describe_turn()?;
        if status == Status::Completed
            && let Some(before) = node.turn.as_ref().and_then(|turn| turn.returns_to.clone())
        {
            (node.record.state.status, node.record.state.reason) = before;
        }

        let end = self.turn_end(state, id, &answer, stop.as_ref())?;
        let Err(cause) = self.commit(state, |db| end.store(db)) else { return Ok((turn, Some(end))) };
        tracing::warn!(%cause, "the end of a turn is not stored yet");
        // A crash would now undo the turn's success, so none is claimed.
        if status == Status::Completed {
            let thread = &mut state.registry.get_mut(id)?.record.state;
            (turn.status, turn.reason) = (Status::Errored, Some(cause.message));
            (thread.status, thread.reason) = (turn.status, turn.reason.clone());
        }
        let end = self.turn_end(state, id, &answer, stop.as_ref())?;
        state.unstored.push(end);
        Ok((turn, None))
    }

    fn turn_end(&self, state: &State, id: ThreadId, answer: &str, stop: Option<&Stop>) -> Result<TurnEnd> {
        let child = &state.registry.get(id)?.record;
        let status = child.state.status;
        let only_compacted = state.registry.get(id)?.turn.as_ref().is_some_and(ActiveTurn::only_compacts);
        let parent_knows = stop.is_some_and(|stop| stop.parent_knows) && answer.is_empty();
        let report = match child.parent.map(|parent| state.registry.get(parent)).transpose()? {
            None => None,
            Some(_) if only_compacted => None,
            Some(_) if status == Status::Interrupted && parent_knows => None,
            Some(parent) if status == Status::Interrupted => {
                let mail = interruption(child, parent.path(), answer);
                Some(Report { parent: parent.record.id, mail, wake: None, event: None })
            }
            Some(parent) => {
                // An answer that beat a Stop is still delivered, but it must not start the tree again.
                let wakes = stop.is_none() && (child.identity.wake_parent || state.wake_parents);
                // The parent's last turn may be older than the root's read-only one. The child's turn
                // does not decide alone, since an explorer's result must leave its parent free to write.
                let root = &state.registry.get(self.root)?.record;
                let read_only =
                    parent.record.state.read_only || (child.state.read_only && root.state.read_only);
                Some(self.final_report(child, parent, answer, wakes.then_some(Wake { read_only })))
            }
        };
        Ok(TurnEnd { thread: id, state: child.state.clone(), report })
    }

    fn final_report(&self, child: &ThreadRecord, parent: &Node, answer: &str, wake: Option<Wake>) -> Report {
        let work = self.work_of(child).unwrap_or_default();
        let mail = result(child, parent.path(), answer, &work, wake.is_some());
        let text = if answer.is_empty() { child.state.reason.as_deref().unwrap_or_default() } else { answer };
        let event = Event::AgentResult {
            thread_id: child.id,
            path: child.identity.path.clone(),
            parent_id: parent.record.id,
            status: child.state.status,
            text: text.into(),
            files: work.files,
        };
        Report { parent: parent.record.id, mail, wake, event: Some(event) }
    }

    fn work_of(&self, child: &ThreadRecord) -> Result<Work> {
        let Some(turn) = child.state.turn else { return Ok(Work::default()) };
        let work = |db: &Db| {
            let mut replacements = db.replacements_by(child.id, db.first_change_of(child.id, turn)?)?;
            replacements.retain(|replacement| !replacement.was_seen);
            Ok(Work {
                files: db.files_changed(child.id, turn)?,
                conflicts: db.conflicts_of(child.id, MAX_FILES_IN_RESULT)?,
                replacements,
            })
        };
        self.services.workspace.store().read(work)
    }

    /// Counts and announces the report of a turn whose end is now stored.
    pub(super) fn reported(&self, state: &mut State, end: TurnEnd) -> Result<()> {
        let Some(Report { parent, mail, wake, event }) = end.report else { return Ok(()) };
        self.posted(state, parent, mail)?;
        state.registry.get_mut(parent)?.ask_to_wake(wake);
        event.into_iter().for_each(|event| self.services.outbox.emit(event));
        Ok(())
    }
}
