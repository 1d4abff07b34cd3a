//! OpenAI Responses, with nothing stored at the provider.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, Format, Target, Text, encode, openai_usage, text};
use crate::config::Api;
use crate::model::body::Body;
use crate::model::draft::{Draft, Kind};
use crate::model::failure::Failure;
use crate::model::{Request, ToolSpec};
use crate::protocol::Image;

pub struct Responses;

impl Format for Responses {
    fn api(&self) -> Api {
        Api::Responses
    }

    fn path(&self) -> &'static str {
        "responses"
    }

    /// Strict mode would make every optional argument required.
    fn tool(&self, tool: &ToolSpec) -> Value {
        json!({
            "type": "function",
            "name": tool.name(),
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    }

    fn input(&self, text: &str) -> Bytes {
        encode(json!({ "type": "message", "role": "user", "content": text }))
    }

    fn image(&self, image: &Image) -> Bytes {
        let part = json!({ "type": "input_image", "image_url": image.data_url(), "detail": "auto" });
        encode(json!({ "type": "message", "role": "user", "content": [part] }))
    }

    fn message(&self, text: &str, is_final: bool) -> Bytes {
        let phase = if is_final { "final_answer" } else { "commentary" };
        encode(json!({ "type": "message", "role": "assistant", "content": text, "phase": phase }))
    }

    fn reasoning(&self, _: &str, opaque: Value) -> Bytes {
        encode(opaque)
    }

    fn call(&self, call: Call) -> [Bytes; 2] {
        let id = call.strict_id();
        [
            json!({ "type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments }),
            json!({ "type": "function_call_output", "call_id": id, "output": call.result }),
        ]
        .map(encode)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        let fields = json!({
            "instructions": request.instructions,
            "store": false,
            "reasoning": target.effort(request).map(|effort| json!({ "effort": effort })),
            "prompt_cache_key": request.root,
            "max_output_tokens": target.max_output_tokens,
        });
        let mut body = target.open(fields, request.tools);
        body.push(r#","input":["#);
        body.list(
            ["", ",", ""],
            target.runs(request.history).flat_map(|run| run.output().chain(run.images()).chain(run.input())),
        );
        body.push("]}");
        body
    }

    /// A call is taken whole from its last event, so the deltas of its arguments are skipped.
    fn decode(&self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let event: Event = serde_json::from_str(data)?;
        let index = event.output_index;
        match text(&event.r#type) {
            kind @ ("response.output_text.delta" | "response.refusal.delta") => {
                draft.refused |= kind == "response.refusal.delta";
                draft.part(Kind::Message, index)?.text.push_str(text(&event.delta));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                draft.part(Kind::Reasoning, index)?.text.push_str(text(&event.delta));
            }
            "response.reasoning_summary_part.added" => {
                let part = draft.part(Kind::Reasoning, index)?;
                if !part.text.is_empty() {
                    part.text.push_str("\n\n");
                }
            }
            "response.output_item.done" => event.item.unwrap_or_default().apply(index, draft)?,
            "response.completed" | "response.incomplete" => {
                event.response.unwrap_or_default().apply(draft)?
            }
            "response.failed" => return Err(Failure::reported(&event.response.unwrap_or_default().error)),
            // The error's fields are in the event itself, or in an object of their own.
            kind if kind == "error" || event.error.is_some() => {
                return Err(Failure::reported(
                    &event.error.map_or_else(|| serde_json::from_str(data), |error| Ok(*error))?,
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Option<Text<'a>>,
    /// llama.cpp leaves it out.
    output_index: Option<u64>,
    delta: Option<Text<'a>>,
    item: Option<Box<OutputItem<'a>>>,
    response: Option<Box<Response>>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct OutputItem<'a> {
    r#type: Option<Text<'a>>,
    id: Option<Text<'a>>,
    content: Option<Vec<Content<'a>>>,
    summary: Option<Vec<Content<'a>>>,
    encrypted_content: Option<Text<'a>>,
    call_id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    arguments: Option<Text<'a>>,
}

#[derive(Deserialize, Serialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    r#type: Option<Text<'a>>,
    text: Option<Text<'a>>,
    #[serde(skip_serializing)]
    refusal: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    usage: Value,
    error: Value,
    incomplete_details: Value,
}

impl OutputItem<'_> {
    fn apply(self, index: Option<u64>, draft: &mut Draft) -> Result<(), Failure> {
        let (kind, separator) = match text(&self.r#type) {
            "message" => (Kind::Message, ""),
            "reasoning" => (Kind::Reasoning, "\n\n"),
            "function_call" => (Kind::Call, ""),
            _ => return Ok(()),
        };
        draft.refused |= self.content.iter().flatten().any(|content| content.refusal.is_some());
        let part = draft.part(kind, index)?;
        part.closed = true;
        if kind == Kind::Call {
            part.call_id = text(&self.call_id).into();
            part.name = text(&self.name).into();
            part.text = text(&self.arguments).into();
            return Ok(());
        }
        let contents = self.summary.iter().chain(&self.content).flatten();
        let texts = contents.filter_map(|content| content.text.as_deref().or(content.refusal.as_deref()));
        if let Some(rest) = Vec::from_iter(texts).join(separator).strip_prefix(&part.text) {
            part.text.push_str(rest);
        }
        // Without its encrypted content, the provider would look a reasoning item up by id, and fail.
        if kind == Kind::Reasoning && self.encrypted_content.is_some() {
            part.opaque = json!({
                "type": "reasoning",
                "id": self.id,
                "summary": self.summary.unwrap_or_default(),
                "encrypted_content": self.encrypted_content,
            });
            if let Some(content) = self.content {
                part.opaque["content"] = json!(content);
            }
        }
        Ok(())
    }
}

impl Response {
    fn apply(&self, draft: &mut Draft) -> Result<(), Failure> {
        draft.ended = true;
        draft.usage = openai_usage(&self.usage, ["input_tokens", "input_tokens_details", "output_tokens"]);
        match self.incomplete_details["reason"].as_str() {
            Some("content_filter") => draft.refuse(None)?,
            reason => draft.cut_off = reason.is_some(),
        }
        Ok(())
    }
}
