//! A request to the model, read into one shape for every format, and checked as a provider would.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Responses,
    Chat,
}

impl Format {
    pub const ALL: [Self; 2] = [Self::Responses, Self::Chat];

    /// Its `api` in the config, and the name of the scripted provider that speaks it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat",
        }
    }

    pub fn model(self) -> String {
        format!("{}/scripted", self.name())
    }

    fn path(self) -> &'static str {
        match self {
            Self::Responses => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Entry {
    Text { role: String, text: String },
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
        let (entries, function) = match format {
            Format::Responses => (responses_entries(&body)?, ""),
            Format::Chat => (chat_entries(&body)?, "/function"),
        };
        check_pairs(&entries)?;
        let tools = list(&body["tools"]).iter().map(|tool| match tool.pointer(function) {
            Some(function) if tool["type"] == "function" && function["parameters"]["type"] == "object" => {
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
            Entry::Call { .. } => None,
        });
        texts.collect::<Vec<_>>().join("\n")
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
        if calls.is_empty() || !item["content"].is_null() {
            entries.push(message(item, "text")?);
        }
        for item in calls {
            entries.push(call(string(item, "id")?, &item["function"])?);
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

fn call(id: String, function: &Value) -> Result<Entry, String> {
    string(function, "arguments")?;
    Ok(Entry::Call { id, name: string(function, "name")? })
}

/// A string, or the text of a list of parts.
fn content(content: &Value, part_type: &str) -> Result<String, String> {
    match content {
        Value::String(text) => Ok(text.clone()),
        Value::Array(parts) if parts.iter().all(|part| part["type"] == part_type) => {
            parts.iter().map(|part| string(part, "text")).collect()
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
