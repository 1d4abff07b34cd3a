//! The tools of one turn: which are offered, and how a call reaches one.

use std::sync::Arc;

use super::{Call, Effect, Tool};
use crate::model::ToolSpec;
use crate::protocol::{Error, ToolCall};

pub struct Toolset {
    tools: Vec<Arc<dyn Tool>>,
    /// Tools that are not offered, but answer when called.
    hidden: Vec<&'static str>,
}

impl Toolset {
    pub fn new(tools: Vec<Arc<dyn Tool>>, hidden: Vec<&'static str>) -> Self {
        Self { tools, hidden }
    }

    /// Keeps only the named tools, if there are names. A tool for editing brings the other kind with it.
    pub fn narrowed_to(mut self, names: Option<&[String]>) -> Self {
        let edits = |name: &str| matches!(name, "edit_file" | "apply_patch");
        let is_named = |name: &str| {
            names.is_none_or(|names| names.iter().any(|named| named == name || (edits(named) && edits(name))))
        };
        self.tools.retain(|tool| is_named(tool.spec().name()));
        self
    }

    pub fn offered(&self) -> Vec<&ToolSpec> {
        self.tools.iter().map(|tool| tool.spec()).filter(|spec| !self.hidden.contains(&spec.name())).collect()
    }

    fn find(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.tools.iter().find(|tool| tool.spec().name() == name)
    }

    pub fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_none_or(|tool| tool.effect() == Effect::Reads)
    }

    /// The output for the model. That of a failed call starts with `Error:`.
    pub async fn run(&self, request: &ToolCall, call: Call) -> String {
        let result = match self.find(&request.name) {
            Some(tool) if tool.effect() == Effect::WritesFiles && call.turn.read_only => Err(Error::invalid(
                "this turn is read-only, so nothing may be written: describe the change in your answer instead",
            )),
            Some(tool) => tool.run(&request.arguments, call).await,
            None => {
                let names: Vec<&str> = self.offered().into_iter().map(ToolSpec::name).collect();
                Err(Error::invalid(format!(
                    "there is no tool `{:.64}`. Use one of: {}",
                    request.name,
                    names.join(", ")
                )))
            }
        };
        result.unwrap_or_else(|error| format!("Error: {error}"))
    }
}
