//! Runs the tool calls of one response, in order. Neighbours that only read run side by side.
//!
//! A call is stored before it runs, so after a crash it is known to have been made and is never made again.

use std::collections::VecDeque;

use futures_util::future::join_all;

use super::Turn;
use crate::protocol::{Event, Item, ItemBody, Result, ToolCall};
use crate::store::ItemRecord;
use crate::tools::Call;
use crate::workspace::Actor;

const MAX_SIDE_BY_SIDE: usize = 8;

fn tool_call(record: &ItemRecord) -> Option<&ToolCall> {
    match &record.item.body {
        ItemBody::ToolCall(call) => Some(call),
        _ => None,
    }
}

impl Turn<'_> {
    pub(super) async fn act_on(&mut self, items: Vec<Item>) -> Result<()> {
        let Some(step) = items.first().map(|item| item.id) else { return Ok(()) };
        let Actor { thread, turn, .. } = self.actor;
        let mut rest: VecDeque<ItemRecord> = self
            .context
            .store
            .write(|db| items.into_iter().map(|item| db.append_item(thread, turn, step, item)).collect())?;
        while let Some(next) = rest.front() {
            let only_reads =
                |record: &&ItemRecord| tool_call(record).is_some_and(|call| self.tools.only_reads(call));
            let readers = rest.iter().take(MAX_SIDE_BY_SIDE).take_while(only_reads).count();
            let has_calls = tool_call(next).is_some();
            let mut group: Vec<ItemRecord> = rest.drain(..readers.max(1)).collect();
            if has_calls {
                join_all(group.iter_mut().map(|record| self.run_call(record))).await;
                self.context.store.write(|db| group.iter().try_for_each(|record| db.update_item(record)))?;
            }
            group.into_iter().for_each(|record| self.complete(record));
            if !rest.is_empty() {
                // A child that was just spawned starts now, and an interrupt gets through.
                tokio::task::yield_now().await;
                self.context.cancel.run_until_cancelled(self.context.services.outbox.room()).await;
            }
        }
        let workspace = &self.context.services.workspace;
        if workspace.seen.end_response(&self.actor) {
            let actor = self.actor.clone();
            workspace.queue(move |workspace| workspace.seen.take_in_readings(&actor)).await?;
        }
        Ok(())
    }

    async fn run_call(&self, record: &mut ItemRecord) {
        let (thread_id, turn_id, item) = (record.thread, record.turn, record.item.clone());
        let actor = Actor { item: item.id, ..self.actor.clone() };
        self.context.services.outbox.emit(Event::ItemStarted { thread_id, turn_id, item });
        let ItemBody::ToolCall(request) = &mut record.item.body else { return };
        if request.output.is_some() {
            return;
        }
        request.output = Some(if self.context.cancel.is_cancelled() {
            "Error: the turn was interrupted, and this call was not run.".into()
        } else {
            tracing::debug!(tool = request.name, "tool call");
            self.tools.run(request, Call { actor, turn: self.context.clone() }).await
        });
    }
}
