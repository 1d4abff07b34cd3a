//! What a run has seen so far. It turns events into lines of the log, and does no I/O.

use std::collections::{BTreeMap, HashMap};

use crate::cli::text::{self, DIM, GREEN, RED, YELLOW, brief, paint, plain, spelled};
use crate::cli::{changes, conflicts, transcript};
use crate::protocol::*;

/// How much of a message a line of the log shows.
const WIDTH: usize = 200;
/// How much of a streaming text is kept, in bytes.
const TAIL: usize = 400;
/// A larger group of changes is logged as a count.
const LISTED_CHANGES: usize = 5;

pub struct Progress {
    root: ThreadId,
    paths: HashMap<ThreadId, AgentPath>,
    activities: HashMap<ThreadId, Activity>,
    /// The final messages of the root's latest turn.
    pub answer: Option<String>,
    /// The files that this tree changed.
    pub files: BTreeMap<String, Touched>,
    /// The first replacement that was recorded during the run.
    pub first_replacement: Option<ReplacementId>,
}

pub struct Touched {
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub authors: Vec<Author>,
}

/// An agent's latest item in progress.
struct Activity {
    item: ItemId,
    label: String,
    /// The end of what the item has streamed.
    tail: String,
}

impl Progress {
    pub fn new(root: ThreadId, agents: Vec<Agent>) -> Self {
        let paths = agents.into_iter().map(|agent| (agent.thread_id, agent.path)).collect();
        Self {
            root,
            paths,
            activities: HashMap::new(),
            answer: None,
            files: BTreeMap::new(),
            first_replacement: None,
        }
    }

    pub fn is_ours(&self, author: &Author) -> bool {
        author.thread().is_some_and(|thread| self.paths.contains_key(&thread))
    }

    /// What a running agent is doing.
    pub fn activity(&self, thread: ThreadId) -> String {
        let Some(Activity { label, tail, .. }) = self.activities.get(&thread) else {
            return "waiting for the model".into();
        };
        match tail.lines().rfind(|line| !line.trim().is_empty()) {
            Some(line) => format!("{}: {}", brief(label, 30), brief(line, WIDTH)),
            None => label.clone(),
        }
    }

    /// Takes in an event, and returns what to log of it.
    pub fn note(&mut self, event: Event) -> Option<String> {
        let (thread, line) = match event {
            Event::AgentSpawned(agent) => {
                self.paths.insert(agent.thread_id, agent.path);
                return None;
            }
            // The root goes on, so what it said before was not yet the answer.
            Event::TurnStarted { thread_id, .. } if thread_id == self.root => {
                (thread_id, brief(&self.answer.take()?, WIDTH))
            }
            Event::TurnCompleted { thread_id, turn } => {
                self.activities.remove(&thread_id);
                let reason = turn.reason.filter(|_| thread_id != self.root)?;
                let style = if turn.status == Status::Errored { RED } else { YELLOW };
                (thread_id, paint(style, format!("{}: {}", turn.status.as_str(), brief(&reason, WIDTH))))
            }
            Event::TurnRetrying { thread_id, delay_ms, reason, .. } => {
                let (seconds, reason) = (delay_ms as f64 / 1e3, brief(&reason, WIDTH));
                (thread_id, paint(YELLOW, format!("trying again in {seconds:.1}s: {reason}")))
            }
            Event::ItemStarted { thread_id, item, .. } => (thread_id, self.started(thread_id, item)?),
            Event::ItemDelta { thread_id, item_id, text } => {
                let activity = self.activities.get_mut(&thread_id).filter(|it| it.item == item_id)?;
                activity.tail += &text;
                activity
                    .tail
                    .drain(..activity.tail.floor_char_boundary(activity.tail.len().saturating_sub(TAIL)));
                return None;
            }
            Event::ItemCompleted { thread_id, item, .. } => (thread_id, self.completed(thread_id, item)?),
            Event::ChangeRecorded { changes } => return self.changed(changes),
            Event::ReplacementRecorded { replacements } => {
                self.first_replacement =
                    self.first_replacement.or(replacements.first().map(|first| first.id));
                return None;
            }
            Event::ConflictOpened { conflict } => return Some(conflicts::line(&conflict)),
            Event::ConflictResolved { conflict } => {
                return Some(paint(GREEN, format!("conflict {} is resolved", conflict.id)));
            }
            Event::ShowMessage { message, .. } => return Some(paint(YELLOW, message)),
            _ => return None,
        };
        Some(format!("{}  {line}", text::name(self.paths.get(&thread)?)))
    }

    fn started(&mut self, thread: ThreadId, item: Item) -> Option<String> {
        let (label, is_call) = match &item.body {
            ItemBody::ToolCall(call) => (transcript::call(call), true),
            ItemBody::Reasoning { .. } => ("thinking".into(), false),
            _ => ("writing".into(), false),
        };
        let line = is_call.then(|| paint(DIM, &label));
        self.activities.insert(thread, Activity { item: item.id, label, tail: String::new() });
        line
    }

    fn completed(&mut self, thread: ThreadId, item: Item) -> Option<String> {
        if self.activities.get(&thread).is_some_and(|activity| activity.item == item.id) {
            self.activities.remove(&thread);
        }
        match item.body {
            ItemBody::Message { text, is_final: true } if thread == self.root => {
                self.answer = Some(match self.answer.take() {
                    Some(earlier) => earlier + "\n\n" + &text,
                    None => text,
                });
                None
            }
            ItemBody::Message { text, is_final: true } => {
                Some(format!("{} {}", paint(GREEN, "done:"), brief(&text, WIDTH)))
            }
            ItemBody::Message { text, .. } => Some(brief(&text, WIDTH)).filter(|line| !line.is_empty()),
            ItemBody::Mail(mail) if matches!(mail.kind, MailKind::Spawn | MailKind::Followup) => {
                Some(format!("{} {}", paint(DIM, "task:"), brief(&mail.text, WIDTH)))
            }
            ItemBody::ToolCall(call) if transcript::failed(&call) => {
                Some(paint(RED, brief(plain(call.result()).lines().next()?, WIDTH)))
            }
            _ => None,
        }
    }

    fn changed(&mut self, changes: Vec<Change>) -> Option<String> {
        for change in &changes {
            let ours: Vec<Author> = change.authors.iter().filter(|it| self.is_ours(it)).cloned().collect();
            if !ours.is_empty() {
                let first = Touched { before: change.before, after: None, authors: Vec::new() };
                let file = self.files.entry(change.path.clone()).or_insert(first);
                file.after = change.after;
                file.authors.extend(ours);
            }
        }
        if changes.len() > LISTED_CHANGES {
            let authors = Author::names(changes.iter().flat_map(|change| &change.authors), ", ");
            return Some(format!("{}  changed {} files", text::name(authors), changes.len()));
        }
        let line = |change: &Change| {
            let verb = changes::verb(change.before, change.after);
            format!("{}  {verb} {}", text::authors(&change.authors), spelled(&change.path))
        };
        Some(changes.iter().map(line).collect::<Vec<_>>().join("\n")).filter(|lines| !lines.is_empty())
    }
}
