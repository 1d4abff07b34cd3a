//! History items and tools with their wire encodings, each made once and shared by every request.

use std::sync::OnceLock;

use bytes::Bytes;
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

/// One item of a history.
pub struct Entry {
    item: Item,
    step: ItemId,
    /// Per format: without the item's opaque data, and with it.
    encodings: [[OnceLock<Box<Encoded>>; 2]; 3],
}

impl Entry {
    /// The items of one model response share a `step`. An input item has its own.
    pub fn new(item: Item, step: ItemId) -> Self {
        Self { item, step, encodings: Default::default() }
    }

    pub fn item(&self) -> &Item {
        &self.item
    }

    pub fn step(&self) -> ItemId {
        self.step
    }

    pub(super) fn encoded(&self, target: &Target) -> &Encoded {
        let own = self.opaque().filter(|opaque| opaque.origin == target.name);
        self.encodings[target.format.api() as usize][usize::from(own.is_some())]
            .get_or_init(|| Box::new(target.encode(&self.item, own)))
    }

    fn opaque(&self) -> Option<&Opaque> {
        match &self.item.body {
            ItemBody::Reasoning { opaque, .. } => opaque.as_ref(),
            ItemBody::ToolCall(call) => call.opaque.as_ref(),
            _ => None,
        }
    }
}
