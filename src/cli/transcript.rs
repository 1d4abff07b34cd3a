//! Writes an agent's history for a terminal, or whole as Markdown.

use serde_json::Value;

use super::text::{self, BOLD, DIM, RED, indent, paint, plain};
use super::{threads, tree};
use crate::protocol::{Agent, ContextKind, Item, ItemBody, Mail, MailKind, Thread, ToolCall};

/// How much of a tool's output the terminal form shows.
const OUTPUT_LINES: usize = 8;

/// A tool's name and the argument that says most about the call, on one line.
pub fn call(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let telling = ["command", "pattern", "path", "glob", "task_name", "target"];
    let patched = || {
        let heads = arguments["patch"].as_str()?.lines().filter(|line| line.starts_with("*** "));
        Some(heads.filter_map(|line| Some(line.split_once(" File: ")?.1)).collect::<Vec<_>>().join(" "))
    };
    let subject = telling.iter().find_map(|key| arguments[key].as_str()).map(Into::into).or_else(patched);
    // Lines joined by spaces would read as another command.
    let subject: String = subject.unwrap_or_default();
    text::brief(&format!("{} {}", call.name, subject.trim().replace('\n', " ⏎ ")), 120)
}

pub fn failed(call: &ToolCall) -> bool {
    call.result().starts_with("Error:")
}

pub fn text(agent: &Agent, items: &[Item]) -> String {
    let entries = items.iter().map(|item| match &item.body {
        ItemBody::ToolCall(tool) => {
            let lines: Vec<&str> = output(tool).lines().collect();
            let style = if tool.output.is_some() && failed(tool) { RED } else { DIM };
            let mut entry = vec![paint(BOLD, call(tool))];
            entry.extend(lines.iter().take(OUTPUT_LINES).map(|line| format!("  {}", paint(style, line))));
            if lines.len() > OUTPUT_LINES {
                entry.push(paint(
                    DIM,
                    format!("  … {}", text::count(lines.len() - OUTPUT_LINES, "more line")),
                ));
            }
            entry.join("\n")
        }
        body => {
            let (heading, words) = parts(body);
            format!("{}\n{}", paint(BOLD, heading), indent("  ", &plain(words)))
        }
    });
    let head = tree::lines(std::slice::from_ref(agent), |_| None);
    head.into_iter().chain(entries).collect::<Vec<_>>().join("\n\n")
}

pub fn markdown_title(thread: &Thread) -> String {
    format!("# Thread {}\n\n{}", thread.id, fenced(&threads::name(thread)))
}

/// Every text is fenced, so none can pass for a heading of the export or bring HTML into it.
pub fn markdown(agent: &Agent, items: &[Item]) -> String {
    let mut page =
        format!("\n## `{}`\n\n{}, {}", agent.path, agent.status.as_str(), text::tokens(agent.usage));
    for item in items {
        let (heading, words) = parts(&item.body);
        page += &format!("\n\n### {heading}\n\n");
        if let ItemBody::ToolCall(call) = &item.body {
            page += &(fenced(&format!("{} {}", call.name, call.arguments)) + "\n\n");
        }
        page += &fenced(words);
    }
    page
}

/// An item's heading and its text.
fn parts(body: &ItemBody) -> (String, &str) {
    match body {
        ItemBody::UserMessage { text, .. } => ("User".into(), text),
        ItemBody::Context { kind: ContextKind::Notice, text } => ("Notice".into(), text),
        ItemBody::Context { kind: ContextKind::Summary, text } => ("Summary".into(), text),
        ItemBody::Context { text, .. } => ("Context".into(), text),
        ItemBody::Mail(mail) => (mail_heading(mail), &mail.text),
        ItemBody::Message { text, is_final } => (if *is_final { "Answer" } else { "Comment" }.into(), text),
        ItemBody::Reasoning { text, .. } => ("Reasoning".into(), text),
        ItemBody::ToolCall(call) => ("Tool call".into(), output(call)),
    }
}

fn mail_heading(mail: &Mail) -> String {
    let kind = match mail.kind {
        MailKind::Spawn | MailKind::Followup => "Task",
        MailKind::Message => "Message",
        MailKind::Result => "Result",
    };
    format!("{kind} from {}", mail.sender())
}

fn output(call: &ToolCall) -> &str {
    call.output.as_deref().unwrap_or("(no result: still running, or the process ended first)")
}

/// A code block whose fence is longer than any run of backticks in it.
fn fenced(text: &str) -> String {
    let text = plain(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}
