//! One call of an MCP tool: its approval, the check of what it wrote, and its result as text.

use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde_json::json;

use crate::config::{McpApproval, Sandbox};
use crate::protocol::{Error, ErrorKind, Result};
use crate::shell::Output;
use crate::tools::Call;
use crate::tools::ask::not_run;
use crate::workspace::CommandPlan;

#[derive(Clone)]
pub struct Target {
    pub server: String,
    /// The server's name for it.
    pub tool: String,
    pub only_reads: bool,
}

impl Target {
    pub async fn run(self, arguments: JsonObject, call: Call) -> Result<String> {
        let (services, cancel) = (&call.turn.services, &call.turn.cancel);
        let (server, workspace) = (&services.mcp.servers[&self.server], &services.workspace);
        let is_allowed =
            server.config.approval == McpApproval::Allow || services.config.shell.sandbox == Sandbox::Off;
        if !self.only_reads && !is_allowed {
            let reason = format!(
                "it is a tool of the MCP server `{}`, outside the sandbox; \"always\" allows any arguments",
                self.server
            );
            let command = format!("{} {}", self.tool, json!(arguments));
            call.ask(&["mcp", &self.server, &self.tool], &command, &reason).await?;
        }
        let connection = cancel.run_until_cancelled(server.connect()).await.ok_or_else(not_run)??;
        let mut writes = None;
        if !self.only_reads && connection.is_local {
            cancel.run_until_cancelled(workspace.watcher.baseline()).await.ok_or_else(not_run)?;
            let plan = CommandPlan {
                actor: call.actor.clone(),
                is_supervised: false,
                is_background: false,
                discardable: Default::default(),
                git: Default::default(),
                text: Vec::from_iter(arguments.values().flat_map(strings)).join("\n"),
            };
            writes = Some(workspace.queue(|workspace| workspace.commands.begin(plan)).await?);
        }
        let request = CallToolRequestParams::new(self.tool).with_arguments(arguments);
        let outcome = match cancel.run_until_cancelled(connection.call(request)).await {
            Some(Ok(result)) if result.is_error == Some(true) => {
                Err(Error::invalid(capped(&server.without_secrets(&text(result)))))
            }
            Some(Ok(result)) => Ok(capped(&text(result))),
            Some(Err(cause)) => Err(server.error("failed", &cause)),
            None => Err(ErrorKind::Cancelled
                .because("the turn was interrupted, and the call was cancelled; it may have had effects")),
        };
        let Some(writes) = writes else { return outcome };
        let checked = workspace.queue(move |workspace| workspace.commands.end(&writes)).await;
        let notes = checked.unwrap_or_else(|error| vec![format!("Its writes could not be checked: {error}")]);
        let noted = |text: String| notes.iter().fold(text, |text, note| format!("{text}\n[{note}]"));
        outcome.map(noted).map_err(|error| error.kind.because(noted(error.message)))
    }
}

/// The strings in an argument. A line that stands in one of them is typed.
fn strings(value: &serde_json::Value) -> Vec<&str> {
    match value {
        serde_json::Value::String(text) => vec![text],
        serde_json::Value::Array(items) => items.iter().flat_map(strings).collect(),
        serde_json::Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn capped(text: &str) -> String {
    let mut output = Output::default();
    output.push(text.as_bytes());
    output.take()
}

fn text(result: CallToolResult) -> String {
    let mut parts: Vec<String> = result.content.into_iter().map(part).collect();
    // Most servers send their structured content as text too.
    let is_repeated = |value: &serde_json::Value| {
        parts
            .iter()
            .any(|part| serde_json::from_str::<serde_json::Value>(part).is_ok_and(|part| part == *value))
    };
    let structured = result.structured_content.filter(|value| !is_repeated(value));
    parts.extend(structured.map(|value| value.to_string()));
    Some(parts.join("\n")).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "[no output]".into())
}

fn part(block: ContentBlock) -> String {
    let binary = |what: &str| format!("[binary content, not shown: {what}]");
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image) => binary(&image.mime_type),
        ContentBlock::Audio(audio) => binary(&audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => binary(&uri),
            _ => binary("a resource"),
        },
        _ => binary("an unknown kind"),
    }
}
