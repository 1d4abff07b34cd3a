//! Passes a response on to the client as it streams.

use std::time::Duration;

use crate::model::{Progress, Stream};
use crate::outbox::Outbox;
use crate::protocol::{Event, Item, ItemBody, ItemId, ThreadId, TurnId};

pub(super) struct Relay<'a> {
    pub outbox: &'a Outbox,
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    /// For a response that is no part of the conversation.
    pub is_silent: bool,
    /// What the client has been shown.
    pub shown: Vec<(ItemId, Stream, String)>,
}

fn item(id: ItemId, stream: Stream, text: String) -> Item {
    let body = match stream {
        Stream::Message => ItemBody::Message { text, is_final: false },
        Stream::Reasoning => ItemBody::Reasoning { text, opaque: None },
    };
    Item { id, body }
}

impl Relay<'_> {
    /// What there is of a response that did not end.
    pub fn into_partial_items(self) -> Vec<Item> {
        self.shown.into_iter().map(|(id, stream, text)| item(id, stream, text)).collect()
    }
}

impl Progress for Relay<'_> {
    fn delta(&mut self, id: ItemId, stream: Stream, text: &str) {
        let Self { outbox, thread_id, turn_id, is_silent: false, .. } = *self else { return };
        match self.shown.iter_mut().rfind(|(shown, ..)| *shown == id) {
            Some((.., so_far)) => so_far.push_str(text),
            None => {
                outbox.emit(Event::ItemStarted { thread_id, turn_id, item: item(id, stream, String::new()) });
                self.shown.push((id, stream, text.into()));
            }
        }
        outbox.delta(thread_id, id, text);
    }

    fn retrying(&mut self, attempt: u32, delay: Duration, reason: &str) {
        let Self { outbox, thread_id, turn_id, .. } = *self;
        outbox.emit(Event::TurnRetrying {
            thread_id,
            turn_id,
            attempt,
            delay_ms: delay.as_millis() as u64,
            reason: reason.into(),
        });
    }

    fn outbox(&self) -> &Outbox {
        self.outbox
    }
}
