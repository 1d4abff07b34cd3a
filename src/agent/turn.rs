//! The turn loop. An item is stored before anything acts on it or announces it.

use std::sync::Arc;

use super::progress::Relay;
use super::{History, prompt};
use crate::model::{Model, Reply, Request};
use crate::protocol::{ChangeId, ContextKind, Effort, Event, Item, ItemBody, MailState, Result, Usage};
use crate::store::{ItemRecord, Unread};
use crate::tools::{Toolset, TurnContext};
use crate::workspace::Actor;

/// What a turn needs from whoever runs it.
pub trait Host: Send + Sync {
    /// What waits in the thread's inbox.
    fn unread(&self) -> Unread;
    /// The inbox was emptied into the history.
    fn delivered(&self);
    /// Counts a model request. `goes_on` is false when it gave the final answer.
    fn charge(&self, usage: Usage, goes_on: bool);
    /// Why no more requests may be made, if that is so.
    fn out_of_budget(&self) -> Option<String>;
}

pub enum Outcome {
    /// With the final answer.
    Completed(String),
    /// With the reason, unless the turn was cancelled.
    Interrupted(Option<String>),
    Errored(String),
}

pub struct Turn<'a> {
    /// Its `item` is replaced for each tool call.
    pub actor: Actor,
    pub context: Arc<TurnContext>,
    pub host: &'a dyn Host,
    pub history: &'a mut History,
    pub model: Model,
    pub effort: Option<Effort>,
    pub tools: Toolset,
}

impl Turn<'_> {
    pub async fn run(mut self) -> Result<Outcome> {
        let context = self.context.clone();
        let _running = context.services.workspace.running(self.actor.turn);
        let mut noticed = ChangeId(0);
        loop {
            context.cancel.run_until_cancelled(context.services.outbox.room()).await;
            if context.cancel.is_cancelled() {
                return Ok(Outcome::Interrupted(None));
            }
            if let Some(reason) = self.host.out_of_budget() {
                return Ok(Outcome::Interrupted(Some(reason)));
            }
            self.deliver(&mut noticed)?;
            let Some(Reply { items, usage, cut_off }) = self.ask_model().await? else { continue };
            let has_calls = items.iter().any(|item| matches!(item.body, ItemBody::ToolCall(_)));
            self.host.charge(usage, has_calls);
            let answer = final_text(&items);
            self.act_on(items).await?;
            if !has_calls && cut_off {
                return Ok(Outcome::Errored(format!(
                    "the model reached its output limit, so its answer is cut short:\n{answer}"
                )));
            }
            // Mail that came during the final answer waits, but the user's steering is answered.
            if !has_calls && self.host.unread().user_input == 0 {
                return Ok(Outcome::Completed(answer));
            }
        }
    }

    /// Moves the inbox into the history in one transaction, and adds a notice of changed files.
    fn deliver(&mut self, noticed: &mut ChangeId) -> Result<()> {
        let Actor { thread, turn, .. } = self.actor;
        let context = self.context.clone();
        let (workspace, outbox) = (&context.services.workspace, &context.services.outbox);
        let has_moved = std::mem::replace(noticed, workspace.last_change()) != *noticed;
        let notice = if has_moved { workspace.notice(thread)? } else { None };
        if notice.is_none() && self.host.unread() == Unread::default() {
            return Ok(());
        }
        let records: Vec<ItemRecord> = self.context.store.write(|db| {
            let notice = notice.as_ref().map(|(text, _)| Item::context(ContextKind::Notice, text));
            db.take_inbox(thread)?
                .into_iter()
                .chain(notice)
                .map(|item| db.append_item(thread, turn, item.id, item))
                .collect()
        })?;
        self.host.delivered();
        for record in records {
            if let ItemBody::Mail(mail) = &record.item.body {
                tracing::info!(mail_id = %record.item.id, kind = ?mail.kind, trigger_turn = mail.trigger_turn, "mail delivered");
                outbox.emit(Event::AgentMail {
                    thread_id: thread,
                    mail_id: record.item.id,
                    state: MailState::Delivered,
                    mail: mail.clone(),
                });
            }
            self.complete(record);
        }
        notice.map_or(Ok(()), |(_, up_to)| workspace.store().write(|db| db.set_told(thread, up_to)))
    }

    /// `None` if the turn is cancelled first. Text that the client was shown is kept either way.
    async fn ask_model(&mut self) -> Result<Option<Reply>> {
        let context = self.context.clone();
        let mut relay = Relay {
            outbox: &context.services.outbox,
            thread_id: self.actor.thread,
            turn_id: self.actor.turn,
            shown: Vec::new(),
        };
        let request = Request {
            instructions: prompt::instructions(&context.services.config),
            tools: &self.tools.offered(),
            history: self.history.entries(),
            agent: &self.actor.path,
            root: context.root,
            effort: self.effort,
        };
        let reply = tokio::select! {
            biased;
            () = context.cancel.cancelled() => Ok(None),
            reply = self.model.respond(request, &mut relay) => reply.map(Some),
        };
        let mut shown = relay.into_partial_items();
        match &reply {
            // What only a failed attempt had is no part of the history, but the client saw it begin.
            Ok(Some(reply)) => {
                shown.retain(|item| reply.items.iter().all(|kept| kept.id != item.id));
                let (thread_id, turn_id) = (self.actor.thread, self.actor.turn);
                shown.into_iter().for_each(|item| {
                    context.services.outbox.emit(Event::ItemCompleted { thread_id, turn_id, item })
                });
            }
            _ => self.act_on(shown).await?,
        }
        reply
    }

    /// Announces a stored item, and adds it to the history.
    pub(super) fn complete(&mut self, record: ItemRecord) {
        let (thread_id, turn_id) = (record.thread, record.turn);
        self.context.services.outbox.emit(Event::ItemCompleted {
            thread_id,
            turn_id,
            item: record.item.clone(),
        });
        self.history.push(record);
    }
}

fn final_text(items: &[Item]) -> String {
    let texts = items.iter().filter_map(|item| match &item.body {
        ItemBody::Message { text, is_final: true } => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}
