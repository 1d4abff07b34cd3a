//! The tool that loads a skill.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Tool, tool};

/// Load the instructions of a skill that the environment lists, before you do what it covers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Skill {
    name: String,
    /// Instead, read this file of the skill.
    file: Option<String>,
}

pub(super) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![tool("skill", Effect::Reads, |Skill { name, file }, call: Call| async move {
        call.workspace().run(move |_| call.turn.services.guidance.open_skill(&name, file.as_deref())).await
    })]
}
