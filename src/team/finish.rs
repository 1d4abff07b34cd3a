//! The end of a turn. Its status and its one result are stored together.

use std::sync::Arc;
use std::time::Instant;

use super::mail::{note, result};
use super::registry::{Residency, Wake, interruption};
use super::stop::Stop;
use super::tree::{State, Tree};
use crate::agent::{History, Outcome};
use crate::protocol::{Conflict, Event, Item, ItemBody, Result, Status, ThreadId};
use crate::store::ThreadRecord;

impl Tree {
    pub(super) fn finish(
        self: &Arc<Self>,
        state: &mut State,
        id: ThreadId,
        outcome: Outcome,
        history: Option<History>,
    ) -> Result<()> {
        let node = state.registry.get_mut(id)?;
        let stop = node.turn.as_mut().and_then(|turn| turn.stop.take());
        let (status, reason, answer) = match (outcome, &stop) {
            (_, Some(Stop { closes: true, reason, .. })) => {
                (Status::Shutdown, Some(reason.clone()), String::new())
            }
            (Outcome::Completed(answer), _) => (Status::Completed, None, answer),
            (Outcome::Errored(cause), None) => (Status::Errored, Some(cause), String::new()),
            (_, Some(stop)) => (Status::Interrupted, Some(stop.reason.clone()), String::new()),
            (Outcome::Interrupted(reason), None) => (Status::Interrupted, reason, String::new()),
        };
        (node.record.state.status, node.record.state.reason) = (status, reason);
        node.residency = match (history, std::mem::replace(&mut node.residency, Residency::Unloaded)) {
            _ if status == Status::Shutdown => Residency::Unloaded,
            (Some(history), _) => Residency::Idle(history, Instant::now()),
            (None, Residency::InTurn) => Residency::Unloaded,
            (None, never_started) => never_started,
        };
        let mut record = node.record.clone();
        let (files, conflicts) = self.work_of(&record).unwrap_or_default();
        let caused_by_parent = stop.is_some_and(|stop| stop.parent_knows);
        let mut mail = mail_for_parent(state, &record, &answer, &files, &conflicts, caused_by_parent);
        let stored = self.commit(state, |db| {
            db.set_state(id, &record.state)?;
            mail.as_ref().map_or(Ok(()), |(parent, item)| db.post(*parent, item))
        });
        if let Err(cause) = &stored {
            (record.state.status, record.state.reason) = (Status::Errored, Some(cause.message.clone()));
            mail = mail_for_parent(state, &record, &answer, &files, &conflicts, false);
            state.unstored.push((id, mail.take()));
        }

        let node = state.registry.get_mut(id)?;
        node.record.state = record.state.clone();
        let turn = node.describe_turn()?;
        node.turn = None;
        self.announce(node);
        self.services.outbox.emit(Event::TurnCompleted { thread_id: id, turn });
        if let Some((parent_id, item)) = mail {
            let wakes = matches!(&item.body, ItemBody::Mail(mail) if mail.trigger_turn);
            self.posted(state, parent_id, item)?;
            if status != Status::Interrupted {
                let (path, text) = (
                    record.identity.path,
                    if answer.is_empty() { record.state.reason.unwrap_or_default() } else { answer },
                );
                self.services.outbox.emit(Event::AgentResult {
                    thread_id: id,
                    path,
                    parent_id,
                    status,
                    text,
                    files,
                });
            }
            let parent = state.registry.get_mut(parent_id)?;
            parent.ask_to_wake(wakes.then_some(Wake { read_only: parent.record.state.read_only }));
            self.wake_if_asked(state, parent_id);
        }
        self.wake_if_asked(state, id);
        self.make_room(state);
        self.settle_waits(state);
        if state.registry.is_quiet() {
            self.services.outbox.emit(Event::ThreadQuiet { thread_id: self.root });
        }
        Ok(())
    }

    /// The files that a child's turn changed, and the open conflicts that it has a part in.
    fn work_of(&self, child: &ThreadRecord) -> Result<(Vec<String>, Vec<Conflict>)> {
        let (Some(_), Some(turn)) = (child.parent, child.state.turn) else { return Ok(Default::default()) };
        let workspace = &self.services.workspace;
        let mut conflicts = workspace.conflicts()?;
        conflicts.retain(|conflict| conflict.authors.iter().any(|author| author.thread() == Some(child.id)));
        Ok((workspace.store().read(|db| db.files_changed(child.id, turn))?, conflicts))
    }

    /// Starts the turn that acknowledged input is owed, however long the queue is.
    fn wake_if_asked(self: &Arc<Self>, state: &mut State, id: ThreadId) {
        let mut start = || {
            let node = state.registry.get(id)?;
            let Some(wake) = node.wake.filter(|_| node.turn.is_none()) else { return Ok(()) };
            state.registry.check_open(id)?;
            let planned = self.plan_turn(state, &node.record, wake)?;
            self.commit(state, |db| db.set_state(id, &planned.state))?;
            self.launch(state, id, planned)
        };
        if let Err(cause) = start() {
            tracing::info!(thread_id = %id, %cause, "not woken; its mail stays unread");
        }
    }
}

fn mail_for_parent(
    state: &State,
    child: &ThreadRecord,
    answer: &str,
    files: &[String],
    conflicts: &[Conflict],
    caused_by_parent: bool,
) -> Option<(ThreadId, Item)> {
    let parent = state.registry.get(child.parent?).ok()?;
    let wakes = (child.identity.wake_parent || state.wake_parents) && child.state.status != Status::Shutdown;
    let item = match child.state.status {
        Status::Interrupted if caused_by_parent => return None,
        Status::Interrupted => note(parent.path(), interruption(child)),
        _ => result(child, parent.path(), answer, files, conflicts, wakes),
    };
    Some((parent.record.id, item))
}
