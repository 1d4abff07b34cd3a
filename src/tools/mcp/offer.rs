//! Words a server's tools so that every provider takes them.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::Tool as Listed;
use serde_json::{Value, json};

use super::Mcp;
use super::call::Target;
use crate::model::ToolSpec;
use crate::protocol::Result;
use crate::tools::{Call, Effect, Tool};

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4 << 10;
/// Providers refuse these at the top of a schema. The server checks the arguments anyway.
const REFUSED_KEYWORDS: [&str; 6] = ["$schema", "oneOf", "anyOf", "allOf", "enum", "not"];

struct Offered {
    spec: ToolSpec,
    target: Target,
}

pub fn tools(server: &str, mut listed: Vec<Listed>) -> Vec<Arc<dyn Tool>> {
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    listed.dedup_by(|a, b| a.name == b.name);
    listed.into_iter().map(|tool| offer(server, tool)).collect()
}

fn offer(server: &str, tool: Listed) -> Arc<dyn Tool> {
    let mut schema = Arc::unwrap_or_clone(tool.input_schema);
    schema.retain(|keyword, _| !REFUSED_KEYWORDS.contains(&keyword.as_str()));
    schema.insert("type".into(), "object".into());
    if !schema.get("properties").is_some_and(Value::is_object) {
        schema.insert("properties".into(), json!({}));
    }
    let description = tool.description.unwrap_or_default();
    let description = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
    let only_reads = tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
    Arc::new(Offered {
        spec: ToolSpec::new(&name(server, &tool.name), description, schema.into()),
        target: Target { server: server.into(), tool: tool.name.into(), only_reads },
    })
}

/// A name that had to change, or that another server could have too, ends in a hash of both parts.
fn name(server: &str, tool: &str) -> String {
    let plain = format!("{}{server}__{tool}", Mcp::PREFIX);
    let valid = plain.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if valid == plain && plain.len() <= MAX_NAME_BYTES && !is_ambiguous {
        return plain;
    }
    let hash = blake3::hash(json!([server, tool]).to_string().as_bytes()).to_hex();
    format!("{valid:.*}_{}", MAX_NAME_BYTES - 9, &hash[..8])
}

impl Tool for Offered {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        if self.target.only_reads { Effect::Reads } else { Effect::Other }
    }

    fn run(&self, arguments: &str, call: Call) -> BoxFuture<'static, Result<String>> {
        let (target, arguments) = (self.target.clone(), crate::tools::typed::parse(&self.spec, arguments));
        async move { target.run(arguments?, call).await }.boxed()
    }
}
