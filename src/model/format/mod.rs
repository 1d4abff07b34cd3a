//! What the three wire formats have in common. Each maps a history to a request, and events to a draft.

mod anthropic;
mod chat;
mod responses;

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::body::Body;
use super::draft::Draft;
use super::entry::opaque_of;
use super::failure::Failure;
use super::family::Family;
use super::{Entry, Request, ToolSpec};
use crate::config::Api;
use crate::protocol::{Image, Item, ItemBody, ItemId, Opaque, Usage};

pub trait Format: Sync {
    fn api(&self) -> Api;
    /// Below the provider's base URL.
    fn path(&self) -> &'static str;
    fn models_path(&self) -> &'static str {
        "models"
    }
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn tool(&self, tool: &ToolSpec) -> Value;
    fn input(&self, text: &str) -> Bytes;
    fn image(&self, image: &Image) -> Bytes;
    fn message(&self, text: &str, is_final: bool) -> Bytes;
    /// Only ever given the opaque data that [`Self::decode`] made.
    fn reasoning(&self, text: &str, opaque: Value) -> Bytes;
    /// The call, and its result.
    fn call(&self, call: Call) -> [Bytes; 2];
    /// Splices the encoded tools and history into a request.
    fn body(&self, target: &Target, request: &Request) -> Body;

    /// Applies the data of one event.
    fn decode(&self, data: &str, draft: &mut Draft) -> Result<(), Failure>;
}

pub fn of(api: Api) -> &'static dyn Format {
    match api {
        Api::Chat => &chat::Chat,
        Api::Responses => &responses::Responses,
        Api::Anthropic => &anthropic::Anthropic,
    }
}

/// The model that a request is written for.
pub struct Target<'a> {
    pub format: &'static dyn Format,
    /// As `provider/model`.
    pub name: &'a str,
    pub max_output_tokens: Option<u64>,
}

/// One item in one format.
pub enum Encoded {
    /// A text and its images.
    Input(Bytes, Box<[Bytes]>),
    Message(Bytes),
    Reasoning(Bytes),
    Call([Bytes; 2]),
    /// Reasoning that this model cannot use, or a blank message.
    Omitted,
}

/// A tool call, mended where a provider would refuse it.
pub struct Call<'a> {
    item: ItemId,
    id: &'a str,
    name: &'a str,
    /// A JSON object.
    arguments: &'a str,
    result: &'a str,
    opaque: Option<Value>,
}

impl Target<'_> {
    /// Files opaque data under its format, because a provider's `api` may change between runs.
    pub fn seal(&self, data: Value) -> Option<Opaque> {
        (!data.is_null()).then(|| Opaque {
            origin: self.name.into(),
            data: json!({ self.format.path(): data }).to_string(),
        })
    }

    /// `with_extra` says whether this model gets the item's opaque data or images.
    pub fn encode(&self, item: &Item, with_extra: bool) -> Encoded {
        let format = self.format;
        let opaque = opaque_of(&item.body)
            .filter(|_| with_extra)
            .and_then(|opaque| serde_json::from_str::<Map<_, _>>(&opaque.data).ok()?.remove(format.path()))
            .filter(Value::is_object);
        let input = |text: &str, images: &[Image]| {
            Encoded::Input(
                format.input(or_placeholder(text)),
                images.iter().map(|image| format.image(image)).collect(),
            )
        };
        match &item.body {
            ItemBody::UserMessage { text, images } if with_extra || images.is_empty() => input(text, images),
            ItemBody::UserMessage { text, .. } => {
                input(&format!("{text}\n\n[You cannot see the image: your provider refused it]"), &[])
            }
            ItemBody::Context { text, .. } => input(text, &[]),
            ItemBody::Mail(mail) => input(&mail.for_model(), &[]),
            ItemBody::Message { text, .. } if text.trim_start().is_empty() => Encoded::Omitted,
            ItemBody::Message { text, is_final } => Encoded::Message(format.message(text, *is_final)),
            ItemBody::Reasoning { text, .. } => {
                opaque.map_or(Encoded::Omitted, |opaque| Encoded::Reasoning(format.reasoning(text, opaque)))
            }
            ItemBody::ToolCall(call) => Encoded::Call(format.call(Call {
                item: item.id,
                id: &call.call_id,
                name: if is_identifier(&call.name) { &call.name } else { "invalid_name" },
                arguments: &as_object(&call.arguments),
                result: or_placeholder(call.result()),
                opaque,
            })),
        }
    }

    /// This model's word for the request's effort.
    fn effort(&self, request: &Request) -> Option<&'static str> {
        request.effort.map(|effort| Family::of(self.name).word_for(effort))
    }

    /// Starts a request with the model, the format's own `fields` and the tools. Null fields are left out.
    fn open(&self, mut fields: Value, tools: &[&ToolSpec]) -> Body {
        fields["model"] = self.name.split_once('/').map(|(_, model)| model).into();
        fields["stream"] = true.into();
        let mut body = Body::default();
        body.push("{");
        body.push(members(fields));
        body.list([r#","tools":["#, ",", "]"], tools.iter().map(|tool| tool.encoded(self.format)));
        body
    }

    /// Splits a history into runs: consecutive inputs, or the items of one response.
    fn runs<'a>(&'a self, history: &'a [Arc<Entry>]) -> impl Iterator<Item = Run<'a>> {
        let is_input = |entry: &Entry| {
            matches!(
                entry.item().body,
                ItemBody::UserMessage { .. } | ItemBody::Context { .. } | ItemBody::Mail(_)
            )
        };
        history
            .chunk_by(
                move |a, b| if is_input(a) { is_input(b) } else { !is_input(b) && a.step() == b.step() },
            )
            .map(|entries| Run { entries, target: self })
    }
}

#[derive(Clone, Copy)]
struct Run<'a> {
    entries: &'a [Arc<Entry>],
    target: &'a Target<'a>,
}

impl<'a> Run<'a> {
    fn items(self) -> impl DoubleEndedIterator<Item = &'a Encoded> + ExactSizeIterator {
        self.entries.iter().map(|entry| entry.encoded(self.target))
    }

    /// What the model said, in order. Providers refuse reasoning that leads to nothing, so that is left out.
    fn output(self) -> impl Iterator<Item = &'a Bytes> {
        let last = self.items().rposition(|item| matches!(item, Encoded::Message(_) | Encoded::Call(_)));
        self.items().take(last.map_or(0, |last| last + 1)).filter_map(|item| match item {
            Encoded::Message(said) | Encoded::Reasoning(said) | Encoded::Call([said, _]) => Some(said),
            _ => None,
        })
    }

    /// What the model was told: inputs, or the results of its calls.
    fn input(self) -> impl Iterator<Item = &'a Bytes> {
        self.items().filter_map(|item| match item {
            Encoded::Input(told, _) | Encoded::Call([_, told]) => Some(told),
            _ => None,
        })
    }

    fn images(self) -> impl Iterator<Item = &'a Bytes> {
        self.items().flat_map(|item| if let Encoded::Input(_, images) = item { &images[..] } else { &[] })
    }
}

impl Call<'_> {
    /// The id, unless another provider made one that a strict format refuses.
    fn strict_id(&self) -> Cow<'_, str> {
        if is_identifier(self.id) { self.id.into() } else { fresh_call_id(self.item).into() }
    }
}

pub fn fresh_call_id(item: ItemId) -> String {
    format!("call_{}", item.0.simple())
}

fn is_identifier(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Some providers refuse blank text.
fn or_placeholder(text: &str) -> &str {
    if text.trim_start().is_empty() { "(empty)" } else { text }
}

/// Servers parse the arguments of earlier calls, and refuse the whole request over one that is no object.
fn as_object(arguments: &str) -> Cow<'_, str> {
    match serde_json::from_str::<Map<_, _>>(arguments) {
        Ok(_) => arguments.into(),
        Err(_) => json!({ "invalid_arguments": arguments }).to_string().into(),
    }
}

/// JSON text with no spare capacity, as it may be kept for long.
fn encode(value: Value) -> Bytes {
    value.to_string().into_bytes().into_boxed_slice().into()
}

/// A string without its quotes, or an object without its braces.
fn inside(value: Value) -> Bytes {
    let json = encode(value);
    json.slice(1..json.len() - 1)
}

/// The members of an object that are not null.
fn members(mut object: Value) -> Bytes {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    inside(object)
}

/// A string of an event, borrowed unless it has escapes. Serde would copy a bare `Cow` inside an `Option`.
#[derive(Default, Deserialize, Serialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An absent string is an empty one.
fn text<'a>(field: &'a Option<Text>) -> &'a str {
    field.as_deref().unwrap_or_default()
}

/// Reads OpenAI's token counts, whose names differ between its two formats.
fn openai_usage(usage: &Value, [input, details, output]: [&str; 3]) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or_default();
    Usage {
        input_tokens: count(&usage[input]),
        cached_input_tokens: count(&usage[details]["cached_tokens"]),
        output_tokens: count(&usage[output]),
    }
}
