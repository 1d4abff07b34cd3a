//! Translates what a prompt holds, and describes tool calls. Nothing here does I/O.

use std::path::Path;

use serde_json::Value;

use super::acp;
use crate::protocol::{Error, Image, Input, Result, ToolCall};

const MAX_TITLE_CHARS: usize = 120;

pub(super) fn input(block: acp::ContentBlock, cwd: &Path) -> Result<Input> {
    use acp::EmbeddedResourceResource::{BlobResourceContents, TextResourceContents};
    Ok(match block {
        acp::ContentBlock::Text(text) => Input::Text { text: text.text },
        acp::ContentBlock::Image(image) => {
            Input::Image(Image { media_type: image.mime_type, data: image.data })
        }
        acp::ContentBlock::ResourceLink(link) => Input::File { path: name(link.uri, cwd) },
        acp::ContentBlock::Resource(embedded) => match embedded.resource {
            TextResourceContents(file) => {
                Input::Text { text: format!("{}:\n{}", name(file.uri, cwd), fenced(&file.text)) }
            }
            BlobResourceContents(file) => Input::File { path: name(file.uri, cwd) },
            _ => return Err(Error::invalid("a resource must hold text or a blob")),
        },
        _ => return Err(Error::invalid("a prompt may hold only text, images and resources")),
    })
}

/// A file by its path, with the lines that a fragment may name. Anything else keeps its URI.
fn name(uri: String, cwd: &Path) -> String {
    let Some(url) = url::Url::parse(&uri).ok().filter(|url| url.scheme() == "file") else { return uri };
    let Ok(file) = url.to_file_path() else { return uri };
    let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
    format!("{}{lines}", file.strip_prefix(cwd).unwrap_or(&file).display())
}

/// A call as it starts.
pub(super) fn tool_call(id: String, call: &ToolCall, cwd: &Path) -> acp::ToolCall {
    let arguments: Option<Value> = serde_json::from_str(&call.arguments).ok();
    let text = |key: &str| arguments.as_ref()?.get(key)?.as_str();
    let (kind, key) = match call.name.as_str() {
        "read_file" => (acp::ToolKind::Read, "path"),
        "write_file" | "edit_file" | "apply_patch" => (acp::ToolKind::Edit, "path"),
        "list_files" => (acp::ToolKind::Search, "glob"),
        "search" => (acp::ToolKind::Search, "pattern"),
        "shell" | "shell_job" => (acp::ToolKind::Execute, "command"),
        "spawn_agent" => (acp::ToolKind::Other, "task_name"),
        _ => (acp::ToolKind::Other, "target"),
    };
    let file = text("path").filter(|_| key == "path").map(|path| acp::ToolCallLocation::new(cwd.join(path)));
    acp::ToolCall::new(id, one_line(&format!("{} {}", call.name, text(key).unwrap_or_default())))
        .kind(kind)
        .status(acp::ToolCallStatus::InProgress)
        .locations(Vec::from_iter(file))
        .raw_input(arguments)
}

pub(super) fn one_line(text: &str) -> String {
    let mut chars = text.trim().chars().map(|char| if char.is_control() { '⏎' } else { char });
    let start: String = chars.by_ref().take(MAX_TITLE_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

/// Clients render text as Markdown. In a fence that it cannot close, it stays text.
pub(super) fn fenced(text: &str) -> String {
    let fence = ticks(text, 3);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub(super) fn code(text: &str) -> String {
    format!("{0} {1} {0}", ticks(text, 1), one_line(text))
}

fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|char| char != '`').map(|run| run.len() + 1).fold(least, usize::max))
}
