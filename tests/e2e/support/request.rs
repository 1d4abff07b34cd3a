//! A request to the model, read into one shape for every format, and checked as a provider would.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Responses,
    Chat,
    Anthropic,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Responses, Self::Chat, Self::Anthropic];

    /// Its `api` in the config, and the name of the scripted provider that speaks it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Anthropic => "anthropic",
        }
    }

    pub fn model(self) -> String {
        format!("{}/scripted", self.name())
    }

    fn path(self) -> &'static str {
        match self {
            Self::Responses => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
            Self::Anthropic => "/v1/messages",
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Entry {
    Text { role: String, text: String },
    Image { url: String },
    Call { id: String, name: String },
    Output { id: String, text: String },
}

#[derive(Debug)]
pub struct Request {
    pub format: Format,
    pub agent: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The instructions and the history, oldest first.
    pub entries: Vec<Entry>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
}

impl Request {
    pub(super) fn parse(path: &str, headers: BTreeMap<String, String>, body: &[u8]) -> Result<Self, String> {
        let format = Format::ALL.into_iter().find(|format| format.path() == path).ok_or("unknown path")?;
        let agent = headers.get("x-warpweft-agent").ok_or("no x-warpweft-agent header")?.clone();
        let body: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        string(&body, "model")?;
        if body["stream"] != true {
            return Err("it does not ask for a stream".into());
        }
        let (entries, function, schema) = match format {
            Format::Responses => (responses_entries(&body)?, "", "parameters"),
            Format::Chat => (chat_entries(&body)?, "/function", "parameters"),
            Format::Anthropic => (anthropic_entries(&body, &headers)?, "", "input_schema"),
        };
        check_pairs(&entries)?;
        let kind = json!((format != Format::Anthropic).then_some("function"));
        let tools = list(&body["tools"]).iter().map(|tool| match tool.pointer(function) {
            Some(function) if tool["type"] == kind && function[schema]["type"] == "object" => {
                string(function, "name")
            }
            _ => Err(format!("this is no function tool: {tool}")),
        });
        let tools = tools.collect::<Result<_, _>>()?;
        Ok(Self { format, agent, headers, body, entries, tools })
    }

    /// Every message and tool output, oldest first.
    pub fn text(&self) -> String {
        let texts = self.entries.iter().filter_map(|entry| match entry {
            Entry::Text { text, .. } | Entry::Output { text, .. } => Some(text.as_str()),
            Entry::Call { .. } | Entry::Image { .. } => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// As data URLs, oldest first.
    pub fn images(&self) -> Vec<&str> {
        let urls = self.entries.iter().filter_map(|entry| match entry {
            Entry::Image { url } => Some(url.as_str()),
            _ => None,
        });
        urls.collect()
    }

    /// The history as it was sent.
    pub fn history(&self) -> &[Value] {
        list(&self.body[if self.format == Format::Responses { "input" } else { "messages" }])
    }

    pub fn has(&self, text: &str) -> bool {
        self.count(text) > 0
    }

    pub fn count(&self, text: &str) -> usize {
        self.text().matches(text).count()
    }

    /// The output of every tool call, oldest first.
    pub fn outputs(&self) -> Vec<&str> {
        let outputs = self.entries.iter().filter_map(|entry| match entry {
            Entry::Output { text, .. } => Some(text.as_str()),
            _ => None,
        });
        outputs.collect()
    }

    pub fn output_of(&self, call: &str) -> Option<&str> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Output { id, text } if id == call => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }
}

fn responses_entries(body: &Value) -> Result<Vec<Entry>, String> {
    let instructions = string(body, "instructions").map(|text| Entry::Text { role: "system".into(), text });
    let mut entries = Vec::from_iter(instructions);
    for item in list(&body["input"]) {
        entries.extend(images(item, "input_image", "/image_url")?);
        entries.push(match item["type"].as_str().unwrap_or("message") {
            "message" => {
                let kind = if item["role"] == "assistant" { "output_text" } else { "input_text" };
                message(item, kind)?
            }
            "function_call" => call(string(item, "call_id")?, item)?,
            "function_call_output" => {
                Entry::Output { id: string(item, "call_id")?, text: content(&item["output"], "input_text")? }
            }
            "reasoning" => continue,
            _ => return Err(format!("unknown item: {item}")),
        });
    }
    Ok(entries)
}

fn chat_entries(body: &Value) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    for item in list(&body["messages"]) {
        let calls = list(&item["tool_calls"]);
        if item["role"] == "tool" {
            let (id, text) = (string(item, "tool_call_id")?, content(&item["content"], "text")?);
            entries.push(Entry::Output { id, text });
            continue;
        }
        if matches!(entries.last(), Some(Entry::Call { .. })) {
            return Err(format!("a message follows calls in place of their results: {item}"));
        }
        entries.extend(images(item, "image_url", "/image_url/url")?);
        if calls.is_empty() || !item["content"].is_null() {
            entries.push(message(item, "text")?);
        }
        for item in calls {
            entries.push(call(string(item, "id")?, &item["function"])?);
        }
    }
    Ok(entries)
}

/// Roles alternate and end with the user's, no text is blank, and results open their message.
fn anthropic_entries(body: &Value, headers: &BTreeMap<String, String>) -> Result<Vec<Entry>, String> {
    let messages = list(&body["messages"]);
    let max_tokens = body["max_tokens"].as_u64().ok_or("no max_tokens")?;
    headers.get("anthropic-version").ok_or("no anthropic-version header")?;
    if body["thinking"]["budget_tokens"].as_u64().is_some_and(|budget| !(1024..max_tokens).contains(&budget))
    {
        return Err("the thinking budget is out of range".into());
    }
    if messages.len().is_multiple_of(2) {
        return Err("the last message is not the user's".into());
    }
    let mut entries = vec![Entry::Text { role: "system".into(), text: content(&body["system"], "text")? }];
    for (message, role) in messages.iter().zip(["user", "assistant"].into_iter().cycle()) {
        let blocks = list(&message["content"]);
        if message["role"] != role || blocks.last().is_none_or(|last| last["type"] == "thinking") {
            return Err(format!("this is no whole message of the {role}: {message}"));
        }
        for block in blocks {
            let field = |key| string(block, key);
            entries.push(match (role, field("type")?.as_str()) {
                (_, "text") if !field("text")?.trim().is_empty() => {
                    Entry::Text { role: role.into(), text: field("text")? }
                }
                ("user", "image") if block["source"]["type"] == "base64" => {
                    let source = |key| string(&block["source"], key);
                    Entry::Image { url: format!("data:{};base64,{}", source("media_type")?, source("data")?) }
                }
                ("user", "tool_result") => {
                    Entry::Output { id: field("tool_use_id")?, text: content(&block["content"], "text")? }
                }
                ("assistant", "tool_use") if block["input"].is_object() => {
                    Entry::Call { id: field("id")?, name: field("name")? }
                }
                ("assistant", "thinking") if field("thinking").and(field("signature")).is_ok() => continue,
                _ => return Err(format!("the {role} may not send this block: {block}")),
            });
        }
    }
    Ok(entries)
}

/// Each call has an id of its own and exactly one result, which comes before any further input.
fn check_pairs(entries: &[Entry]) -> Result<(), String> {
    let (mut called, mut open) = (BTreeSet::new(), BTreeSet::new());
    for entry in entries {
        let fits = match entry {
            Entry::Call { id, .. } => called.insert(id) && open.insert(id),
            Entry::Output { id, .. } => open.remove(id),
            Entry::Image { .. } => open.is_empty(),
            Entry::Text { role, .. } => open.is_empty() || role == "assistant",
        };
        if !fits {
            return Err(format!("{entry:?} is out of place; the open calls are {open:?}"));
        }
    }
    match open.first() {
        Some(id) => Err(format!("call {id} has no result")),
        None if entries.is_empty() => Err("it has no input".into()),
        None => Ok(()),
    }
}

fn message(item: &Value, part_type: &str) -> Result<Entry, String> {
    let role = string(item, "role")?;
    if !["system", "developer", "user", "assistant"].contains(&role.as_str()) {
        return Err(format!("unknown role: {item}"));
    }
    Ok(Entry::Text { role, text: content(&item["content"], part_type)? })
}

fn images(message: &Value, part_type: &str, url_at: &str) -> Result<Vec<Entry>, String> {
    let parts = list(&message["content"]).iter().filter(|part| part.get("image_url").is_some());
    let image = |part: &Value| match part.pointer(url_at).and_then(Value::as_str) {
        Some(url) if part["type"] == part_type && message["role"] == "user" => {
            Ok(Entry::Image { url: url.into() })
        }
        _ => Err(format!("this is no {part_type} of the user's: {part}")),
    };
    parts.map(image).collect()
}

fn call(id: String, function: &Value) -> Result<Entry, String> {
    string(function, "arguments")?;
    Ok(Entry::Call { id, name: string(function, "name")? })
}

/// A string, or the text of a list of parts.
fn content(content: &Value, part_type: &str) -> Result<String, String> {
    let texts = || list(content).iter().filter(|part| part.get("image_url").is_none());
    match content {
        Value::String(text) => Ok(text.clone()),
        Value::Array(_) if texts().all(|part| part["type"] == part_type) => {
            texts().map(|part| string(part, "text")).collect()
        }
        _ => Err(format!("this is neither text nor a list of {part_type} parts: {content}")),
    }
}

fn string(object: &Value, key: &str) -> Result<String, String> {
    object[key].as_str().map(String::from).ok_or_else(|| format!("`{key}` is no string in {object}"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
