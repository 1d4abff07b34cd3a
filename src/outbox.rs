//! The one channel from the runtime to its client.
//!
//! Pushing never waits, so a change of state and its event are one step. The channel is bounded
//! all the same: whatever produces in a loop waits for [`Outbox::room`] on each round.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashSet;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;

use crate::protocol::{Approval, Decision, Event, ItemBody, ItemId, ThreadId};

/// Producers pause once about this many bytes wait for the client.
const HIGH_WATER: usize = 1 << 20;
/// What a message is taken to weigh apart from its text.
const OVERHEAD: usize = 512;
/// How long a client may take to read the last messages.
const FLUSH_GRACE: Duration = Duration::from_secs(2);

pub enum Outgoing {
    Event(Event),
    /// A question for the user. Dropping the sender means that nobody could be asked.
    Approval(Approval, oneshot::Sender<Decision>),
    /// A message that a front end encoded itself, which keeps its place among the events.
    Encoded(String),
}

#[derive(Clone, Default)]
pub struct Outbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    drained_blocking: Condvar,
    warned: DashSet<String>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Outgoing>,
    weight: usize,
    closed: bool,
}

impl Outbox {
    pub fn emit(&self, event: Event) {
        self.push(Outgoing::Event(event));
    }

    /// Shows the user a warning, unless it was shown before.
    pub fn warn_once(&self, message: String) {
        if self.0.warned.insert(message.clone()) {
            self.emit(Event::warning(message));
        }
    }

    pub fn push(&self, message: Outgoing) {
        let mut queue = self.0.queue.lock();
        if !queue.closed {
            queue.weight += OVERHEAD + text_len(&message);
            queue.messages.push_back(message);
            self.0.filled.notify_one();
        }
    }

    /// Emits a delta, joined to one of the same item that is still waiting.
    pub fn delta(&self, thread_id: ThreadId, item_id: ItemId, more: &str) {
        let mut queue = self.0.queue.lock();
        let waiting = queue.messages.iter_mut().rev().map_while(|message| match message {
            Outgoing::Event(Event::ItemDelta { item_id, text, .. }) => Some((*item_id, text)),
            _ => None,
        });
        if let Some((_, text)) = { waiting }.find(|(id, _)| *id == item_id) {
            text.push_str(more);
            queue.weight += more.len();
        } else {
            drop(queue);
            self.emit(Event::ItemDelta { thread_id, item_id, text: more.into() });
        }
    }

    /// Waits until the client has caught up.
    pub async fn room(&self) {
        while self.is_full() {
            let drained = self.0.drained.notified();
            if self.is_full() {
                drained.await;
            }
        }
    }

    /// [`Self::room`] for a plain thread.
    pub fn room_blocking(&self) {
        self.0.drained_blocking.wait_while(&mut self.0.queue.lock(), |queue| queue.weight >= HIGH_WATER);
    }

    /// Everything that waits, or `None` once the outbox is closed and empty. Safe to cancel.
    pub async fn take(&self) -> Option<VecDeque<Outgoing>> {
        loop {
            let (messages, closed) = self.drain();
            if !messages.is_empty() {
                return Some(messages);
            }
            if closed {
                return None;
            }
            self.0.filled.notified().await;
        }
    }

    /// Drops whatever is pushed from now on, and frees the producers that wait.
    pub fn close(&self) {
        let mut queue = self.0.queue.lock();
        queue.closed = true;
        self.make_room(&mut queue);
        self.0.filled.notify_one();
    }

    /// Closes it, and gives the task that writes it out a moment to finish.
    pub async fn close_and_flush<T>(&self, writer: JoinHandle<T>) {
        self.close();
        if !writer.is_finished() {
            let _ = tokio::time::timeout(FLUSH_GRACE, writer).await;
        }
    }

    fn is_full(&self) -> bool {
        self.0.queue.lock().weight >= HIGH_WATER
    }

    fn drain(&self) -> (VecDeque<Outgoing>, bool) {
        let mut queue = self.0.queue.lock();
        self.make_room(&mut queue);
        (std::mem::take(&mut queue.messages), queue.closed)
    }

    fn make_room(&self, queue: &mut Queue) {
        if std::mem::take(&mut queue.weight) >= HIGH_WATER {
            self.0.drained.notify_waiters();
            self.0.drained_blocking.notify_all();
        }
    }
}

fn text_len(message: &Outgoing) -> usize {
    let event = match message {
        Outgoing::Event(event) => event,
        Outgoing::Approval(approval, _) => return approval.command.len(),
        Outgoing::Encoded(json) => return json.len(),
    };
    match event {
        Event::ItemDelta { text, .. } | Event::AgentResult { text, .. } => text.len(),
        Event::AgentMail { mail, .. } => mail.text.len(),
        Event::ChangeRecorded { changes } => changes.len() * OVERHEAD,
        Event::ReplacementRecorded { replacements } => {
            replacements.iter().map(|it| (1 + it.removed.len() + it.brought_back.len()) * OVERHEAD).sum()
        }
        Event::ItemStarted { item, .. } | Event::ItemCompleted { item, .. } => match &item.body {
            ItemBody::ToolCall(call) => call.arguments.len() + call.result().len(),
            ItemBody::Mail(mail) => mail.text.len(),
            ItemBody::UserMessage { text, images } => {
                text.len() + images.iter().map(|image| image.data.len()).sum::<usize>()
            }
            ItemBody::Context { text, .. }
            | ItemBody::Message { text, .. }
            | ItemBody::Reasoning { text, .. } => text.len(),
        },
        _ => 0,
    }
}
