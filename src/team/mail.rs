//! Mail and the user's input. Both are stored before they are acknowledged.

use std::fmt::Write;
use std::sync::Arc;

use super::registry::Wake;
use super::tree::{State, Tree};
use crate::agent::prompt;
use crate::protocol::method::TurnStart;
use crate::protocol::{
    AgentPath, Conflict, Error, ErrorKind, Event, Image, Input, Item, ItemBody, ItemId, Mail, MailKind,
    MailState, Replacement, Result, Status, ThreadId, Turn,
};
use crate::store::ThreadRecord;

const MAX_MAIL_BYTES: usize = 256 << 10;
pub(super) const MAX_FILES_IN_RESULT: usize = 50;
const NAME_CHARS: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    User,
    Agent(ThreadId),
}

pub(super) fn mail(
    kind: MailKind,
    author: &AgentPath,
    recipient: &AgentPath,
    trigger_turn: bool,
    text: String,
) -> Item {
    Item::new(ItemBody::Mail(Mail {
        kind,
        author: Some(author.clone()),
        from_user: false,
        recipient: recipient.clone(),
        trigger_turn,
        text,
    }))
}

/// A message from the runtime. Like a result, it always fits.
fn note(recipient: &AgentPath, text: String) -> Item {
    Item::new(ItemBody::Mail(Mail {
        kind: MailKind::Message,
        author: None,
        from_user: false,
        recipient: recipient.clone(),
        trigger_turn: false,
        text,
    }))
}

/// What a parent is told of an interruption that it did not cause, or that came after an `answer`.
pub(super) fn interruption(child: &ThreadRecord, parent: &AgentPath, answer: &str) -> Item {
    let (path, reason) = (&child.identity.path, child.state.reason.as_deref().unwrap_or_default());
    let mut text =
        format!("{path} was interrupted, and will send no result: {reason}. followup_task starts it again.");
    if !answer.is_empty() {
        let _ = write!(text, " Before that it had answered:\n\n{answer}");
    }
    note(parent, text)
}

/// What a child's turn did to the workspace.
#[derive(Default)]
pub(super) struct Work {
    pub files: Vec<String>,
    /// The open ones that it has a part in.
    pub conflicts: Vec<Conflict>,
    /// Those of others' lines that it had not seen.
    pub replacements: Vec<Replacement>,
}

/// The result of `child`'s turn, which has its final status.
pub(super) fn result(
    child: &ThreadRecord,
    parent: &AgentPath,
    answer: &str,
    Work { files, conflicts, replacements }: &Work,
    wakes: bool,
) -> Item {
    let mut text = format!("Status: {}", child.state.status.as_str());
    if let Some(reason) = &child.state.reason {
        let _ = write!(text, " ({reason})");
    }
    if !files.is_empty() {
        let _ = write!(text, "\nFiles changed: {}", files[..files.len().min(MAX_FILES_IN_RESULT)].join(", "));
    }
    if files.len() > MAX_FILES_IN_RESULT {
        let _ = write!(text, " and {} more", files.len() - MAX_FILES_IN_RESULT);
    }
    for summary in Replacement::summaries(replacements).iter().take(MAX_FILES_IN_RESULT) {
        let _ = write!(text, "\n{summary}, unread");
    }
    for conflict in conflicts {
        let _ =
            write!(text, "\nConflict {} left open in {}: {}", conflict.id, conflict.path, conflict.summary());
    }
    if !answer.is_empty() {
        let _ = write!(text, "\n\n{answer}");
    }
    mail(MailKind::Result, &child.identity.path, parent, wakes, text)
}

pub(super) fn check_text(text: &str) -> Result<()> {
    match text.len() {
        _ if text.trim().is_empty() => Err(Error::invalid("the message is empty")),
        ..=MAX_MAIL_BYTES => Ok(()),
        _ => Err(ErrorKind::Limit.because(format!(
            "the message is over {} KiB: put the bulk in a file and name it",
            MAX_MAIL_BYTES >> 10
        ))),
    }
}

impl Tree {
    /// Sends a message, or with `trigger_turn` a followup.
    pub fn send(
        self: &Arc<Self>,
        sender: Sender,
        to: ThreadId,
        text: String,
        trigger_turn: bool,
    ) -> Result<ItemId> {
        check_text(&text)?;
        let state = &mut *self.state.lock();
        state.registry.check_open(to)?;
        let recipient = state.registry.get(to)?;
        let (path, limit) = (recipient.path().clone(), self.services.config.limits.max_mail);
        if trigger_turn && path.is_root() {
            return Err(Error::invalid(
                "only the user's input starts a turn of /root: send it a message instead",
            ));
        }
        // A followup is what makes an idle agent read its mailbox, so a full one still takes it.
        if recipient.unread.mail >= limit && !(trigger_turn && recipient.turn.is_none()) {
            return Err(ErrorKind::Limit.because(format!(
                "the mailbox of {path} is full ({limit} unread): wait until it has read them, or wake it with a followup if it is idle"
            )));
        }
        let (author, read_only) = match sender {
            Sender::User => (None, false),
            Sender::Agent(id) if id == to => return Err(Error::invalid("an agent cannot write to itself")),
            Sender::Agent(id) => {
                state.registry.check_open(id)?;
                let author = state.registry.get(id)?;
                (Some(author.path().clone()), author.record.state.read_only)
            }
        };
        let kind = if trigger_turn { MailKind::Followup } else { MailKind::Message };
        let note = (sender == Sender::User).then(|| note_to_parent(state, to, &text)).flatten();
        let item = Item::new(ItemBody::Mail(Mail {
            kind,
            from_user: author.is_none(),
            author,
            recipient: path,
            trigger_turn,
            text,
        }));
        let id = item.id;
        self.post(state, to, item, note, trigger_turn.then_some(Wake { read_only }))?;
        if sender == Sender::User {
            state.tokens_spent = 0;
        }
        Ok(id)
    }

    pub fn start_turn(self: &Arc<Self>, request: TurnStart) -> Result<Turn> {
        let state = &mut *self.state.lock();
        let node = state.registry.get_mut(request.thread_id)?;
        if node.turn.is_some() {
            return Err(ErrorKind::WrongState
                .because(format!("{} is in a turn already: steer it or interrupt it", node.path())));
        }
        let before = node.record.state.clone();
        let stored = &mut node.record.state;
        self.services.models.resolve(request.model.as_deref().or(stored.model.as_deref()))?;
        stored.model = request.model.or(stored.model.take());
        stored.effort = request.effort.or(stored.effort);
        stored.name = stored.name.take().or_else(|| name_from(&request.input));
        let started =
            self.tell(state, request.thread_id, &request.input, Wake { read_only: request.read_only });
        match started {
            Ok(_) if request.thread_id == self.root => state.wake_parents = request.wake_parents,
            Ok(_) => {}
            Err(_) => state.registry.get_mut(request.thread_id)?.record.state = before,
        }
        started
    }

    pub fn steer(self: &Arc<Self>, id: ThreadId, input: &[Input]) -> Result<Turn> {
        let state = &mut *self.state.lock();
        let node = state.registry.get(id)?;
        if node.turn.as_ref().is_none_or(|turn| turn.stop.is_some()) {
            return Err(
                ErrorKind::WrongState.because(format!("{} is not in a turn: start one instead", node.path()))
            );
        }
        if node.unread.user_input > self.services.config.limits.max_mail {
            return Err(ErrorKind::Limit
                .because(format!("{} has too much unread input: wait for its next step", node.path())));
        }
        let wake = Wake { read_only: node.record.state.read_only };
        self.tell(state, id, input, wake)
    }

    fn tell(self: &Arc<Self>, state: &mut State, id: ThreadId, input: &[Input], wake: Wake) -> Result<Turn> {
        state.registry.check_open(id)?;
        let (text, images) = (prompt::user_text(input), Image::all_in(input)?);
        if text.trim().is_empty() {
            return Err(Error::invalid("the input is empty"));
        }
        let note = note_to_parent(state, id, &text);
        self.post(state, id, Item::new(ItemBody::UserMessage { text, images }), note, Some(wake))?;
        state.tokens_spent = 0;
        state.registry.get(id)?.describe_turn()
    }

    /// Stores an item, a note for someone else, and the start of the turn that it asks for, together.
    fn post(
        self: &Arc<Self>,
        state: &mut State,
        to: ThreadId,
        item: Item,
        note: Option<(ThreadId, Item)>,
        wake: Option<Wake>,
    ) -> Result<()> {
        let node = state.registry.get(to)?;
        let start = wake
            .filter(|_| node.turn.is_none())
            .map(|wake| self.plan_turn(state, &node.record, wake))
            .transpose()?;
        if start.as_ref().is_some_and(|start| start.state.status == Status::Queued) {
            self.check_queue(state)?;
        }
        self.commit(state, |db| {
            db.post(to, &item)?;
            note.as_ref().map_or(Ok(()), |(parent, note)| db.post(*parent, note))?;
            start.as_ref().map_or(Ok(()), |start| db.set_state(to, &start.state))
        })?;
        for (recipient, item) in [(to, item)].into_iter().chain(note) {
            self.posted(state, recipient, item)?;
        }
        match start {
            Some(start) => self.launch(state, to, start)?,
            None => state.registry.get_mut(to)?.ask_to_wake(wake),
        }
        self.settle_waits(state);
        Ok(())
    }

    /// Counts and announces an item that is now in an inbox.
    pub(super) fn posted(&self, state: &mut State, to: ThreadId, item: Item) -> Result<()> {
        let unread = &mut state.registry.get_mut(to)?.unread;
        let ItemBody::Mail(mail) = item.body else {
            unread.user_input += 1;
            return Ok(());
        };
        unread.mail += 1;
        tracing::info!(root_id = %self.root, thread_id = %to, path = %mail.recipient, author = mail.sender(), mail_id = %item.id, kind = ?mail.kind, trigger_turn = mail.trigger_turn, "mail queued");
        self.services.outbox.emit(Event::AgentMail {
            thread_id: to,
            mail_id: item.id,
            state: MailState::Queued,
            mail,
        });
        Ok(())
    }
}

fn note_to_parent(state: &State, child: ThreadId, text: &str) -> Option<(ThreadId, Item)> {
    let child = state.registry.get(child).ok()?;
    let parent = state.registry.get(child.record.parent?).ok()?;
    Some((
        parent.record.id,
        note(parent.path(), format!("The user wrote to {} directly: {text:.500}", child.path())),
    ))
}

fn name_from(input: &[Input]) -> Option<String> {
    let first_line = |input: &Input| match input {
        Input::Text { text } => text
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(|line| format!("{line:.NAME_CHARS$}")),
        _ => None,
    };
    input.iter().find_map(first_line)
}
