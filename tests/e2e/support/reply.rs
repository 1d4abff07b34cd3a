//! What the scripted model answers, and its encoding in each format.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::Format;

const THOUGHT: &str = "Let me think.";

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    /// Sent in place of a stream made from the fields below.
    raw: Option<String>,
    deltas: Vec<String>,
    calls: Vec<Call>,
    /// Input and output tokens.
    usage: (u64, u64),
    cut: bool,
    signature: Option<String>,
    stop: Option<Stop>,
}

/// Why a response ends early.
#[derive(Clone, Copy)]
pub enum Stop {
    Length,
    Refusal,
}

#[derive(Clone)]
struct Call {
    id: String,
    name: String,
    arguments: String,
}

/// Server-sent events, without and with the ones that mark the end.
type Events = (Vec<String>, Vec<String>);

impl Reply {
    pub fn say(text: &str) -> Self {
        Self::deltas([text])
    }

    /// A message that streams in these pieces.
    pub fn deltas(deltas: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let deltas = deltas.into_iter().map(Into::into).collect();
        Self {
            status: 200,
            headers: String::new(),
            raw: None,
            deltas,
            calls: vec![],
            usage: (10, 5),
            cut: false,
            signature: None,
            stop: None,
        }
    }

    /// `arguments` is JSON, or any text that a model might write in its place.
    pub fn call(name: &str, arguments: impl ToString) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Self {
        let empty = Self::deltas([""; 0]);
        calls.into_iter().fold(empty, |reply, (name, arguments)| reply.and_call(name, arguments))
    }

    /// An event stream exactly as given.
    pub fn raw(stream: &str) -> Self {
        Self { raw: Some(stream.into()), ..Self::say("") }
    }

    pub fn fail(status: u16, message: &str) -> Self {
        Self { status, ..Self::raw(&json!({"error": {"message": message, "type": "scripted"}}).to_string()) }
    }

    pub fn and_call(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push(Call { id: unique("call"), name: name.into(), arguments: arguments.to_string() });
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { usage: (input_tokens, output_tokens), ..self }
    }

    /// Ends the stream without its end marker.
    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    /// Starts with reasoning that has this signature. On Chat the first call carries it, as Gemini's does.
    pub fn signed(self, signature: &str) -> Self {
        Self { signature: Some(signature.into()), ..self }
    }

    pub fn stop(self, stop: Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// A format's word for how the response ends.
    fn ending(&self, [answer, calls, length, refusal]: [&'static str; 4]) -> &'static str {
        match self.stop {
            Some(Stop::Length) => length,
            Some(Stop::Refusal) => refusal,
            None if self.calls.is_empty() => answer,
            None => calls,
        }
    }

    pub fn call_ids(&self) -> Vec<String> {
        self.calls.iter().map(|call| call.id.clone()).collect()
    }

    /// The HTTP response: its head, then one chunk for each event.
    pub(super) fn encode(&self, format: Format) -> Vec<String> {
        let (mut events, ending) = match (&self.raw, format) {
            (Some(raw), _) => (raw.split_inclusive("\n\n").map(String::from).collect(), vec![]),
            (None, Format::Responses) => self.responses_events(),
            (None, Format::Chat) => self.chat_events(),
            (None, Format::Anthropic) => self.anthropic_events(),
        };
        if !self.cut {
            events.extend(ending);
        }
        events.push(String::new());
        let content_type = if self.status == 200 { "text/event-stream" } else { "application/json" };
        let head = format!(
            "HTTP/1.1 {} Scripted\r\ncontent-type: {content_type}\r\ntransfer-encoding: chunked\r\n{}\r\n",
            self.status, self.headers
        );
        [head]
            .into_iter()
            .chain(events.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len())))
            .collect()
    }

    fn responses_events(&self) -> Events {
        let event = |kind: &str, mut data: Value| {
            data["type"] = json!(format!("response.{kind}"));
            format!("event: response.{kind}\ndata: {data}\n\n")
        };
        let id = unique("resp");
        let mut events = vec![event("created", json!({"response": {"id": id, "status": "in_progress"}}))];
        let mut output = Vec::new();
        let mut stream_item = |item: Value, (field, empty): (&str, Value), kind: &str, deltas: &[&str]| {
            let (index, mut begun) = (output.len(), item.clone());
            begun[field] = empty;
            events.push(event("output_item.added", json!({"output_index": index, "item": begun})));
            events.extend(deltas.iter().map(|delta| {
                event(
                    kind,
                    json!({"item_id": item["id"], "output_index": index, "content_index": 0, "delta": delta}),
                )
            }));
            events.push(event("output_item.done", json!({"output_index": index, "item": item})));
            output.push(item);
        };
        if let Some(signature) = &self.signature {
            let item = json!({"type": "reasoning", "id": unique("rs"), "summary": [], "encrypted_content": signature});
            stream_item(item, ("summary", json!([])), "reasoning_text.delta", &[THOUGHT]);
        }
        if !self.deltas.is_empty() {
            let content = json!([{"type": "output_text", "text": self.deltas.concat(), "annotations": []}]);
            let item =
                json!({"type": "message", "id": unique("msg"), "role": "assistant", "content": content});
            let deltas: Vec<_> = self.deltas.iter().map(String::as_str).collect();
            stream_item(item, ("content", json!([])), "output_text.delta", &deltas);
        }
        for Call { id, name, arguments } in &self.calls {
            let item = json!({
                "type": "function_call", "id": unique("fc"), "call_id": id, "name": name, "arguments": arguments,
            });
            stream_item(item, ("arguments", json!("")), "function_call_arguments.delta", &halves(arguments));
        }
        let usage = json!({"input_tokens": self.usage.0, "output_tokens": self.usage.1});
        let status = if self.stop.is_some() { "incomplete" } else { "completed" };
        let details = self
            .stop
            .map(|_| json!({"reason": self.ending(["", "", "max_output_tokens", "content_filter"])}));
        let response = json!({"id": id, "status": status, "incomplete_details": details, "output": output, "usage": usage});
        (events, vec![event(status, json!({"response": response}))])
    }

    fn chat_events(&self) -> Events {
        let id = unique("chatcmpl");
        let event = |choices: Value, usage: Value| {
            let data =
                json!({"id": id, "object": "chat.completion.chunk", "choices": choices, "usage": usage});
            format!("data: {data}\n\n")
        };
        let choice = |delta: Value, finish: Option<&str>| {
            event(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
        };
        let mut deltas = vec![json!({"role": "assistant", "content": null})];
        deltas.extend(self.signature.iter().map(|_| json!({"reasoning_content": THOUGHT})));
        deltas.extend(self.deltas.iter().map(|text| json!({"content": text})));
        for (index, Call { id, name, arguments }) in self.calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": ""});
            let mut call = json!({"index": index, "id": id, "type": "function", "function": function});
            if let (0, Some(signature)) = (index, &self.signature) {
                call["extra_content"] = json!({"google": {"thought_signature": signature}});
            }
            deltas.push(json!({"tool_calls": [call]}));
            let more = |part| json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]});
            deltas.extend(halves(arguments).map(more));
        }
        let ending = vec![
            choice(json!({}), Some(self.ending(["stop", "tool_calls", "length", "content_filter"]))),
            event(json!([]), json!({"prompt_tokens": self.usage.0, "completion_tokens": self.usage.1})),
            "data: [DONE]\n\n".into(),
        ];
        (deltas.into_iter().map(|delta| choice(delta, None)).collect(), ending)
    }

    fn anthropic_events(&self) -> Events {
        let event = |kind: &str, mut data: Value| {
            data["type"] = json!(kind);
            format!("event: {kind}\ndata: {data}\n\n")
        };
        let delta = |kind: &str, field: &str, text: &str| json!({"type": kind, field: text});
        let mut blocks = Vec::new();
        if let Some(signature) = &self.signature {
            let deltas = vec![
                delta("thinking_delta", "thinking", THOUGHT),
                delta("signature_delta", "signature", signature),
            ];
            blocks.push((json!({"type": "thinking", "thinking": ""}), deltas));
        }
        if !self.deltas.is_empty() {
            let deltas = self.deltas.iter().map(|text| delta("text_delta", "text", text));
            blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
        }
        for Call { id, name, arguments } in &self.calls {
            let deltas = halves(arguments).map(|part| delta("input_json_delta", "partial_json", part));
            blocks.push((json!({"type": "tool_use", "id": id, "name": name, "input": {}}), deltas.into()));
        }
        let message =
            json!({"id": unique("msg"), "role": "assistant", "usage": {"input_tokens": self.usage.0}});
        let mut events = vec![event("message_start", json!({"message": message}))];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            events.push(event("content_block_start", json!({"index": index, "content_block": block})));
            events.extend(
                deltas
                    .iter()
                    .map(|delta| event("content_block_delta", json!({"index": index, "delta": delta}))),
            );
            events.push(event("content_block_stop", json!({"index": index})));
        }
        let reason = self.ending(["end_turn", "tool_use", "max_tokens", "refusal"]);
        let end = json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": self.usage.1}});
        (events, vec![event("message_delta", end), event("message_stop", json!({}))])
    }
}

/// Arguments stream in two pieces, so that every test has them joined.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn unique(prefix: &str) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{}", SERIAL.fetch_add(1, Ordering::Relaxed))
}
