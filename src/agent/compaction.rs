//! Replaces a long history with a summary.
//!
//! The role, the task and unanswered input stay word for word, as references to the stored items.
//! The full history stays in the store for people to read.

use std::fmt::Write;
use std::sync::Arc;

use super::progress::Relay;
use super::prompt::is_interruption;
use super::{Turn, history};
use crate::model::{Entry, Reply, ToolSpec};
use crate::protocol::{ContextKind, ErrorKind, Event, Item, ItemBody, MailKind, Result};

const PROMPT: &str = include_str!("../prompts/compact.md");
const HEADING: &str = "[Your earlier work was compacted into these notes. Go on from them, and read a file again before you rewrite it.]";
const BE_BRIEF: &str = "Your last notes ran past your output limit. Write much shorter ones.";
/// How much of a tool's output a cut-down transcript keeps.
const CLIPPED_CHARS: usize = 1000;
const CUT_DOWN_ATTEMPTS: u32 = 4;

/// The indices of the entries that stay.
#[derive(Debug, Default, PartialEq)]
struct Kept {
    before: Vec<usize>,
    /// Input that the model has not answered yet, which goes after the summary.
    after: Vec<usize>,
}

/// Whether the input before this item has been dealt with. A summary stands for the answers that it replaced.
fn is_answer(item: &Item) -> bool {
    match item.body {
        ItemBody::Message { .. } | ItemBody::Reasoning { .. } | ItemBody::ToolCall(_) => true,
        ItemBody::Context { kind, .. } => kind == ContextKind::Summary || is_interruption(item),
        ItemBody::UserMessage { .. } | ItemBody::Mail(_) => false,
    }
}

/// Earlier tasks and word of their interruption stay too, newest first, while they fit in `budget` tokens.
/// Unanswered input that does not fit twice that is summarised with the rest, unless it is the task.
fn keep(items: &[&Item], budget: u64) -> Kept {
    let last = |wanted| {
        items.iter().rposition(|item| matches!(item.body, ItemBody::Context { kind, .. } if kind == wanted))
    };
    let is_mail = |item: &Item, wanted| matches!(&item.body, ItemBody::Mail(mail) if mail.kind == wanted);
    let is_task = |item: &Item| {
        matches!(item.body, ItemBody::UserMessage { .. })
            || is_mail(item, MailKind::Spawn)
            || is_mail(item, MailKind::Followup)
    };
    // What comes before a child's identity is its parent's conversation.
    let own = last(ContextKind::Identity).unwrap_or(0)..items.len();
    let latest_task = own.clone().rfind(|&index| is_task(items[index]));
    let answered = items.iter().rposition(|item| is_answer(item)).map_or(0, |index| index + 1).max(own.start);
    let (mut kept, mut room) = (Kept::default(), [budget, 2 * budget]);
    kept.before.extend([last(ContextKind::Environment), last(ContextKind::Identity)].into_iter().flatten());
    let may_stay = |item: &Item| !matches!(item.body, ItemBody::Context { .. }) || is_interruption(item);
    for index in own.rev().filter(|&index| may_stay(items[index])) {
        let (item, is_unanswered) = (items[index], index >= answered);
        let (room, size) = (&mut room[usize::from(is_unanswered)], history::tokens(item));
        if Some(index) == latest_task
            || is_mail(item, MailKind::Spawn)
            || ((is_unanswered || is_task(item) || is_interruption(item)) && size <= *room)
        {
            *room = room.saturating_sub(size);
            if is_unanswered { &mut kept.after } else { &mut kept.before }.push(index);
        }
    }
    kept.before.sort_unstable();
    kept.after.reverse();
    kept
}

/// The history as plain text of at most `max_bytes`, with its middle left out if need be.
fn transcript(items: &[&Item], max_bytes: usize) -> String {
    let mut text = String::new();
    for item in items {
        let _ = match &item.body {
            ItemBody::UserMessage { text: said, .. } => writeln!(text, "The user: {said}\n"),
            ItemBody::Message { text: said, .. } => writeln!(text, "You: {said}\n"),
            ItemBody::Mail(mail) => writeln!(text, "{}\n", mail.for_model()),
            ItemBody::Context { kind: ContextKind::Summary, text: notes } => writeln!(text, "{notes}\n"),
            ItemBody::Context { text: notice, .. } if is_interruption(item) => writeln!(text, "{notice}\n"),
            ItemBody::ToolCall(call) => writeln!(
                text,
                "You called {} {:.CLIPPED_CHARS$}\n{:.CLIPPED_CHARS$}\n",
                call.name,
                call.arguments,
                call.result()
            ),
            ItemBody::Context { .. } | ItemBody::Reasoning { .. } => Ok(()),
        };
    }
    if text.len() > max_bytes {
        let middle =
            text.floor_char_boundary(max_bytes / 3)..text.ceil_char_boundary(text.len() - max_bytes * 2 / 3);
        text.replace_range(middle, "\n[part left out]\n");
    }
    text
}

impl Turn<'_> {
    /// Whether the next request would come near the model's window, and compacting would help.
    pub(super) fn is_crowded(&self) -> bool {
        let window = self.model.context_window();
        self.history.tokens() > window / 5 * 4 && self.history.growth() > window / 10
    }

    /// Does nothing if the turn is cancelled first. With `has_overflowed`, the history is known not to fit.
    pub(super) async fn compact(&mut self, has_overflowed: bool) -> Result<()> {
        let (context, thread_id, turn_id) = (self.context, self.actor.thread, self.actor.turn);
        let outbox = &context.services.outbox;
        let mut summary = Item::context(ContextKind::Summary, "");
        outbox.emit(Event::ItemStarted { thread_id, turn_id, item: summary.clone() });
        let notes = match self.summarise(has_overflowed).await {
            Ok(Some(notes)) => notes,
            failed => {
                outbox.emit(Event::ItemCompleted { thread_id, turn_id, item: summary });
                return failed.map(drop);
            }
        };
        summary.body = ItemBody::Context { kind: ContextKind::Summary, text: format!("{HEADING}\n{notes}") };
        let added: Vec<Item> = [summary]
            .into_iter()
            .chain(self.host.situation().map(|text| Item::context(ContextKind::Notice, text)))
            .collect();
        let kept = keep(&self.history.items(), self.model.context_window() / 8);
        // First, so that a crash in between errs towards reading a file again.
        context.services.workspace.seen.forget(thread_id)?;
        self.history.compact(&context.store, &self.actor, &kept.before, &added, &kept.after)?;
        tracing::info!(tokens = self.history.tokens(), "compacted");
        added.into_iter().for_each(|item| outbox.emit(Event::ItemCompleted { thread_id, turn_id, item }));
        Ok(())
    }

    /// Asks with the whole history, which the provider has cached, or else with a transcript that fits.
    /// Notes that were refused or cut off are asked for again, from a shorter transcript.
    async fn summarise(&self, has_overflowed: bool) -> Result<Option<String>> {
        let entry = |text| {
            let item = Item::context(ContextKind::Notice, text);
            let step = item.id;
            Arc::new(Entry::new(item, step))
        };
        let (mut fault, mut advice) = ("", "");
        for attempt in u32::from(has_overflowed)..=CUT_DOWN_ATTEMPTS {
            let (history, tools): (Vec<_>, Vec<&ToolSpec>) = if attempt == 0 {
                (
                    self.history.entries().iter().cloned().chain([entry(PROMPT.into())]).collect(),
                    self.tools.offered(),
                )
            } else {
                let tokens =
                    self.model.context_window().min(self.history.tokens().max(self.history.growth()));
                let text = transcript(&self.history.items(), (tokens as usize * 4) >> attempt);
                (
                    vec![entry(format!("[A transcript of your work so far]\n{text}\n{PROMPT}{advice}"))],
                    Vec::new(),
                )
            };
            let mut relay = Relay { is_silent: true, ..self.relay() };
            match self.request(&history, &tools, &mut relay).await {
                Ok(Some(Reply { items, usage, cut_off, refused })) => {
                    self.host.charge(usage, true);
                    match super::turn::final_text(&items) {
                        _ if refused => fault = "the model or its provider refused to write a summary",
                        _ if cut_off => (fault, advice) = ("the summary ran past the output limit", BE_BRIEF),
                        // A reply with a tool call has no final text.
                        notes if notes.is_empty() => fault = "the model wrote no summary",
                        notes => return Ok(Some(notes)),
                    }
                }
                Err(error) if error.kind == ErrorKind::ContextOverflow && attempt < CUT_DOWN_ATTEMPTS => {}
                other => return other.map(|_| None),
            }
        }
        Err(ErrorKind::Provider.because(format!("the history could not be compacted: {fault}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(text: &str) -> Item {
        serde_json::from_value(serde_json::json!({"id": crate::protocol::ItemId::generate(), "type": "userMessage", "text": text})).unwrap()
    }

    #[test]
    fn the_latest_task_stays_whatever_its_size_and_earlier_ones_while_they_fit() {
        let answer = || Item::new(ItemBody::Message { text: "ok".into(), is_final: true });
        let long = "x".repeat(4000);
        let items = [
            Item::context(ContextKind::Environment, "here"),
            user("first"),
            answer(),
            user(&long),
            answer(),
            user(&long),
        ];
        assert_eq!(keep(&items.each_ref(), 100), Kept { before: vec![0, 1], after: vec![5] });
        assert_eq!(keep(&items.each_ref()[..5], 100), Kept { before: vec![0, 3], after: vec![] });
    }
}
