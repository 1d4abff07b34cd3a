//! What the tests of the model module share.

mod catalog;
mod decoding;
mod encoding;
mod http;
mod limits;

use serde_json::{Value, json};

use super::*;
use crate::config::{Api, Config, Provider};
use crate::protocol::{ItemBody, ToolCall};

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Anthropic];

#[derive(Default)]
struct Heard {
    deltas: Vec<(ItemId, Stream, String)>,
    retries: Vec<(u32, Duration, String)>,
    outbox: Outbox,
}

impl Progress for Heard {
    fn delta(&mut self, item: ItemId, stream: Stream, text: &str) {
        self.deltas.push((item, stream, text.into()));
    }

    fn retrying(&mut self, attempt: u32, delay: Duration, reason: &str) {
        self.retries.push((attempt, delay, reason.into()));
    }

    fn outbox(&self) -> &Outbox {
        &self.outbox
    }
}

impl Heard {
    fn text_of(&self, item: ItemId) -> String {
        self.deltas.iter().filter(|(id, ..)| *id == item).map(|(.., text)| text.as_str()).collect()
    }
}

fn target(api: Api) -> Target<'static> {
    Target { format: format::of(api), name: "p/m", max_output_tokens: None }
}

fn sse(events: &[Value]) -> String {
    let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), String::from);
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

fn chat_delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

/// Reads a response that arrives in these chunks.
async fn read(
    api: Api,
    chunks: &[&[u8]],
    history: &[Arc<Entry>],
) -> Result<(Reply, Heard), failure::Failure> {
    let chunks = chunks.iter().map(|chunk| std::io::Result::Ok(bytes::Bytes::copy_from_slice(chunk)));
    let (mut draft, mut heard) = (Draft::default(), Heard::default());
    events::read(futures_util::stream::iter(chunks), format::of(api), Duration::MAX, &mut draft, &mut heard)
        .await?;
    Ok((draft.finish(&target(api), history), heard))
}

/// Also checks that the deltas add up to the items.
async fn reply(api: Api, events: &[Value]) -> Reply {
    let (reply, heard) = read(api, &[sse(events).as_bytes()], &[]).await.unwrap();
    for item in &reply.items {
        if let ItemBody::Message { text, .. } | ItemBody::Reasoning { text, .. } = &item.body {
            assert_eq!(&heard.text_of(item.id), text);
        }
    }
    reply
}

fn outline(reply: &Reply) -> Vec<String> {
    let line = |item: &Item| match &item.body {
        ItemBody::Message { text, is_final: true } => format!("answer {text}"),
        ItemBody::Message { text, .. } => format!("say {text}"),
        ItemBody::Reasoning { text, .. } => format!("think {text}"),
        ItemBody::ToolCall(call) => format!("{} {}", call.name, call.arguments),
        other => panic!("no model says {other:?}"),
    };
    reply.items.iter().map(line).collect()
}

fn step(bodies: impl IntoIterator<Item = ItemBody>) -> Vec<Arc<Entry>> {
    let step = ItemId::generate();
    bodies.into_iter().map(|body| Arc::new(Entry::new(Item::new(body), step))).collect()
}

fn user(text: &str) -> Vec<Arc<Entry>> {
    step([ItemBody::UserMessage { text: text.into(), images: Vec::new() }])
}

fn call(id: &str, arguments: &str, output: &str) -> ItemBody {
    let (call_id, arguments, output) = (id.into(), arguments.into(), Some(output.into()));
    ItemBody::ToolCall(ToolCall { call_id, name: "read".into(), arguments, output, opaque: None })
}

fn request_body(target: &Target, tools: &[&ToolSpec], history: &[Arc<Entry>]) -> Value {
    let request = Request {
        instructions: "Help.",
        tools,
        history,
        agent: &AgentPath::root(),
        effort: None,
        root: ThreadId(uuid::Uuid::nil()),
    };
    let body = target.format.body(target, &request);
    let length = body.len();
    let chunks = Vec::from_iter(body);
    assert!(chunks.iter().all(|chunk| chunk.len() <= body::CHUNK));
    assert_eq!(chunks.concat().len(), length);
    serde_json::from_slice(&chunks.concat()).unwrap()
}

fn provider(api: Api, base_url: &str, key: Option<&str>) -> Provider {
    Provider {
        api,
        base_url: base_url.into(),
        api_key_env: key.map(String::from),
        context_window: None,
        max_output_tokens: None,
        stall_seconds: None,
    }
}

/// `provider` is named `p`, and only `KEY` and `OPENAI_API_KEY` are set.
fn models(provider: Provider) -> Models {
    let config = Config { providers: [("p".into(), provider)].into(), ..Config::default() };
    Models::with_environment(Arc::new(config), |name| {
        matches!(name, "KEY" | "OPENAI_API_KEY").then(|| "sk-secret\n".into())
    })
}
