//! OpenAI Chat Completions, with the reasoning fields that compatible servers add to it.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Call, Encoded, Format, Target, Text, encode, inside, members, openai_usage, text};
use crate::config::Api;
use crate::model::body::Body;
use crate::model::draft::{Draft, Kind, Part};
use crate::model::entry::Extra;
use crate::model::failure::{Failure, Retry};
use crate::model::{Request, ToolSpec, family};
use crate::protocol::{Image, ItemBody};

/// Joins texts inside a JSON string.
const PARAGRAPH: &str = r"\n\n";

/// Opens a call with the signature that Gemini takes for calls that another model made.
const UNSIGNED: &str =
    r#"{"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}},"#;

pub struct Chat;

impl Format for Chat {
    fn api(&self) -> Api {
        Api::Chat
    }

    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn tool(&self, tool: &ToolSpec) -> Value {
        let function =
            json!({ "name": tool.name(), "description": tool.description, "parameters": tool.parameters });
        json!({ "type": "function", "function": function })
    }

    fn input(&self, text: &str) -> Bytes {
        inside(text.into())
    }

    fn image(&self, image: &Image) -> Bytes {
        encode(json!({ "type": "image_url", "image_url": { "url": image.data_url() } }))
    }

    fn message(&self, text: &str, _: bool) -> Bytes {
        inside(text.into())
    }

    /// Reasoning goes back in the field it came in: DeepSeek refuses a tool call without it.
    fn reasoning(&self, text: &str, opaque: Value) -> Bytes {
        members(match opaque.get("details") {
            Some(details) => json!({ "reasoning_details": details }),
            None => json!({ opaque["field"].as_str().unwrap_or("reasoning"): text }),
        })
    }

    fn call(&self, call: Call) -> [Bytes; 2] {
        let function = json!({ "name": call.name, "arguments": call.arguments });
        let mut made = json!({ "id": call.id, "type": "function", "function": function });
        if let Some(opaque) = call.opaque {
            made["extra_content"] = opaque;
        }
        [made, json!({ "role": "tool", "tool_call_id": call.id, "content": call.result })].map(encode)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        let fields = json!({
            "stream_options": { "include_usage": true },
            family::output_limit_field(target.name): target.max_output_tokens,
            "reasoning_effort": target.effort(request),
        });
        let mut body = target.open(fields, request.tools);
        body.push(r#","messages":["#);
        body.push(encode(json!({ "role": "system", "content": request.instructions })));
        // OpenRouter, where Gemini is under `google/`, makes up for a missing signature itself.
        let needs_signature =
            family::is_among(target.name, &["gemini-"]) && !target.name.contains("/google/");
        let needs_reasoning = family::is_among(target.name, &["deepseek-"]);
        for run in target.runs(request.history) {
            if body.list([r#",{"role":"user","content":["#, ",", ""], run.images()) {
                body.list([r#",{"type":"text","text":""#, PARAGRAPH, r#""}]}"#], run.input());
                continue;
            }
            if let Some(Encoded::Input(..)) = run.items().next() {
                body.list([r#",{"role":"user","content":""#, PARAGRAPH, r#""}"#], run.input());
                continue;
            }
            if run.output().next().is_none() {
                continue;
            }
            let pick = |pick: fn(&Encoded) -> Option<&Bytes>| run.items().filter_map(pick);
            let messages = pick(|item| if let Encoded::Message(text) = item { Some(text) } else { None });
            let reasoning =
                pick(|item| if let Encoded::Reasoning(field) = item { Some(field) } else { None });
            let mut calls = pick(|item| if let Encoded::Call([call, _]) = item { Some(call) } else { None });
            if !body.list([r#",{"role":"assistant","content":""#, PARAGRAPH, "\""], messages) {
                body.push(r#",{"role":"assistant","content":null"#);
            }
            if !body.list([",", ",", ""], reasoning) && needs_reasoning {
                body.push(r#","reasoning_content":"""#);
            }
            if let Some(first) = calls.next() {
                body.push(r#","tool_calls":["#);
                let is_signed = || {
                    run.entries.iter().any(|entry| {
                        matches!(entry.item().body, ItemBody::ToolCall(_))
                            && entry.extra_for(target.name) == Some(Extra::Opaque)
                    })
                };
                body.push(if needs_signature && !is_signed() { UNSIGNED } else { "{" });
                body.push(first.slice(1..));
                body.list([",", ",", ""], calls);
                body.push("]");
            }
            body.push("}");
            body.list([",", ",", ""], run.input());
        }
        body.push("]}");
        body
    }

    fn decode(&self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if data.trim_end() == "[DONE]" {
            draft.ended = true;
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(error) = chunk.error {
            return Err(Failure::reported(&error));
        }
        if let Some(usage) = chunk.usage {
            draft.usage =
                openai_usage(&usage, ["prompt_tokens", "prompt_tokens_details", "completion_tokens"]);
        }
        for choice in chunk.choices.into_iter().flatten() {
            if let Some(delta) = choice.delta {
                delta.apply(draft)?;
            }
            match text(&choice.finish_reason) {
                "length" => draft.cut_off = true,
                // DeepSeek's and OpenRouter's words for a response that broke off.
                reason @ ("insufficient_system_resource" | "error") => {
                    return Err(Retry::WithBackoff.because(format!("the response ended with `{reason}`")));
                }
                "content_filter" => draft.refuse(None)?,
                _ => {}
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    finish_reason: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    tool_calls: Option<Vec<CallDelta<'a>>>,
    /// From DeepSeek and llama.cpp.
    reasoning_content: Option<Text<'a>>,
    /// From Ollama and OpenRouter.
    reasoning: Option<Text<'a>>,
    /// OpenRouter's signed and encrypted reasoning.
    reasoning_details: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct CallDelta<'a> {
    index: Option<u64>,
    id: Option<Text<'a>>,
    function: Option<Function<'a>>,
    /// Gemini's thought signature.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Option<Text<'a>>,
    arguments: Option<Text<'a>>,
}

impl Delta<'_> {
    fn apply(self, draft: &mut Draft) -> Result<(), Failure> {
        let thoughts =
            [("reasoning_content", text(&self.reasoning_content)), ("reasoning", text(&self.reasoning))];
        if let Some((field, more)) = thoughts.into_iter().find(|(_, more)| !more.is_empty()) {
            let part = draft.part(Kind::Reasoning, None)?;
            if part.text.is_empty() {
                part.opaque["field"] = field.into();
            }
            part.text.push_str(more);
        }
        for detail in self.reasoning_details.into_iter().flatten() {
            add_detail(&mut draft.part(Kind::Reasoning, None)?.opaque["details"], detail);
        }
        draft.refused |= !text(&self.refusal).is_empty();
        for more in [text(&self.content), text(&self.refusal)] {
            if !more.is_empty() {
                draft.part(Kind::Message, None)?.text.push_str(more);
            }
        }
        self.tool_calls.into_iter().flatten().try_for_each(|call| call.apply(draft))
    }
}

impl CallDelta<'_> {
    fn apply(self, draft: &mut Draft) -> Result<(), Failure> {
        let function = self.function.unwrap_or_default();
        let (id, name, arguments) = (text(&self.id), text(&function.name), text(&function.arguments));
        let mut part = draft.part(Kind::Call, self.index)?;
        if !name.is_empty() && is_another_call(part, id, arguments) {
            part = draft.start(Kind::Call, self.index)?;
        }
        for (field, value) in [(&mut part.call_id, id), (&mut part.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        part.text.push_str(arguments);
        if let Some(signature) = self.extra_content {
            part.opaque = signature;
        }
        Ok(())
    }
}

/// Gemini gives parallel calls no index, or all the same one, and not always an id.
fn is_another_call(open: &Part, id: &str, arguments: &str) -> bool {
    let follows_whole_arguments = || {
        arguments.starts_with('{')
            && open.text.ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&open.text).is_ok()
    };
    !open.name.is_empty() && ((!id.is_empty() && id != open.call_id) || follows_whole_arguments())
}

/// A detail's text streams in fragments, and its signature is valid only for the whole.
fn add_detail(details: &mut Value, detail: Value) {
    let Value::Array(list) = details else {
        *details = json!([detail]);
        return;
    };
    let continues = |last: &&mut Value| {
        matches!(detail["type"].as_str(), Some("reasoning.text" | "reasoning.summary"))
            && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
            && last["signature"].as_str().is_none_or(str::is_empty)
    };
    match (list.last_mut().filter(continues), detail) {
        (Some(last), Value::Object(fields)) => {
            for (name, value) in fields {
                match (&mut last[&name], value) {
                    (Value::String(whole), Value::String(more)) if name == "text" || name == "summary" => {
                        whole.push_str(&more);
                    }
                    (_, Value::Null) => {}
                    (field, value) => *field = value,
                }
            }
        }
        (_, detail) => list.push(detail),
    }
}
