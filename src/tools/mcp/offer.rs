//! Words a server's tools so that every provider takes them.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{JsonObject, Tool as Listed};
use serde_json::json;

use super::Mcp;
use super::call::Target;
use super::schema::{is_valid, portable, with_hash};
use crate::model::ToolSpec;
use crate::protocol::Result;
use crate::tools::{Call, Effect, Tool};

const MAX_DESCRIPTION_BYTES: usize = 4 << 10;

struct Offered {
    spec: ToolSpec,
    target: Target,
    /// The server's names of the arguments that models know by another.
    renamed: HashMap<String, String>,
}

pub fn tools(server: &str, mut listed: Vec<Listed>) -> Vec<Arc<dyn Tool>> {
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    listed.dedup_by(|a, b| a.name == b.name);
    listed.into_iter().map(|tool| offer(server, tool)).collect()
}

fn offer(server: &str, tool: Listed) -> Arc<dyn Tool> {
    let (schema, renamed) = portable(Arc::unwrap_or_clone(tool.input_schema));
    let description = tool.description.unwrap_or_default();
    let description = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
    let only_reads = tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
    Arc::new(Offered {
        spec: ToolSpec::new(&name(server, &tool.name), description, schema),
        target: Target { server: server.into(), tool: tool.name.into(), only_reads },
        renamed,
    })
}

/// A name that had to change, or that another server could have too, ends in a hash of both parts.
fn name(server: &str, tool: &str) -> String {
    let plain = format!("{}{server}__{tool}", Mcp::PREFIX);
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if is_valid(&plain, "_-") && !is_ambiguous {
        plain
    } else {
        with_hash(&plain, &json!([server, tool]).to_string())
    }
}

impl Tool for Offered {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        if self.target.only_reads { Effect::Reads } else { Effect::Other }
    }

    fn run(&self, arguments: &str, call: Call) -> BoxFuture<'static, Result<String>> {
        let restore = |(name, value)| (self.renamed.get(&name).cloned().unwrap_or(name), value);
        let arguments = crate::tools::typed::parse::<JsonObject>(&self.spec, arguments)
            .map(|arguments| arguments.into_iter().map(restore).collect());
        let target = self.target.clone();
        async move { target.run(arguments?, call).await }.boxed()
    }
}
