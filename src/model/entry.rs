//! History items and tools with their wire encodings, each made once and shared by every request.

use std::sync::OnceLock;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;

use super::format::{Encoded, Format, Target};
use crate::protocol::{Item, ItemBody, ItemId, Opaque};

/// What a model is told of a tool.
pub struct ToolSpec {
    name: String,
    pub(super) description: String,
    pub(super) parameters: Value,
    encodings: [OnceLock<Bytes>; 3],
}

impl ToolSpec {
    /// `parameters` is the JSON Schema of the arguments.
    pub fn new(name: &str, description: &str, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters, encodings: Default::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn encoded(&self, format: &dyn Format) -> &Bytes {
        self.encodings[format.api() as usize].get_or_init(|| format.tool(self).to_string().into())
    }
}

/// What an item may carry besides text, and a request can do without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    Opaque,
    Images,
}

/// One item of a history.
pub struct Entry {
    item: Item,
    step: ItemId,
    /// The models that refused its extra.
    refused_by: Mutex<Vec<String>>,
    /// Per format: without the item's extra, and with it.
    encodings: [[OnceLock<Box<Encoded>>; 2]; 3],
}

impl Entry {
    /// The items of one model response share a `step`. An input item has its own.
    pub fn new(item: Item, step: ItemId) -> Self {
        Self { item, step, refused_by: Mutex::default(), encodings: Default::default() }
    }

    pub fn item(&self) -> &Item {
        &self.item
    }

    pub fn step(&self) -> ItemId {
        self.step
    }

    pub(super) fn encoded(&self, target: &Target) -> &Encoded {
        let with_extra = self.extra_for(target.name).is_some();
        self.encodings[target.format.api() as usize][usize::from(with_extra)]
            .get_or_init(|| Box::new(target.encode(&self.item, with_extra)))
    }

    /// What this model is sent besides the text. Opaque data goes only to the model that made it.
    pub(super) fn extra_for(&self, model: &str) -> Option<Extra> {
        let extra = match &self.item.body {
            ItemBody::UserMessage { images, .. } if !images.is_empty() => Extra::Images,
            body if opaque_of(body)?.origin == model => Extra::Opaque,
            _ => return None,
        };
        self.refused_by.lock().iter().all(|name| name != model).then_some(extra)
    }

    /// Stops sending this model the item's `extra`. Tells whether it had any.
    pub(super) fn withhold(&self, extra: Extra, model: &str) -> bool {
        let has_it = self.extra_for(model) == Some(extra);
        if has_it {
            self.refused_by.lock().push(model.into());
        }
        has_it
    }
}

pub(super) fn opaque_of(body: &ItemBody) -> Option<&Opaque> {
    match body {
        ItemBody::Reasoning { opaque, .. } => opaque.as_ref(),
        ItemBody::ToolCall(call) => call.opaque.as_ref(),
        _ => None,
    }
}
