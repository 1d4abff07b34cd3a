//! What a turn that ends early leaves in its history: the user's input that it had not read, and word of
//! an interruption. Left in the inbox, that input would show nowhere and pass for part of a later request.

use super::registry::{Node, Residency};
use super::tree::{State, Tree};
use crate::agent::{Outcome, prompt};
use crate::protocol::{Event, ItemBody, Result, ThreadId};
use crate::store::{Db, ItemRecord, ThreadRecord};

/// Moves the user's unread input into the thread's latest turn. Mail stays in the inbox.
fn take_input(db: &Db, thread: &ThreadRecord) -> Result<Vec<ItemRecord>> {
    let Some(turn) = thread.state.turn else { return Ok(Vec::new()) };
    // A child that has not begun has its identity there, which can wait with its task.
    if !db.inbox(thread.id)?.iter().any(|(_, item)| matches!(item.body, ItemBody::UserMessage { .. })) {
        return Ok(Vec::new());
    }
    let input = db.take_inbox(thread.id, |_| false)?;
    input.into_iter().map(|item| db.append_item(thread.id, turn, item.id, item)).collect()
}

/// Says why the thread's latest turn ends here, unless that turn added nothing to the history.
fn note_interruption(db: &Db, thread: &ThreadRecord, reason: &str) -> Result<Option<ItemRecord>> {
    let last = db.items(thread.id, None, true, 1)?.pop().filter(|last| Some(last.turn) == thread.state.turn);
    let notice = prompt::interruption(reason);
    last.map(|last| db.append_item(thread.id, last.turn, notice.id, notice)).transpose()
}

impl Node {
    /// Ends the history of a turn whose process died.
    pub fn store_crash(&mut self, db: &Db, reason: &str) -> Result<()> {
        take_input(db, &self.record)?;
        note_interruption(db, &self.record, reason)?;
        self.unread = db.unread(self.record.id)?;
        Ok(())
    }

    /// Brings a loaded history up to date with the store.
    pub fn extend_history(&mut self, records: Vec<ItemRecord>) {
        if let Residency::Idle(history, _) = &mut self.residency {
            records.into_iter().for_each(|record| history.push(record));
        }
    }
}

impl Tree {
    /// Stores and announces the last items of a turn. If the store fails, the input stays in the inbox.
    pub(super) fn store_unfinished(
        &self,
        state: &mut State,
        id: ThreadId,
        outcome: &Outcome,
    ) -> Result<Vec<ItemRecord>> {
        let node = state.registry.get(id)?;
        let reason = match (node.turn.as_ref().and_then(|turn| turn.stop.as_ref()), outcome) {
            // An answer that beat a stop left nothing undone, unless input came after it.
            (stop, Outcome::Completed) if stop.is_none() || node.unread.user_input == 0 => {
                return Ok(Vec::new());
            }
            (Some(stop), _) => Some(stop.reason.clone()),
            (None, Outcome::Interrupted(reason)) => reason.clone(),
            (None, _) => None,
        };
        let thread = node.record.clone();
        let stored = self.commit(state, |db| {
            let mut records = take_input(db, &thread)?;
            if let Some(reason) = &reason {
                records.extend(note_interruption(db, &thread, reason)?);
            }
            Ok((records, db.unread(id)?))
        });
        let Ok((records, unread)) =
            stored.inspect_err(|cause| tracing::warn!(%cause, "the last items of a turn are not stored"))
        else {
            return Ok(Vec::new());
        };
        state.registry.get_mut(id)?.unread = unread;
        for ItemRecord { turn, item, .. } in &records {
            self.services.outbox.emit(Event::ItemCompleted {
                thread_id: id,
                turn_id: *turn,
                item: item.clone(),
            });
        }
        Ok(records)
    }
}
