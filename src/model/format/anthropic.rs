//! Anthropic Messages.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Format, Target, Text, encode, or_placeholder, text};
use crate::config::Api;
use crate::model::body::Body;
use crate::model::draft::{Draft, Kind};
use crate::model::failure::Failure;
use crate::model::{Request, ToolSpec, family};
use crate::protocol::{Effort, Image, Usage};

/// This format has no default of its own.
const MAX_OUTPUT_TOKENS: u64 = 32_000;

pub struct Anthropic;

impl Format for Anthropic {
    fn api(&self) -> Api {
        Api::Anthropic
    }

    fn path(&self) -> &'static str {
        "messages"
    }

    fn models_path(&self) -> &'static str {
        "models?limit=1000"
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2026-10-21")]
    }

    fn tool(&self, tool: &ToolSpec) -> Value {
        json!({ "name": tool.name(), "description": tool.description, "input_schema": tool.parameters })
    }

    fn input(&self, text: &str) -> Bytes {
        encode(json!({ "type": "text", "text": text }))
    }

    fn image(&self, image: &Image) -> Bytes {
        let source = json!({ "type": "base64", "media_type": image.media_type, "data": image.data });
        encode(json!({ "type": "image", "source": source }))
    }

    fn message(&self, text: &str, _: bool) -> Bytes {
        self.input(text)
    }

    fn reasoning(&self, text: &str, mut block: Value) -> Bytes {
        if block["type"] == "thinking" {
            block["thinking"] = text.into();
        }
        encode(block)
    }

    /// The arguments go in as written, so their keys keep the model's order.
    fn call(&self, call: Call) -> [Bytes; 2] {
        let (id, name, input) = (call.strict_id(), call.name, call.arguments);
        let made = format!(r#"{{"type":"tool_use","id":"{id}","name":"{name}","input":{input}}}"#);
        let is_error = call.result.starts_with("Error:");
        let result =
            json!({ "type": "tool_result", "tool_use_id": id, "content": call.result, "is_error": is_error });
        [made.into_bytes().into_boxed_slice().into(), encode(result)]
    }

    /// One cache breakpoint ends the tools and instructions, which a tree shares. The other follows the history.
    fn body(&self, target: &Target, request: &Request) -> Body {
        let breakpoint = json!({ "type": "ephemeral" });
        let max_tokens = target.max_output_tokens.unwrap_or(MAX_OUTPUT_TOKENS);
        let is_adaptive = family::thinks_adaptively(target.name);
        let effort = target.effort(request).filter(|_| is_adaptive);
        let fields = json!({
            "max_tokens": max_tokens,
            "thinking": request.effort.map(|effort| thinking(effort, is_adaptive, max_tokens)),
            "output_config": effort.map(|effort| json!({ "effort": effort })),
            "system": [{ "type": "text", "text": or_placeholder(request.instructions), "cache_control": breakpoint }],
            "cache_control": breakpoint,
        });
        let mut body = target.open(fields, request.tools);
        body.push(r#","messages":["#);
        let (assistant, user) = (r#"{"role":"assistant","content":["#, r#"{"role":"user","content":["#);
        let blocks = target.runs(request.history).flat_map(|run| {
            run.output()
                .map(move |block| (assistant, block))
                .chain(run.images().chain(run.input()).map(move |block| (user, block)))
        });
        let mut open = None;
        for (role, block) in blocks {
            match open.replace(role) {
                Some(last) if last == role => body.push(","),
                Some(_) => {
                    body.push("]},");
                    body.push(role);
                }
                None => body.push(role),
            }
            body.push(block.clone());
        }
        body.push(if open.is_some() { "]}]}" } else { "]}" });
        body
    }

    fn decode(&self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let event: Event = serde_json::from_str(data)?;
        if let Some(error) = event.error {
            return Err(Failure::reported(&error));
        }
        if let Some(counts) = event.usage.or(event.message.and_then(|message| message.usage)) {
            counts.apply(&mut draft.usage);
        }
        match (text(&event.r#type), event.content_block.as_deref().or(event.delta.as_ref())) {
            ("content_block_start" | "content_block_delta", Some(block)) => {
                block.apply(event.index, draft)?
            }
            ("message_delta", Some(delta)) => match text(&delta.stop_reason) {
                "max_tokens" | "model_context_window_exceeded" => draft.cut_off = true,
                "refusal" => draft.refuse(delta.stop_details["explanation"].as_str())?,
                _ => {}
            },
            ("message_stop", _) => draft.ended = true,
            _ => {}
        }
        Ok(())
    }
}

/// The newest models refuse both a budget and `disabled`. A budget is at least 1,024, and below `max_tokens`.
fn thinking(effort: Effort, is_adaptive: bool, max_tokens: u64) -> Value {
    let budget = match effort {
        Effort::None if is_adaptive => return Value::Null,
        _ if is_adaptive => return json!({ "type": "adaptive", "display": "summarized" }),
        Effort::None => 0,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 16_384,
        Effort::Max => u64::MAX,
    };
    match budget.min(max_tokens / 4 * 3) {
        ..1024 => json!({ "type": "disabled" }),
        budget => json!({ "type": "enabled", "budget_tokens": budget }),
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Option<Text<'a>>,
    index: Option<u64>,
    content_block: Option<Box<Block<'a>>>,
    delta: Option<Block<'a>>,
    message: Option<Message>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Message {
    usage: Option<Counts>,
}

/// The start of a content block, a delta of one, or a delta of the message.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: Option<Text<'a>>,
    text: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    data: Option<Text<'a>>,
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    partial_json: Option<Text<'a>>,
    stop_reason: Option<Text<'a>>,
    #[serde(default)]
    stop_details: Value,
}

/// Running totals. An event may leave any of them out.
#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Block<'_> {
    fn apply(&self, index: Option<u64>, draft: &mut Draft) -> Result<(), Failure> {
        match text(&self.r#type) {
            "text" | "text_delta" => draft.part(Kind::Message, index)?.text.push_str(text(&self.text)),
            "thinking" | "thinking_delta" | "signature_delta" => {
                let part = draft.part(Kind::Reasoning, index)?;
                part.text.push_str(text(&self.thinking));
                if !text(&self.signature).is_empty() {
                    part.opaque = json!({ "type": "thinking", "signature": self.signature });
                }
            }
            "redacted_thinking" => {
                draft.start(Kind::Reasoning, index)?.opaque =
                    json!({ "type": "redacted_thinking", "data": self.data });
            }
            "tool_use" => {
                let part = draft.start(Kind::Call, index)?;
                part.call_id = text(&self.id).into();
                part.name = text(&self.name).into();
            }
            "input_json_delta" => draft.part(Kind::Call, index)?.text.push_str(text(&self.partial_json)),
            _ => {}
        }
        Ok(())
    }
}

impl Counts {
    /// Here `input_tokens` leaves out what the cache read or wrote.
    fn apply(&self, usage: &mut Usage) {
        usage.output_tokens = self.output_tokens.unwrap_or(usage.output_tokens);
        usage.cached_input_tokens = self.cache_read_input_tokens.unwrap_or(usage.cached_input_tokens);
        if let Some(uncached) = self.input_tokens {
            let written = self.cache_creation_input_tokens.unwrap_or_default();
            let total = uncached.saturating_add(written).saturating_add(usage.cached_input_tokens);
            usage.input_tokens = total.max(usage.input_tokens);
        }
    }
}
