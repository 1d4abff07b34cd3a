//! The turn loop. An item is stored before anything acts on it or announces it.

use std::sync::Arc;

use super::inbox::Briefed;
use super::progress::Relay;
use super::{History, prompt};
use crate::guidance::Role;
use crate::model::{Entry, Model, Reply, Request, ToolSpec};
use crate::protocol::{Effort, ErrorKind, Event, Item, ItemBody, Result, Usage};
use crate::store::{ItemRecord, Unread};
use crate::tools::{Toolset, TurnContext};
use crate::workspace::Actor;

/// What a turn needs from whoever runs it.
pub trait Host: Send + Sync {
    /// What waits in the thread's inbox.
    fn unread(&self) -> Unread;
    /// The inbox was moved into the history, but for what is `left`. With `is_owed_a_turn`, some of that
    /// wakes the thread if this turn ends first.
    fn delivered(&self, left: Unread, is_owed_a_turn: bool);
    /// Counts a model request. `goes_on` is false when it gave the final answer.
    fn charge(&self, usage: Usage, goes_on: bool);
    /// Takes a final answer. A turn gives several if input arrives during one.
    fn answered(&self, text: String);
    /// Why no more requests may be made, if that is so.
    fn out_of_budget(&self) -> Option<String>;
    /// Whether the user has asked for a compaction since the last call.
    fn take_compaction_request(&self) -> bool;
    /// Fails if no child could be given this role.
    fn check_role(&self, role: &Role) -> Result<()>;
    /// The thread's children and open conflicts, if it has any.
    fn situation(&self) -> Option<String>;
}

pub enum Outcome {
    Completed,
    /// With the reason, unless the turn was cancelled.
    Interrupted(Option<String>),
    Errored(String),
}

pub struct Turn<'a> {
    /// Its `item` is replaced for each tool call.
    pub actor: Actor,
    pub context: &'a Arc<TurnContext>,
    pub host: &'a dyn Host,
    pub history: &'a mut History,
    pub model: Model,
    pub effort: Option<Effort>,
    pub tools: Toolset,
    /// It was started just to compact, and reads no input.
    pub only_compacts: bool,
}

impl<'a> Turn<'a> {
    pub async fn run(mut self) -> Result<Outcome> {
        let context = self.context;
        let _running = context.services.workspace.seen.running(&self.actor);
        context.cancel.run_until_cancelled(context.services.workspace.recovered()).await.transpose()?;
        // Between two steps, at most one compaction for each reason.
        let (mut briefed, mut has_compacted, mut has_overflowed) = (Briefed::default(), false, false);
        loop {
            context.cancel.run_until_cancelled(context.services.outbox.room()).await;
            if context.cancel.is_cancelled() {
                return Ok(Outcome::Interrupted(None));
            }
            if let Some(reason) = self.host.out_of_budget() {
                return Ok(Outcome::Interrupted(Some(reason)));
            }
            // Before the inbox is read, so that new input is seen as written.
            if self.host.take_compaction_request() || (!has_compacted && self.is_crowded()) {
                self.compact(false).await?;
                (briefed, has_compacted) = (Briefed::default(), true);
                continue;
            }
            if self.only_compacts {
                return Ok(Outcome::Completed);
            }
            let is_mail_held_back = self.deliver(&mut briefed)?;
            let Reply { items, usage, cut_off, .. } = match self.ask_model().await {
                Ok(Some(reply)) => reply,
                Ok(None) => continue,
                Err(error) if error.kind == ErrorKind::ContextOverflow && !has_overflowed => {
                    self.compact(true).await?;
                    (briefed, has_compacted, has_overflowed) = (Briefed::default(), true, true);
                    continue;
                }
                Err(error) => return Err(error),
            };
            (has_compacted, has_overflowed) = (false, false);
            let has_calls = items.iter().any(|item| matches!(item.body, ItemBody::ToolCall(_)));
            self.history.counted(usage.input_tokens);
            self.host.charge(usage, has_calls);
            let answer = final_text(&items);
            self.act_on(items).await?;
            if has_calls {
                continue;
            }
            if cut_off {
                return Ok(Outcome::Errored(format!(
                    "the model reached its output limit, so its answer is cut short:\n{answer}"
                )));
            }
            self.host.answered(answer);
            // Mail that came during the final answer waits, but the user's steering is answered.
            if !is_mail_held_back && self.host.unread().user_input == 0 {
                if self.host.take_compaction_request()
                    && let Err(cause) = self.compact(false).await
                {
                    context
                        .services
                        .outbox
                        .emit(Event::warning(format!("{} was not compacted: {cause}", self.actor.path)));
                }
                return Ok(Outcome::Completed);
            }
        }
    }

    pub(super) fn relay(&self) -> Relay<'a> {
        let (thread_id, turn_id) = (self.actor.thread, self.actor.turn);
        Relay {
            outbox: &self.context.services.outbox,
            thread_id,
            turn_id,
            is_silent: false,
            shown: Vec::new(),
        }
    }

    /// `None` if the turn is cancelled first.
    pub(super) async fn request(
        &self,
        history: &[Arc<Entry>],
        tools: &[&ToolSpec],
        relay: &mut Relay<'_>,
    ) -> Result<Option<Reply>> {
        let instructions = prompt::instructions(&self.context.services.config);
        let request = Request {
            instructions,
            tools,
            history,
            agent: &self.actor.path,
            root: self.context.root,
            effort: self.effort,
        };
        tokio::select! {
            biased;
            () = self.context.cancel.cancelled() => Ok(None),
            reply = self.model.respond(request, relay) => reply.map(Some),
        }
    }

    /// Text that the client was shown is kept even if the response does not end.
    async fn ask_model(&mut self) -> Result<Option<Reply>> {
        let mut relay = self.relay();
        let reply = self.request(self.history.entries(), &self.tools.offered(), &mut relay).await;
        let Relay { outbox, thread_id, turn_id, .. } = relay;
        let mut shown = relay.into_partial_items();
        match &reply {
            // What only a failed attempt had is no part of the history, but the client saw it begin.
            Ok(Some(reply)) => {
                shown.retain(|item| reply.items.iter().all(|kept| kept.id != item.id));
                shown
                    .into_iter()
                    .for_each(|item| outbox.emit(Event::ItemCompleted { thread_id, turn_id, item }));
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

pub(super) fn final_text(items: &[Item]) -> String {
    let texts = items.iter().filter_map(|item| match &item.body {
        ItemBody::Message { text, is_final: true } => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}
