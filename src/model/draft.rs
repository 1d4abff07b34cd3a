//! A response while it arrives. It outlives a failed attempt, so that no text is shown twice.

use std::collections::HashSet;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::failure::{Failure, Retry};
use super::format::{Target, fresh_call_id};
use super::{Entry, Progress, Reply, Stream};
use crate::protocol::{Item, ItemBody, ItemId, ToolCall, Usage};

const MAX_PARTS: usize = 4096;
const CUT_OFF: &str = "Error: your response reached its output limit inside this call, so the call was not run. \
                       Do the work in several smaller calls.";

#[derive(Default)]
pub struct Draft {
    pub usage: Usage,
    pub cut_off: bool,
    pub refused: bool,
    /// Whether the end marker has arrived.
    pub ended: bool,
    parts: Vec<Part>,
    /// What failed attempts showed, until a part of this attempt takes it over.
    earlier: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Message,
    Reasoning,
    Call,
}

/// What will be one item.
pub struct Part {
    /// For a call, its arguments.
    pub text: String,
    pub call_id: String,
    pub name: String,
    /// Null when there is none.
    pub opaque: Value,
    /// Whether later events with its index belong to another part.
    pub closed: bool,
    id: ItemId,
    kind: Kind,
    index: Option<u64>,
    /// What the user has seen under this id, in any attempt.
    shown: String,
    /// How much of `text` is known to agree with `shown`.
    agreed: usize,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// A whole response must say or call something.
    pub fn check_answered(&self) -> Result<(), Failure> {
        let answers = |part: &Part| match part.kind {
            Kind::Message => !part.text.trim_start().is_empty(),
            Kind::Reasoning => false,
            Kind::Call => true,
        };
        if self.cut_off || self.parts.iter().any(answers) {
            return Ok(());
        }
        Err(Retry::Briefly
            .because("the model gave no answer and called no tool")
            .advise("Ask again in other words, or use another model"))
    }

    /// The open part that an event's `index` names, or the latest if it has none. Starts one if need be.
    pub fn part(&mut self, kind: Kind, index: Option<u64>) -> Result<&mut Part, Failure> {
        let named =
            |part: &Part| part.kind == kind && !part.closed && (index.is_none() || part.index == index);
        match self.parts.iter().rposition(named) {
            Some(position) => Ok(&mut self.parts[position]),
            None => self.start(kind, index),
        }
    }

    pub fn start(&mut self, kind: Kind, index: Option<u64>) -> Result<&mut Part, Failure> {
        if self.parts.len() == MAX_PARTS {
            return Err(Retry::Never.because(format!("the response has over {MAX_PARTS} items")));
        }
        let earlier =
            self.earlier.iter().position(|part| part.kind == kind).map(|at| self.earlier.remove(at));
        let (id, shown) =
            earlier.map_or_else(|| (ItemId::generate(), String::new()), |part| (part.id, part.shown));
        Ok(self.parts.push_mut(Part {
            text: String::new(),
            call_id: String::new(),
            name: String::new(),
            opaque: Value::Null,
            closed: false,
            id,
            kind,
            index,
            shown,
            agreed: 0,
        }))
    }

    /// The provider withheld the rest of the response: that is the answer, and no call of it runs.
    pub fn refuse(&mut self, explanation: Option<&str>) -> Result<(), Failure> {
        self.refused = true;
        self.parts.retain(|part| part.kind != Kind::Call);
        let text = &mut self.part(Kind::Message, None)?.text;
        if !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(explanation.unwrap_or("The provider's content filter stopped this response."));
        Ok(())
    }

    /// Reports the text that the user has not seen yet.
    pub fn show(&mut self, progress: &mut dyn Progress) {
        for part in &mut self.parts {
            let stream = match part.kind {
                Kind::Message => Stream::Message,
                Kind::Reasoning => Stream::Reasoning,
                Kind::Call => continue,
            };
            if let Some(unseen) = part.text[part.agreed..].strip_prefix(&part.shown[part.agreed..])
                && !unseen.is_empty()
                && !part.text.trim_start().is_empty()
            {
                progress.delta(part.id, stream, unseen);
                part.shown.push_str(unseen);
                part.agreed = part.text.len();
            }
        }
    }

    /// Forgets a failed attempt, except what it showed.
    pub fn restart(&mut self) {
        let Self { parts, earlier, .. } = std::mem::take(self);
        self.earlier = parts.into_iter().chain(earlier).filter(|part| !part.shown.is_empty()).collect();
    }

    pub fn finish(self, target: &Target, history: &[Arc<Entry>]) -> Reply {
        let is_final = self.parts.iter().all(|part| part.kind != Kind::Call);
        let mut call_ids = HashSet::new();
        let items = self.parts.into_iter().filter_map(
            |Part { id, mut text, mut call_id, name, opaque, kind, .. }| {
                text.shrink_to_fit();
                let is_blank = text.trim_start().is_empty();
                let opaque = target.seal(opaque);
                let body = match kind {
                    Kind::Message | Kind::Reasoning if is_blank && opaque.is_none() => return None,
                    Kind::Message => ItemBody::Message { text, is_final },
                    Kind::Reasoning => ItemBody::Reasoning { text, opaque },
                    Kind::Call => {
                        if call_id.is_empty()
                            || has_call(history, &call_id)
                            || !call_ids.insert(call_id.clone())
                        {
                            call_id = fresh_call_id(id);
                        }
                        let arguments = if is_blank && !self.cut_off { "{}".into() } else { text };
                        let is_cut = self.cut_off && serde_json::from_str::<IgnoredAny>(&arguments).is_err();
                        let output = is_cut.then(|| CUT_OFF.into());
                        ItemBody::ToolCall(ToolCall { call_id, name, arguments, output, opaque })
                    }
                };
                Some(Item { id, body })
            },
        );
        Reply { items: items.collect(), usage: self.usage, cut_off: self.cut_off, refused: self.refused }
    }
}

fn has_call(history: &[Arc<Entry>], id: &str) -> bool {
    history.iter().any(|entry| matches!(&entry.item().body, ItemBody::ToolCall(call) if call.call_id == id))
}
